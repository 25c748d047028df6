"""Format 3: outlines for the failures that signature rules 1 and 2 recorded wrongly or in part.

Signing such a record again does not give today's id. `store/renames.py` finds that from an outline.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from recrash.model.crash import Crash, Kind
from recrash.parse import read_text

if TYPE_CHECKING:
    from recrash.store.database import Database

_EXIT_TEXT_LINES = 4  # from the end of the output, among which the text of a `sys.exit` may start


def migrate(database: Database) -> None:
    @cache
    def stored_outlines(crash: int, output: int | None, rules: int) -> list[int]:
        text = database.get_text(output) if output else ""
        return [database.put(each) for each in outlines_of(database.get(Crash, crash), text, rules)]

    # Signing again overwrites an attempt's version of the rules, but not a comparison's.
    for series, signature, attempt, crash, output, rules in database.rows(
        "SELECT counts.series, counts.signature, attempts.id, counts.crash, output,"
        " CASE WHEN comparison IS NULL THEN coalesce(rules_version, 1)"
        " ELSE coalesce(json_extract(comparison, '$.rules_version'), 1) END"
        " FROM counts JOIN series ON series.id = counts.series"
        " LEFT JOIN attempts ON attempts.id = (SELECT min(id) FROM attempts"
        " WHERE series = counts.series AND signature = counts.signature)"
        " WHERE counts.signature != '' AND counts.crash IS NOT NULL"
    ):
        for outline in stored_outlines(crash, output, rules) if rules < 3 else ():
            database.insert(
                "renames", series=series, old=signature, attempt=attempt, outline=outline
            )


def outlines_of(recorded: Crash, output: str, rules: int) -> list[Crash]:
    """Return the forms that today's recrash may give a failure that earlier rules recorded."""
    found = list(_read_again(recorded, output))
    if rules == 1:
        found += [*_stops(recorded), *_exits(recorded, output)]
    return list(dict.fromkeys(found))


def _read_again(recorded: Crash, output: str) -> Iterator[Crash]:
    """Yield what today's parsers find in the output, if that differs from the record."""
    printed = next(iter(read_text(output)), None)
    if not printed or _gist(printed) == _gist(recorded):
        return
    if recorded.signal and printed.kind is Kind.EXCEPTION:
        return  # a traceback is not why a signal came
    printed = replace(
        printed,
        type=printed.type or recorded.signal,
        signal=recorded.signal,
        exit_code=recorded.exit_code,
        python_stack=printed.python_stack or recorded.python_stack,
        native_stack=printed.native_stack or recorded.native_stack,
    )
    yield printed
    if recorded.signal:  # its stacks may have been captured, and not printed
        yield replace(
            printed, python_stack=recorded.python_stack, native_stack=recorded.native_stack
        )


def _gist(crash: Crash) -> object:
    return crash.kind, crash.type, crash.message, [frame.function for frame in crash.native_stack]


def _stops(recorded: Crash) -> Iterator[Crash]:
    """Yield outlines for an attempt that recrash killed, of which rules 1 saw too little."""
    stack = recorded.python_stack
    if recorded.kind is Kind.MEMORY and not (stack or recorded.native_stack):
        yield recorded  # today's record of it has stacks
    if recorded.kind is not Kind.TIMEOUT:
        return
    if any("multiprocessing" in (frame.file or "") for frame in stack):
        yield Crash(Kind.SIGNAL, "SIGKILL", signal="SIGKILL")  # a pool's wait for a killed worker
    if [frame.function for frame in stack[:2]] == ["select", "_run_once"]:
        yield replace(recorded, python_stack=(), native_stack=())  # today's is named after a task


def _exits(recorded: Crash, output: str) -> Iterator[Crash]:
    """Yield outlines for a `sys.exit`: rules 1 lost its text, or blamed a logged traceback."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    said = f"{recorded.type}: {recorded.message or ''}"
    went_on = recorded.kind is Kind.EXCEPTION and bool(lines) and lines[-1] not in said
    if recorded.exit_code and (recorded.kind is Kind.EXIT or went_on):
        texts = lines[-_EXIT_TEXT_LINES:] if recorded.exit_code == 1 else []
        for text in (None, *texts):
            yield Crash(Kind.EXIT, message=text, exit_code=recorded.exit_code)
