"""A whole bug report, in which the failure may be only mentioned."""

import re
from dataclasses import dataclass

from recrash.model.crash import Crash, Kind
from recrash.model.text import one_line
from recrash.parse.damage import plain_lines
from recrash.parse.formats import read_text
from recrash.parse.messages import exception_line
from recrash.parse.sift import GAP
from recrash.parse.signals import signal_named

_SIGNAL = re.compile(
    r"(?<![\w/.-])(?:(?P<short>seg ?-?fault(?:s|ed|ing)?)"
    r"|(?P<name>(?-i:SIG(?:SEGV|ABRT|BUS|ILL|FPE))"
    r"|segmentation fault|bus error|illegal instruction|access violation|abort trap"
    r"|floating.point exception|aborted(?= \(core))s?)(?![\w/]|\.\w)",
    re.IGNORECASE,
)
_RAISED = re.compile(
    r"""(?:[`"']|^#++ .*?|^(?i:bug|title): .*?|\b(?:ERROR|CRITICAL|FATAL)\b.*?"""
    r"""|\b(?:raises|throws|with|error|gets?|got)\b:? (?:an? |the )?)"""
    r"""(?<![\w.])((?:[a-z_]\w*+\.)*+[A-Z]\w*(?:Error|Exception): [^`]{3,300})"""
)
_DENIED = re.compile(
    r"\b(?:no|not|never|without|avoid\w*|prevent\w*|fix\w*|handl\w+|catch\w*|caught|if|unless|0"
    r"|ignor\w+|retry\w*|install\w*|regist\w+|expected)\b|n't\b",
    re.IGNORECASE,
)
_SIGN = re.compile(
    r"Traceback|\b[A-Z]\w+(?:Error|Exception)\b|\b(?:FATAL|CRITICAL|ERROR|FAILED)\b|[Ff]atal error"
    r"|\bcrash(?:es|ed)\b|core dump|\bpanic|\bhangs\b|[Dd]eadlock|^#0 |\b[Ee]rror:|\bOOM\b"
)
_HARMLESS = re.compile(r"\b0 (?:errors|failed)|PASSED")
_LONGEST_LINE = 2000
_ONLY_MENTIONED = "it is only mentioned in the text, which may mean another failure"


@dataclass(frozen=True, slots=True)
class Reading:
    crashes: tuple[Crash, ...]
    sign: str | None  # where there are none: a line that looks like a failure
    is_partial: bool  # the log was too long to read whole


def read_report(text: str) -> Reading:
    crashes, is_partial = read_text(text), GAP in text
    if crashes:
        return Reading(crashes, None, is_partial)
    lines = [line[:_LONGEST_LINE].strip() for line in plain_lines(text)]
    if mentioned := next(filter(None, map(_mentioned, lines)), None):
        return Reading((mentioned,), None, is_partial)
    signs = (line for line in lines if _SIGN.search(line) and not _HARMLESS.search(line))
    return Reading((), next((one_line(line, 200) for line in signs), None), is_partial)


def _mentioned(line: str) -> Crash | None:
    for sentence in re.split(r"(?<=[.!?]) (?=[A-Z])", line):
        signal, raised = _SIGNAL.search(sentence), _RAISED.search(sentence)
        if raised and not _DENIED.search(sentence[: raised.start(1)]):
            crash = exception_line(raised[1].rstrip("\"'. "))
            if crash:
                return Crash(crash.kind, crash.type, crash.message, notes=(_ONLY_MENTIONED,))
        if signal and not _DENIED.search(sentence[: signal.start()] + sentence[signal.end() :][:9]):
            name = "SIGSEGV" if signal["short"] else signal_named(signal["name"])
            return Crash(Kind.SIGNAL, name, signal=name, notes=(_ONLY_MENTIONED,))
    return None
