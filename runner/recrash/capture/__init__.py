"""Reads the stacks of a dying process.

`tracer` stops a live process and `core` opens a dead one. Either gives a `Snapshot`, which
`stacks` reads with `unwind` and `elf` (native frames) and `cpython` (Python frames).
"""
