"""Reads the user's Python files, and makes edited versions of them for attempts to run."""
