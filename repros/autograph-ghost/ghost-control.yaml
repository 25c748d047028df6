description: The same script and packages as ghost.yaml, with no edit
source: https://github.com/tensorflow/tensorflow/issues/47582
tags: [heavy]
platforms: x86_64 # TensorFlow had no wheels for Arm then
script: agent.py
python: "3.8"
packages: [tensorflow==2.4.1]
exclude_newer: 2021-02-20
attempts: 3
timeout: 3m
expect: {verdict: passed}
