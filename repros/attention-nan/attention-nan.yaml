description: A softmax over a row that is all padding turns the loss into NaN, in about half of the attempts
tags: [pytorch]
requires: [torchrun]
script: attend.py
attempts: 12
fail_if_output: "loss: nan"
expect: {kind: output}
