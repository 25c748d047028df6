description: The same edit, on the TensorFlow of the active environment
source: https://github.com/tensorflow/tensorflow/issues/47582
script: agent.py
edit: {file: agent.py, prepend: "# one more line\n", on_output: collecting experience}
attempts: 3
timeout: 3m
expect:
  verdict: failing
  type: TypeError
  message: tf__gradient_update() missing 5 required positional arguments
  signature: dd0caffe54  # that of the reporter's log
