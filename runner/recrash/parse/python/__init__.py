"""Readers of what Python, its test runners and its tools print about a failure."""
