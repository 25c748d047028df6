description: With a neighbour that takes the same arguments, there is only a wrong answer
source: https://github.com/tensorflow/tensorflow/issues/47582
tags: [heavy]
platforms: x86_64 # TensorFlow had no wheels for Arm then
script: scaler.py
python: "3.8"
packages: [tensorflow==2.4.1]
exclude_newer: 2021-02-20
edit: {file: scaler.py, prepend: "# one more line\n", on_output: ready}
fail_if_output: double(10) = 5
attempts: 3
timeout: 3m
expect: {verdict: failing, kind: output}
