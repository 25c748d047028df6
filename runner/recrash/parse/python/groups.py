"""Exception groups, whose members are drawn in boxes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from recrash.model.crash import Crash
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, holding, next_text, text_before
from recrash.parse.python.messages import exception_line
from recrash.parse.python.tracebacks import tracebacks

_DIVIDER = regex(r"(\+-)?\+-{8,}+(?: (\d{1,6}+|\.\.\.) -++)?$")
_DEEPEST = 12


@dataclass(slots=True)
class _Box:
    lines: list[str] = field(default_factory=list)
    members: list["_Box"] = field(default_factory=list)


def exception_groups(lines: Lines) -> Iterator[Finding]:
    end = 0
    for number, text in holding(lines, "+-+---", "+ Exception Group", "+------"):
        if number < end or not ("Exception Group" in text or _DIVIDER.match(text)):
            continue
        start = number
        while start > end and text_before(lines, start).startswith("|"):
            start -= 1
        end = number + 1
        while (following := next_text(lines, end, 2))[1].startswith(("|", "+")):
            end = following[0] + 1
        crash = _crash(_boxes(lines[start:end]))
        if crash and (crash.python_stack or crash.members):  # or it is some table
            yield Finding(Role.EXCEPTION, start, end, crash)


def _boxes(lines: Lines) -> _Box:
    root = current = _Box()
    groups: list[tuple[_Box, int]] = []  # those still open, each with its members' column
    for line in lines:
        text = line.strip()
        divider = _DIVIDER.match(text)
        if not divider:
            current.lines.append(text[2:])
            continue
        column = line.index("+") + (2 if divider[1] else 0)
        if (divider[1] and len(groups) < _DEEPEST) or not groups:
            groups.append((current, column))
        while len(groups) > 1 and groups[-1][1] > column > 0:
            groups.pop()
        if divider[2]:
            current = _Box()
            groups[-1][0].members.append(current)
        else:  # what follows a closed group was raised while handling it
            current = groups.pop()[0]
    return root


def _crash(box: _Box) -> Crash | None:
    members = tuple(filter(None, map(_crash, box.members)))
    found = [finding.crash for finding in tracebacks(box.lines)]
    never_raised = exception_line(next_text(box.lines, 0)[1], any_name=True)
    if crash := found[-1] if found else never_raised:
        return replace(crash, members=members)
    return members[0] if members else None
