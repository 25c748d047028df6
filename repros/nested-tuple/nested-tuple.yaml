description: Hashing a deeply nested tuple overflows CPython's own stack
tags: [starter, no-tensorflow]
script: nest.py
attempts: 3
expect: {verdict: failing, kind: signal}
