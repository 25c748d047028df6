"""Outlines for the failure of a bundle whose ids are from earlier signature rules.

A bundle is never rewritten, so its report is read whenever it is run.
"""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from recrash.model.crash import Crash, Kind, NativeFrame, PythonFrame
from recrash.model.patterns import regex
from recrash.model.version import RULES_VERSION
from recrash.store.migrations import launchers, outlines

_MARK = regex(r"<!-- Written by recrash export [^\s,]+(?:, signature rules (\d+))? -->")
_FAILURE = regex(r"^## Failure\n\n(`{3,})text\n(.*?)\n  (kind [^\n]*)(.*?)\n\1$", re.M | re.S)
_OUTPUT = regex(r"The end of its output</summary>\n\n(`{3,})text\n(.*?)\n\1$", re.M | re.S)
_LONGEST = 1 << 20


def bundle_outlines(folder: Path) -> list[Crash]:
    """Return each form that today's recrash may give the failure in a bundle's report."""
    with contextlib.suppress(OSError, KeyError, ValueError):
        with open(folder / "report.md", encoding="utf-8", errors="replace") as file:
            report = file.read(_LONGEST)
        mark = _MARK.match(report)
        rules = int(mark[1] or 1) if mark else RULES_VERSION
        if rules < RULES_VERSION and (failure := _FAILURE.search(report)):
            recorded, output = _crash(*failure.groups()[1:]), _OUTPUT.search(report)
            text = output[2] if output else ""
            early = [recorded, *outlines.outlines_of(recorded, text, rules)] if rules < 3 else []
            return [*(early or [recorded]), *launchers.outlines_of(recorded, text)]
    return []


def _crash(headline: str, facts: str, stacks: str) -> Crash:
    told = dict(re.findall(r"(kind|signal|exit code) ([\w-]+)", facts))
    name, _, message = headline.partition(": ")
    return Crash(
        Kind(told["kind"]),
        type=None if name == told["kind"] else name,
        message=message or None,
        signal=told.get("signal"),
        exit_code=int(told["exit code"]) if "exit code" in told else None,
        python_stack=tuple(
            PythonFrame(function, re.sub(r":\d+$", "", place))
            for function, place in _frames(stacks, "Python")
        ),
        native_stack=tuple(
            NativeFrame(function, module, int(offset, 16) if offset else None)
            for function, place in _frames(stacks, "native")
            for module, _, offset in [place.partition("+0x")]
        ),
    )


def _frames(stacks: str, language: str) -> Iterator[tuple[str | None, str]]:
    found = re.search(rf"^{language} stack, innermost first:((?:\n  .*)*)", stacks, re.M)
    for function, place in re.findall(r"^  (\S.*?)  (.*)$", found[1] if found else "", re.M):
        yield None if function == "?" else function, place
