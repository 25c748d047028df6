"""What one format's reader found, before it is put together with its neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

from recrash.model.crash import Crash

Lines = Sequence[str]


class Role(Enum):
    EXCEPTION = auto()  # a Python exception
    REASON = auto()  # what a runtime said as it gave up
    DEATH = auto()  # a signal, perhaps with the Python stack
    STACK = auto()  # native frames


class Weight(IntEnum):
    """How much a finding in a log counts.

    For a failure, that is how surely it ended the process. For a stack, it is how surely it is the
    stack that died.
    """

    HINT = 0  # counts only in a log that has nothing better
    ASIDE = 1  # another thread's, or a parent's report of its child's death
    USUAL = 2
    MARKED = 3  # the stack of the thread that the log says crashed
    THROWN = 4  # the stack from where the exception was thrown


@dataclass(frozen=True)
class Finding:
    role: Role
    start: int
    end: int  # the line after its last
    crash: Crash
    weight: Weight = Weight.USUAL
    self_printed: bool = False  # a stack that the process gave of itself


def holding(lines: Lines, *needles: str) -> Iterator[tuple[int, str]]:
    """Return the number and stripped text of each line that holds any needle, in order.

    Readers run their patterns on these lines alone.
    """
    whole = "\n".join(lines)
    present = (needle for needle in needles if needle in whole)
    numbers = {n for needle in present for n, line in enumerate(lines) if needle in line}
    return ((number, lines[number].strip()) for number in sorted(numbers))


def next_text(lines: Lines, start: int, within: int = 4) -> tuple[int, str]:
    """Return the number and text of the first line from `start` that is not blank.

    If there is none `within` that many lines, return `start` and an empty text.
    """
    for number in range(start, min(start + within, len(lines))):
        if text := lines[number].strip():
            return number, text
    return start, ""


def text_before(lines: Lines, number: int, count: int = 1) -> str:
    """Return the last `count` lines just before this one that are not blank."""
    earlier = [line.strip() for line in lines[max(number - count - 3, 0) : number] if line.strip()]
    return "\n".join(earlier[-count:])


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
