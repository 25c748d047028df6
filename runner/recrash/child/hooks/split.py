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
        self._told: dict[object, int] = {}

    def is_chosen(self, frame: Any) -> bool:
        """Tell whether a frame is at a chosen site.

        With no list of sites, every frame is. With one, a missing frame counts as not chosen.
        """
        if self._chosen is None or not frame:
            return self._chosen is None
        place = frame.f_code.co_filename, frame.f_lineno
        if place not in self._names:
            self._names[place] = self._sites.name_of(*place)
        return self._names[place] in self._chosen

    def caller(self) -> Any:
        return self._sites.caller(sys._getframe())

    def setting_at(self, frame: Any, setting: Any) -> Any:
        """Return the factor's setting if this site is chosen, and otherwise the other setting."""
        return setting if self.is_chosen(frame) else self.other

    def report(self, frame: Any, value: Callable[[], object], line: int = 0) -> None:
        """Report a site's first two visits from each calling line."""
        if not frame or len(self._told) >= _MOST_SITES:
            return
        path, line = frame.f_code.co_filename, line or frame.f_lineno
        asker = self._sites.asker(frame) if hasattr(frame, "f_back") else None
        asker = None if asker is frame else asker
        key = path, line, asker and asker.f_lineno
        if self._told.get(key, 0) < 2:
            self._told[key] = self._told.get(key, 0) + 1
            caller = asker and self._sites.described(asker.f_code, asker.f_lineno)
            details = {"value": _short(value), "rank": int(not tools.is_own(path)), "other": caller}
            self._sites.report("site", frame.f_code, line, **details)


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
