"""The helper, which runs inside the repro's interpreter.

It uses only the standard library, is loaded by path, and is imported by no other layer.
"""
