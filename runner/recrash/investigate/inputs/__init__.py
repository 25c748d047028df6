"""The input that a failure needs."""

from recrash.investigate.inputs.search import InputSearch

__all__ = ["InputSearch"]
