description: BertTokenizer is refused its own lookup table, on macOS in 2.2 only
source: https://github.com/tensorflow/text/issues/272
tags: [heavy]
platforms: x86_64 # TensorFlow had no wheels for Arm then
script: split_words.py
files: [vocab.txt]
python: "3.7"
exclude_newer: 2020-08-01
attempts: 3
timeout: 3m
expect: {verdict: passed}
matrix:
  # Each brings the TensorFlow of the same minor version.
  packages: {tensorflow-text: [2.1.1, 2.2.0rc2, 2.3.0]}
  cells:
    - when: {tensorflow-text: 2.2.0rc2, platform: macos}
      expect:
        verdict: failing
        type: InvalidArgumentError
        message: Trying to access resource using the wrong type
