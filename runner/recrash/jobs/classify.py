"""Gives logs their signatures, and adds what the store knows of each."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from recrash.model.crash import Crash, Signature
from recrash.model.errors import BadInput, CannotRun
from recrash.model.logs import Classification, LogGroup, LogResult, OtherFailure, Sighting, Similar
from recrash.parse.issue.failure import Reading, read_report
from recrash.signature import RULES_VERSION, Signer
from recrash.triage.log_files import LogFiles, files_in

if TYPE_CHECKING:
    from recrash.store import Database, Reader

_COMPRESSED = {b"\x28\xb5\x2f\xfd": "zstd -d", b"\x04\x22\x4d\x18": "lz4 -d", b"\xfd7zX": "xz -d"}
_MOST_SIMILAR = 5
_MOST_COMPARED = 12  # of those that share one key
_MOST_STORED = 500  # signatures that a log is compared with


def read_logs(
    paths: Sequence[str], text: str | None, executable: str | None, files: LogFiles
) -> list[LogResult]:
    """Read and sign the failures in each log or core file, and in `text`."""
    signer = files.signer
    logs = [
        _signed_core(path, executable, signer)
        if _is_core(path)
        else _signed(path, files.read(path), signer)
        for path in files_in(paths)
    ]
    return logs if text is None else [*logs, _signed("text", read_report(text), signer)]


def classification_of(
    logs: list[LogResult], signer: Signer, database: "Database | None" = None
) -> Classification:
    """Group the logs, and find what resembles each one among them and in the store."""
    groups = _groups(logs)
    by_path = {log.path: log for log in logs}
    known = [
        (Similar(group.id, group.title, group.paths, ()), crash)
        for group in groups
        if (crash := by_path[group.paths[0]].crash)
    ]
    if database:
        logs, known = _with_history(logs, known, database)
    index: dict[object, _Known] = {}
    for entry in known:
        for key in signer.likeness_keys(entry[1]):
            index.setdefault(key, []).append(entry)
    logs = [replace(log, similar=_similar(log, index, signer)) for log in logs]
    return Classification(tuple(logs), groups, RULES_VERSION)


def _is_core(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        start = file.read(17)
    if tool := _COMPRESSED.get(start[:4]):
        raise BadInput("is compressed", f"Unpack it with `{tool}`.", path)
    return start.startswith(b"\x7fELF") and start[16:] == b"\x04"


def _signed_core(path: str, executable: str | None, signer: Signer) -> LogResult:
    from recrash.system import system

    if system() != "linux":
        raise CannotRun("a core file can be read only on Linux", None, path)
    from recrash.supervise.live.core_file import read_core

    reading = Reading((read_core(path, executable),), None, False)
    return replace(_signed(path, reading, signer), core=True)


def _signed(path: str, reading: Reading, signer: Signer) -> LogResult:
    if not (crashes := reading.crashes):
        return LogResult(path, unread=reading.sign, partial=reading.is_partial)
    leading, *rest = map(signer.sign, crashes)
    others = {each.signature.id: OtherFailure(each.signature, each.crash) for each in rest}
    others.pop(leading.signature.id, None)
    return LogResult(
        path,
        leading.signature,
        leading.crash,
        (*others.values(),),
        steps=leading.steps,
        weak=leading.is_weak,
        partial=reading.is_partial,
    )


def _groups(logs: Sequence[LogResult]) -> tuple[LogGroup, ...]:
    members: dict[str, list[tuple[str, LogResult]]] = {}
    for log in logs:
        if log.signature:
            members.setdefault(log.signature.id, []).append((log.signature.title, log))
    groups = (
        LogGroup(id, max(found, key=_title_quality)[0], tuple(log.path for _, log in found))
        for id, found in members.items()
    )
    return tuple(sorted(groups, key=lambda group: -len(group.paths)))


def _title_quality(member: tuple[str, LogResult]) -> tuple[bool, bool]:
    crash = member[1].crash
    return (bool(crash and crash.culprit), bool(crash and crash.type))


_Known = list[tuple[Similar, Crash]]


def _similar(log: LogResult, index: dict[object, _Known], signer: Signer) -> tuple[Similar, ...]:
    crash, own = log.crash, log.signature
    if not crash or not own:
        return ()
    keys = signer.likeness_keys(crash)
    near = {
        o.id: (o, example) for key in keys for o, example in index.get(key, [])[:_MOST_COMPARED]
    }
    found = (o for o, example in near.values() if o.id != own.id and signer.similar(crash, example))
    return tuple(islice(found, _MOST_SIMILAR))


def _with_history(
    logs: list[LogResult], known: _Known, database: "Database"
) -> tuple[list[LogResult], _Known]:
    """Return the logs with their earlier sightings, and `known` with similar stored failures."""
    from recrash.store import Reader
    from recrash.store.reclassify import stored_signatures

    reader = Reader(database)
    logs = [replace(log, seen=_sightings(reader, log.signature)) for log in logs]
    listed = {other.id for other, _ in known}
    starts = {_first_word(other.title) for other, _ in known}
    for stored in stored_signatures(database, _MOST_STORED):
        is_candidate = stored.id not in listed and _first_word(stored.title) in starts
        if is_candidate and (example := reader.example(stored.id)):
            seen = _sightings(reader, stored)
            known.append((Similar(stored.id, stored.title, (), seen), example.crash))
    return logs, known


def _first_word(title: str) -> str:
    """Return a title's first word, which says how the crash failed. Similar crashes share it."""
    return title.partition(" ")[0].rstrip(":")


def _sightings(reader: "Reader", signature: Signature | None) -> tuple[Sighting, ...]:
    from recrash.model.stored import Role  # slow to import, and needed only with a store

    if not signature:
        return ()
    current = reader.current_id(signature.id)
    latest: dict[tuple[str, str | None], Sighting] = {}
    for series in reader.series_with(current):
        # An investigation has a variant for each of its guesses, which would fill the screen.
        key = (series.history_name, series.variant if series.role is Role.MEASUREMENT else None)
        count = series.by_signature[current] + (latest[key].count if key in latest else 0)
        latest[key] = Sighting(*key, count, series.run, series.started)
    return tuple(sorted(latest.values(), key=lambda sighting: -sighting.run))
