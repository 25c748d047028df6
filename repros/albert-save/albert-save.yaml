description: model.save fails on ALBERT after fit, with the packages of the week of the report
source: https://github.com/tensorflow/tensorflow/issues/35432
tags: [heavy]
platforms: x86_64 # TensorFlow had no wheels for Arm then
script: save.py
python: "3.7"
packages: [tensorflow==2.0.0, transformers==2.3.0]
exclude_newer: 2020-01-05
attempts: 3
timeout: 5m
expect:
  verdict: failing
  type: TypeError
  message: Expected Operation, Variable, or Tensor, got None
  signature: 390b7c1730  # that of the reporter's log
