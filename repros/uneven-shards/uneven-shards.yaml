description: Seven batches for two ranks, so one rank waits in a backward pass that the other never makes
tags: [pytorch]
requires: [torchrun]
platforms: [linux]
files: [train.py]
command: torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 train.py
env: {GLOO_SOCKET_IFNAME: lo}
attempts: 1
timeout: 20s
expect: {kind: timeout}
