"""Collects evidence from a process that is not a repro, for `watch` and `attach`."""
