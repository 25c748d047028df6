"""The entries of the factor `pause`."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from recrash.model.patterns import regex

USUAL_MILLISECONDS = 14  # as in the hook
_SINGLY, _FROM_VISIT, _OUTSIDE_EVENTS = "singly", "from visit ", "outside events"
_OTHERS_FIRST = "others first"
_LINE = regex(
    r"([^\0\n]+\.py:[1-9][0-9]{0,6})(@[0-9a-f]{6})?( together| in turn| stalls| holds others|)"
)
_HOW = regex(f"[0-9]{{1,4}}ms|{_SINGLY}|{_OUTSIDE_EVENTS}|{_OTHERS_FIRST}|{_FROM_VISIT}[1-9][0-9]?")


class Way(StrEnum):
    """What threads do at a line. The value follows the line's name in an entry."""

    WAIT = ""
    TOGETHER = " together"
    IN_TURN = " in turn"
    STALL = " stalls"
    HOLD = " holds others"

    @property
    def is_once(self) -> bool:
        """Whether it acts at one visit, and for just the length that is given."""
        return self in (Way.STALL, Way.HOLD)


_WORDS = {
    Way.WAIT: "a pause before {}",
    Way.TOGETHER: "threads starting {} together",
    Way.IN_TURN: "threads taking {} in turn",
    Way.STALL: "a stall of {1} ms before {0}",
    Way.HOLD: "other threads and child processes held up for {1} ms from {0}",
}


@dataclass(frozen=True)
class Pause:
    """A setting of `pause` in which all lines are treated alike."""

    lines: tuple[str, ...]
    way: Way = Way.WAIT
    milliseconds: int = USUAL_MILLISECONDS
    singly: bool = False
    first_visit: int = 1
    outside_events: bool = False
    others_first: bool = False

    @property
    def entries(self) -> tuple[str, ...]:
        """The setting, as a repro has it."""
        how = {
            _SINGLY: self.singly,
            f"{self.milliseconds}ms": self.milliseconds != USUAL_MILLISECONDS,
            f"{_FROM_VISIT}{self.first_visit}": self.first_visit > 1,
            _OUTSIDE_EVENTS: self.outside_events,
            _OTHERS_FIRST: self.others_first,
        }
        return (*(line + self.way for line in self.lines), *filter(how.get, how))

    @staticmethod
    def of(entries: Sequence[str]) -> Pause:
        lines = list(filter(None, map(_LINE.fullmatch, entries)))
        visits = (int(e.removeprefix(_FROM_VISIT)) for e in entries if e.startswith(_FROM_VISIT))
        return Pause(
            tuple(line[1] + (line[2] or "") for line in lines),
            Way(lines[0][3]) if lines else Way.WAIT,
            next((int(e[:-2]) for e in entries if e.endswith("ms")), USUAL_MILLISECONDS),
            _SINGLY in entries,
            next(visits, 1),
            _OUTSIDE_EVENTS in entries,
            _OTHERS_FIRST in entries,
        )


def read(text: str) -> str | None:
    """Return an entry of `pause` from its text, or None if it is not one.

    An entry is an option that says how to pause, or a line. A line's file has as many of its
    folders as tell it from other files.
    """
    is_entry = _LINE.fullmatch(text) or _HOW.fullmatch(text)
    return text.removeprefix("./") if is_entry else None


def phrase(entries: Sequence[str]) -> str:
    lines, length = filter(None, map(_LINE.fullmatch, entries)), Pause.of(entries).milliseconds
    words = (_WORDS[Way(line[3])].format(line[1], length) for line in lines)
    after = " once other threads have gone first" * (_OTHERS_FIRST in entries)
    return (" and ".join(words) or "no pause") + after


def delay(entries: Sequence[str]) -> float:
    """Return the most seconds for which these entries hold an attempt up."""
    pause = Pause.of(entries)
    longest = pause.milliseconds / 1000
    if pause.way.is_once:
        return longest * len(pause.lines)
    turns = sum(entry.endswith(Way.IN_TURN) for entry in entries)
    return (
        min(max(1.2, min(8 * longest, 2) + longest), 20 * longest * len(entries))
        + min(turns, 4) / 2
    )


def of_no_length(entries: Sequence[str]) -> tuple[str, ...]:
    """Return a placebo for these entries: the same lines are traced, but nothing waits."""
    pause = Pause.of(entries)
    # A digest would have the hook read the file, which lets other threads run.
    lines = tuple(line.partition("@")[0] for line in pause.lines)
    return replace(pause, lines=lines, milliseconds=0).entries


def with_lines_moved(
    entries: Sequence[str], path: str, moved: Callable[[int], int]
) -> tuple[str, ...]:
    """Return the entries for an edited file. `moved` maps its old line numbers to new ones."""

    def entry_now(entry: str) -> str:
        line = _LINE.fullmatch(entry)
        file, _, number = line[1].rpartition(":") if line else ("", "", "")
        is_in_it = line and path.endswith("/" + file.lstrip("/"))
        return f"{file}:{moved(int(number))}{line[3]}" if line and is_in_it else entry

    return tuple(map(entry_now, entries))


def with_file_renamed(entries: Sequence[str], old: str, new: str) -> tuple[str, ...]:
    return tuple(
        re.sub(rf"^(.*/)?{re.escape(old)}:", lambda _: f"{new}:", entry) for entry in entries
    )
