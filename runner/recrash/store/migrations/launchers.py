"""Format 4: outlines for the failures that rules 3 and earlier knew only from their effects.

A launcher's report stood for whatever its ranks did, a loader's error for its killed worker, and
a GPU's error was blamed on the line that noticed it.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from recrash.model.crash import Crash, Kind
from recrash.parse import read_text, unwrap
from recrash.parse.devices import is_reported_late
from recrash.parse.peers import is_launchers_report, is_loss_of_a_peer

if TYPE_CHECKING:
    from recrash.store.database import Database


def migrate(database: Database) -> None:
    for series, signature, attempt, crash, output in database.rows(
        "SELECT counts.series, counts.signature, attempts.id, counts.crash, output FROM counts"
        " LEFT JOIN attempts ON attempts.id = (SELECT min(id) FROM attempts"
        " WHERE series = counts.series AND signature = counts.signature)"
        " WHERE counts.signature != '' AND counts.crash IS NOT NULL"
    ):
        recorded = database.get(Crash, crash)
        text = database.get_text(output) if output and _is_second_hand(recorded) else ""
        for outline in outlines_of(recorded, text):
            blob = database.put(outline)
            database.insert("renames", series=series, old=signature, attempt=attempt, outline=blob)


def outlines_of(recorded: Crash, output: str) -> list[Crash]:
    """Return the forms that today's recrash may give a failure that earlier rules recorded."""
    found = []
    if _is_second_hand(recorded):
        printed = (each for each in read_text(output) if each.kind is Kind.EXCEPTION)
        inner = [wrapped.inner] if (wrapped := unwrap(recorded)) else []
        found += [each for each in (*printed, *inner) if not is_launchers_report(each)]
        found = [each for each in found if not is_loss_of_a_peer(each)] or found
    if any("died of SIGKILL" in note for note in recorded.notes):
        found.append(Crash(Kind.SIGNAL, "SIGKILL", signal="SIGKILL"))
    if is_reported_late(recorded):
        first_line = (recorded.message or "").partition("\n")[0]
        found.append(Crash(recorded.kind, recorded.type, first_line))
    return list(dict.fromkeys(replace(each, exit_code=recorded.exit_code) for each in found))


def _is_second_hand(recorded: Crash) -> bool:
    return is_launchers_report(recorded) or is_loss_of_a_peer(recorded)
