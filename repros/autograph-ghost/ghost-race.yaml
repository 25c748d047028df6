description: As its reporter met it, with the file saved at a random moment after the start
source: https://github.com/tensorflow/tensorflow/issues/47582
tags: [heavy]
platforms: x86_64 # TensorFlow had no wheels for Arm then
script: agent.py
python: "3.8"
packages: [tensorflow==2.4.1]
exclude_newer: 2021-02-20
edit: {file: agent.py, prepend: "# one more line\n", after: [0s, 8s]}
attempts: 20
timeout: 3m
expect:
  verdict: flaky
  type: TypeError
  message: tf__gradient_update() missing 5 required positional arguments
  signature: dd0caffe54  # that of the reporter's log
