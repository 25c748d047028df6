"""Reads crashes from text: a program's output, a log or a pasted report."""

from recrash.parse.files import file_text
from recrash.parse.formats import MARKERS, read_text
from recrash.parse.python.test_summary import refusal_to_test, summary_of_tests
from recrash.parse.python.wrapped import unwrap
from recrash.parse.symbols import bare_name, demangle, demangle_within, file_name

__all__ = [
    "MARKERS",
    "bare_name",
    "demangle",
    "demangle_within",
    "file_name",
    "file_text",
    "read_text",
    "refusal_to_test",
    "summary_of_tests",
    "unwrap",
]
