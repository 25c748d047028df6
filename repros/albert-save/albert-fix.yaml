description: Which upgrade cures it? That of transformers, and not that of TensorFlow
source: https://github.com/tensorflow/tensorflow/issues/35432
tags: [heavy]
platforms: x86_64 # TensorFlow had no wheels for Arm then
script: save.py
python: "3.7"
exclude_newer: 2020-05-10
attempts: 2
timeout: 5m
expect: {verdict: passed}
matrix:
  packages:
    tensorflow: [2.0.0, 2.2.0]
    transformers: [2.3.0, 2.6.0]
  cells:
    - when: {transformers: 2.3.0}
      expect:
        verdict: failing
        type: TypeError
        message: Expected Operation, Variable, or Tensor, got None
