"""Lets a notebook show a record as its command would print it."""

from collections.abc import Callable
from typing import Any

# The library fills this in, since records know nothing of reports.
RENDERERS: dict[type, Callable[[Any], str]] = {}


class Displayed:
    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(RENDERERS.get(type(self), repr)(self))

    def _repr_html_(self) -> str:
        import html

        return f"<pre>{html.escape(RENDERERS.get(type(self), repr)(self))}</pre>"
