description: A segment of 256 uint8 rows kills the process, and it prints nothing
tags: [starter]
platforms: x86_64 # on Arm, a division by zero gives 0
script: mean.py
attempts: 3
timeout: 3m
expect: {verdict: failing, type: SIGFPE}
