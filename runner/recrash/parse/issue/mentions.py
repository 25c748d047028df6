"""Finds a failure that a report's text names without showing it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, islice, takewhile

from recrash.model.crash import Crash, Kind
from recrash.model.patterns import regex
from recrash.parse.native.signals import KERNEL_DIED, signal_named
from recrash.parse.python.messages import exception_line

_SIGNAL = regex(
    r"(?<![\w/.-])(?:(?P<short>seg ?-?fault(?:s|ed|ing)?)"
    r"|(?P<name>sig(?:segv|abrt|bus|ill|fpe)|0xc0000(?:005|0fd|409|01d|094|006)"
    r"|segmentation fault|bus error|illegal instruction|access violation|abort trap"
    r"|floating.point exception|aborted(?= \(core))s?)(?![\w/]|\.\w)",
    re.IGNORECASE,
)
_RAISED = regex(
    r"""(?:[`"']|^#++ .*?|^(?i:bug|title): .*?|\b(?:ERROR|CRITICAL|FATAL)\b.*?"""
    r"""|\b(?:raises|throws|with|error|gets?|got)\b:? (?:an? |the )?)"""
    r"""(?<![\w.])((?:[a-z_]\w*+\.)*+[A-Z]\w*(?:Error|Exception): [^`]{3,300})"""
)
_CLASS = regex(
    r"""(?:^(?:#++ )?(?:\W?(?i:bug|title)\W{1,2} ?)?"""
    r"""|\b(?:rais(?:es|ed)|throws|threw|(?:fail|crash|die)\w* with|gets?|getting|got|causes"""
    r"""|gives|error:):? (?:an? |the )?)[`"']?"""
    r"""(?P<name>(?P<module>(?:[a-z_]\w*+\.)*+)(?P<last>[A-Z][A-Za-z\d]++))"""
    r"""(?:: (?P<message>[^`]{1,300})|(?![\w(]|\.\w))"""
)
# As a program logs `type(error)` and then the error.
_LOGGED_CLASS = regex(
    r"(?i:error|exception).*?<class '([\w.]++)(?<=Error|ption)'>[,:]? (\w.{2,300})"
)
_OF_ERRORS = regex(r"(?:^|[._])(?:exc|exceptions?|errors?)\.")
_SAYS_FAILURE = regex(
    r"Invalid|Fail|Not[A-Z]|No[A-Z]|Denied|Exceeded|Exhausted|Refused|Violation|Unavailable"
    r"|Timeout|TimedOut|Mismatch|Unsupported|Unknown|Missing|Bad[A-Z]|OutOf|TooMany|Corrupt"
)
_NOT_PYTHON = ("java.", "javax.", "org.", "com.", "android.", "scala.", "kotlin.")
# What notebooks themselves say. Looser words count only in a title.
_KERNEL = regex(
    r"(?i)\bkernel (?:for \S++ )?(?:appears to have died|has died|died, restarting|died unexp"
    r"|died while waiting|died before replying)"
    r"|\bthe kernel crashed while|KernelRestarter: restarting|your session crashed"
)
_KERNEL_IN_A_TITLE = regex(r"(?i)(?<!when )\bkernel (?:\w++ )?(?:die[ds]|dying)\b|\bdead kernel\b")
_A_TASK = regex(r"(?i)\W*+(?:add|document|support|allow|notify|show|print|log|report|test) [a-z]")
_DENIED = regex(
    r"\b(?:no|not|never|without|avoid\w*|prevent\w*|fix\w*|handl\w+|catch\w*|caught|if|unless"
    r"|(?<!\d\.)0(?!\.\d)|ignor\w+|retry\w*|install\w*|regist\w+|expected)\b|n't\b",
    re.IGNORECASE,
)
_WISHED = regex(r"(?i)\b(?:should|would|could|instead|propos\w+|document\w*|docs?|now|add)\b")
_ABOVE_A_TITLE = 3  # lines
_NOTES = ("it is only mentioned in the text, which may mean another failure",)


def title_of(lines: Sequence[str]) -> str:
    """Return a report's title: a main heading in its first paragraph, or else the first line.

    A page that was copied whole has its project's name and its labels above the title.
    """
    paragraph = takewhile(bool, dropwhile(lambda line: not line, lines))
    first = list(islice(paragraph, _ABOVE_A_TITLE + 1))
    return next((line for line in first if line.startswith("# ")), first[0] if first else "")


def mentioned_in(line: str) -> Crash | None:
    """Return the signal, or the exception with its message, that a line mentions."""
    for sentence in _sentences(line):
        signal, raised = _SIGNAL.search(sentence), _RAISED.search(sentence)
        crash = exception_line(_unquoted(raised[1])) if raised else None
        if raised and crash and not _DENIED.search(sentence[: raised.start(1)]):
            return replace(crash, notes=_NOTES)
        if signal and not _DENIED.search(sentence[: signal.start()] + sentence[signal.end() :][:9]):
            name = "SIGSEGV" if signal["short"] else signal_named(signal["name"].upper())
            return Crash(Kind.SIGNAL, name, signal=name, notes=_NOTES)
    return None


def hinted_in(lines: Sequence[str]) -> Crash | None:
    """Return an exception with an unusual name or no message, or a notebook kernel's death.

    This is the last resort, for a report in which nothing clearer was found.
    """
    said = [sentence for line in lines for sentence in _sentences(line) if sentence]
    named = [crash for sentence in said if (crash := _class_named(sentence, len(said) == 1))]
    if named:
        return max(named, key=lambda crash: bool(crash.message))
    title = _sentences(title_of(lines))[:1]
    for sentence in said:
        logged = _LOGGED_CLASS.search(sentence)
        if logged and not _DENIED.search(sentence[: logged.start(1)]):
            return Crash(Kind.EXCEPTION, logged[1], logged[2], notes=_NOTES)
        found = _KERNEL.search(sentence) or (
            sentence in title and _KERNEL_IN_A_TITLE.search(sentence)
        )
        if found and not _DENIED.search(sentence[: found.start()]):
            return replace(KERNEL_DIED, notes=_NOTES)
    return None


def _sentences(line: str) -> list[str]:
    """Return the sentences of a line, except those that ask for work and tell of no failure."""
    return [each for each in re.split(r"(?<=[.!?]) (?=[A-Z])", line) if not _A_TASK.match(each)]


def _unquoted(text: str) -> str:
    said = text.rstrip(". ")
    return said[:-1] if said.endswith(('"', "'")) and said.count(said[-1]) % 2 else said


def _class_named(sentence: str, is_whole_paste: bool) -> Crash | None:
    for found in _CLASS.finditer(sentence):
        module, last, message = found["module"], found["last"], found["message"]
        is_usual = bool(re.search(r"\w(?:Error|Exception)$", last))
        # A logger's name looks the same as a library's exception, so more evidence is needed.
        is_a_librarys = module and (
            _OF_ERRORS.search(module)
            or _SAYS_FAILURE.search(last)
            or (is_whole_paste and not found.start("name"))
        )
        is_doubted = _DENIED.search(sentence[: found.start("name")]) or (
            not message and _WISHED.search(sentence)
        )
        is_other = module.startswith(_NOT_PYTHON) or last.endswith("Warning")
        if (is_usual or is_a_librarys) and not (is_doubted or is_other):
            return Crash(
                Kind.EXCEPTION, found["name"], message and _unquoted(message), notes=_NOTES
            )
    return None
