description: Saving the file before the first trace makes AutoGraph convert the wrong method
source: https://github.com/tensorflow/tensorflow/issues/47582
tags: [heavy]
platforms: x86_64 # TensorFlow had no wheels for Arm then
script: agent.py
python: "3.8"
packages: [tensorflow==2.4.1]
exclude_newer: 2021-02-20
edit: {file: agent.py, prepend: "# one more line\n", on_output: collecting experience}
attempts: 3
timeout: 3m
expect:
  verdict: failing
  type: TypeError
  message: tf__gradient_update() missing 5 required positional arguments
  signature: dd0caffe54  # that of the reporter's log
