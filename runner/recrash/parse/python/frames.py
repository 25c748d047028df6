"""The ways in which a Python frame is printed."""

import re

from recrash.model.crash import PythonFrame
from recrash.model.patterns import regex

MODULE = "<module>"

_NAME = r"(?P<function><[^<>]{1,40}+>|[\w.]++(?:<locals>[\w.]*+)*+(?:<\w++>)?+)"
_LINE = r"(?P<line>\d{1,9}+)"
_SOURCE = r"\.(?:py[xc]?|pxi|ipynb)"
_STANDARD = regex(
    rf"""File ["'](?P<file>[^"]{{0,500}}?)["'], line (?:{_LINE}|\?\?\?|None|-1)"""
    rf"(?P<in>,? in\b ?(?:{_NAME}(?![(\[]| =))?)?"
)
_CLIPPED = regex(rf'(?:i?l?e ")?(?P<file>[^"\s]{{1,500}}+)", line {_LINE},? in {_NAME}$')
# IPython 8 and later, which leave the name out at the top level of a file or a cell.
_IPYTHON = (
    regex(rf"File (?P<file>[^\"]{{1,500}}?):{_LINE}(?:, in ?{_NAME}?|$)"),
    regex(rf"(?P<file>(?:Cell|Input) In ?\[[\d ]*+\])(?:, line {_LINE})?(?:, in ?{_NAME}?|$)"),
    regex(rf"(?P<file>.{{1,500}}?\.ipynb) (?:Cell|Zelle|Celda) \d++ (?:line \d++|in {_NAME})"),
)
_OTHERS = (
    regex(rf'(?P<file>)"?,? ?line {_LINE}, in {_NAME}$'),  # the reporter cut the path off
    # IPython 7 and Colab
    regex(
        rf"(?P<file>(?:[^\d\s].{{0,500}}?{_SOURCE}|<[\w -]{{1,80}}+>)) in(?: {_NAME}?(?:\(|$)|$)"
    ),
    regex(rf"(?P<file>)in(?: {_NAME}?\(.*\)| (?=<module>$)|$)"),  # Markdown ate the file
    # pytest --tb=short, and rich
    regex(rf"(?P<file>\S.{{0,500}}?):{_LINE}:? in(?: {_NAME}|$)"),
    # AutoGraph before TensorFlow 2.7
    regex(rf"(?P<file>\S.{{0,500}}?(?:{_SOURCE}|>)):{_LINE} {_NAME}(?: ++\*{{1,2}})?$"),
)


def python_frame(text: str) -> PythonFrame | None:
    """Return the Python frame that a stripped line shows. Its function is None if not shown."""
    if text.startswith("File ") and (found := _STANDARD.match(text)):
        return _frame(found, None)
    if '", line ' in text[:500] and (found := _CLIPPED.match(text)):
        return _frame(found, None)
    if text.startswith(("File ", "Cell ", "Input ")) or ".ipynb " in text:
        for pattern in _IPYTHON:
            if found := pattern.match(text):
                return _frame(found, MODULE)
    if " in" in text or text.startswith("in") or ".py:" in text or ">:" in text:
        for pattern in _OTHERS:
            if found := pattern.match(text):
                return _frame(found, None)
    return None


def _frame(found: re.Match[str], unnamed: str | None) -> PythonFrame:
    function, line = found["function"] or unnamed, found.groupdict().get("line")
    if function and function.startswith("<cell line"):
        function = MODULE
    return PythonFrame(function, found["file"] or None, int(line) if line else None)
