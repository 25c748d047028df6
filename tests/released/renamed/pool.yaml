code: |
  import multiprocessing, os
  with multiprocessing.get_context("fork").Pool(1) as pool:
      pool.apply(os.system, ["kill -KILL $PPID"])
timeout: 2s
