"""Has a factor act in the failing way only at chosen sites, and reports the sites that it meets."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_MOST_SITES = 2000
# The hooks of the other factors ask `tools.split` themselves.
_OWN_CODE = {"hash_seed": "set_order", "random_seed": "draws", "locale": "text_encoding"}


class Split:
    def __init__(
        self, factor: str, chosen: Any, other: Any, argument: Any, own_lines: bool = False
    ) -> None:
        self.own_lines = own_lines  # a draw in a library counts as its caller's
        self.factor, self.other, self.argument = factor, other, argument
        self._chosen = None if chosen is None else frozenset(chosen)
        self._sites = tools.shared("sites")
        self._names: dict[tuple[str, int], str] = {}
        self._told: dict[tuple[str, int], int] = {}

    def is_chosen(self, frame: Any) -> bool:
        """With no list, every site is. What has no site goes with the others."""
        if self._chosen is None or not frame:
            return self._chosen is None
        place = frame.f_code.co_filename, frame.f_lineno
        if place not in self._names:
            self._names[place] = self._sites.name_of(*place)
        return self._names[place] in self._chosen

    def caller(self) -> Any:
        return self._sites.caller(sys._getframe())

    def report(self, frame: Any, value: Callable[[], object], line: int = 0) -> None:
        """The first two visits, which shows whether there is only one."""
        place = (frame.f_code.co_filename, line or frame.f_lineno) if frame else None
        if place and self._told.get(place, 0) < 2 and len(self._told) < _MOST_SITES:
            self._told[place] = self._told.get(place, 0) + 1
            rank = int(not tools.is_own(place[0]))
            own = self._sites.own_caller(frame) if rank and hasattr(frame, "f_back") else None
            caller = own and self._sites.described(own.f_code, own.f_lineno)
            details = {"value": _short(value), "rank": rank, "other": caller}
            self._sites.report("site", frame.f_code, place[1], **details)


def _short(value: Callable[[], object]) -> str:
    try:
        text = " ".join(str(value()).split())
    except Exception:
        return ""
    return text if len(text) <= 120 else text[:117] + "..."


def install(setting: tuple[Any, ...]) -> None:
    tools.split = Split(*setting)
    if tools.split.factor in _OWN_CODE:
        tools.shared(_OWN_CODE[tools.split.factor]).install(tools.split)
