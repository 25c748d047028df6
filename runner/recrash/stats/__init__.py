"""Intervals and statistical tests. Nothing here does any I/O."""
