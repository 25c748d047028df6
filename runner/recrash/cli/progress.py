"""Live progress on a terminal's standard error. There is none in a pipe."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from recrash.campaign import Arm, Progress
from recrash.campaign.rules import UNLIMITED
from recrash.model.text import one_line

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_MOST_ROWS = 12


@contextmanager
def terminal_progress(quiet: bool = False) -> Iterator[Progress]:
    if quiet or not sys.stderr.isatty():
        yield Progress()
        return
    progress = _LiveProgress()
    try:
        yield progress
    finally:
        progress.stop()


class _LiveProgress(Progress):
    """The progress line on a terminal.

    It starts drawing only at its first update, because the pool must be forked before any thread.
    """

    def __init__(self) -> None:
        self._live: Live | None = None
        self._began = time.monotonic()
        self._doing = "running"
        self._arms: Sequence[Arm] = ()
        self._wanted: Mapping[Arm, int] = {}

    def say(self, text: str) -> None:
        self._doing = text
        self._start()

    def update(self, arms: Sequence[Arm], wanted: Mapping[Arm, int]) -> None:
        self._arms, self._wanted = arms, wanted
        self._start()

    def stop(self) -> None:
        if self._live:
            self._live.stop()

    def _start(self) -> None:
        if self._live is None:
            from rich.console import Console
            from rich.live import Live
            from rich.spinner import Spinner

            self._spinner = Spinner("dots")
            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._render,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()

    def _render(self) -> "RenderableType":
        from rich.console import Group
        from rich.table import Table
        from rich.text import Text

        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        self._spinner.text = Text(f"{minutes}:{seconds:02} {one_line(self._doing, 200)}")
        table = Table.grid(padding=(0, 2))
        arms, wanted = self._arms, self._wanted
        busy = sorted(arms, key=lambda arm: not arm.under_way)[:_MOST_ROWS]
        for arm in (arm for arm in arms if arm in busy):
            tally, goal = arm.tally, wanted.get(arm, 0)
            of = f"/{goal}" if tally.attempts <= goal < UNLIMITED else ""
            table.add_row(
                Text(f"  {one_line(arm.repro.label, 60)}", "" if arm.under_way else "dim"),
                Text(f"{tally.attempts}{of} attempts"),
                Text(f"{tally.failures} failed", "red" if tally.failures else "green"),
            )
        return Group(self._spinner, table)
