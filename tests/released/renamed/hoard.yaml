code: |
  import time
  kept = b"x" * 80_000_000
  time.sleep(60)
memory: 60MiB
