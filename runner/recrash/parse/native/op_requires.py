"""A TensorFlow kernel's own report of the error that Python then raises."""

import re
from collections.abc import Iterator

from recrash.model.crash import Crash, Kind
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, Weight, holding

_FAILED = regex(r"OP_REQUIRES failed at \S++ : ([A-Za-z_ ]{1,30}+): (.*)")
_ROUTINE = ("OutOfRangeError", "CancelledError")  # how a dataset ends


def op_failures(lines: Lines) -> Iterator[Finding]:
    for number, text in holding(lines, "OP_REQUIRES failed"):
        if found := _FAILED.search(text):
            name = re.sub("[_ ]", "", found[1].title()) + "Error"
            if name not in _ROUTINE:
                crash = Crash(Kind.EXCEPTION, name, found[2])
                yield Finding(Role.EXCEPTION, number, number + 1, crash, Weight.HINT)
