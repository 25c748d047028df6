"""Removes old evidence. Runs, counts and each count's first crash stay for good."""

import contextlib
import json
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

from recrash.model.config import KEPT, UNPACKED
from recrash.model.stored import RunStatus
from recrash.store import liveness
from recrash.store.database import Database, DiskFull
from recrash.workspace.folders import remove_tree

_ROWS_AT_ONCE = 2000
_AMONG = "IN (SELECT value FROM json_each(?))"
# Selects the attempts to remove. Its parameters are the old runs, and the attempts to spare.
_TO_REMOVE = f"series IN (SELECT id FROM series WHERE run {_AMONG}) AND id NOT {_AMONG}"


@dataclass(frozen=True)
class Removed:
    attempts: int = 0
    logs: int = 0
    bundles: int = 0
    size: int = 0  # bytes; in a dry run, without the attempts' rows


def prune(
    database: Database, before: float, dry_run: bool = False, age: float | None = None
) -> Removed:
    """Remove the evidence of the runs that ended before the time `before`.

    With `age`, the gaps between later runs must also show a run to be that old, in case the clock
    has jumped.
    """
    runs = _old_runs(database, before)
    if age is not None:
        runs = sorted(_surely_older(database, age).intersection(runs))
    to_prune = _with_attempts(database, runs)
    examples = _examples(database) if to_prune else []
    spared = json.dumps(examples + _latest_attempts(database) if to_prune else [])
    choice = (json.dumps(to_prune), spared)
    attempts = database.value(f"SELECT count(*) FROM attempts WHERE {_TO_REMOVE}", *choice)
    logs = _log_sizes(database.folder, runs)
    bundles = _removable_bundles(database, before, (choice[0], json.dumps(examples)))
    kept = _kept_writes(database.folder, runs)
    files = sum(logs.values()) + sum(bundles.values()) + sum(kept.values())
    if dry_run:
        unused = _unused_blobs(database, attempts=f"NOT ({_TO_REMOVE})")
        sql = f"SELECT total(length(data)) FROM blobs WHERE {unused}"
        size = database.value(sql, *choice * unused.count(_TO_REMOVE))
        return Removed(attempts, len(logs), len(bundles), int(size) + files)
    size = _size(database)
    for folder in (*bundles, *kept):
        remove_tree(folder)
    for run in to_prune:
        sql = f"SELECT id FROM attempts WHERE {_TO_REMOVE}"
        ids = [id for (id,) in database.rows(sql, json.dumps([run]), spared)]
        # It may have been resumed since.
        _delete(database, "attempts", ids, partial(_is_idle, database, run))
    version, unused = _data_version(database), _unused_blobs(database)
    ids = [id for (id,) in database.rows(f"SELECT id FROM blobs WHERE {unused} ORDER BY id DESC")]
    _delete(database, "blobs", ids, partial(_still_unused, database, version))
    with database.explained():
        for path in logs:
            path.unlink(missing_ok=True)
    return Removed(attempts, len(logs), len(bundles), max(0, size - _size(database)) + files)


def _delete(database: Database, table: str, ids: list[int], condition: Callable[[], str]) -> None:
    """Delete the rows with these ids that still meet the SQL that `condition` returns.

    It goes in small steps, so that a run that is writing never waits long, and a full disk has
    room.
    """
    step = _ROWS_AT_ONCE
    while ids:
        try:
            with database.transaction():
                where = f"id {_AMONG} AND {condition()}"
                database.rows(f"DELETE FROM {table} WHERE {where}", json.dumps(ids[:step]))
            ids = ids[step:]
        except DiskFull:
            if step == 1:
                raise
            step = max(1, step // 4)
        # Auto-vacuum has freed the pages, and the file shrinks once the journal is written back.
        database.rows("PRAGMA wal_checkpoint(PASSIVE)")


def _is_idle(database: Database, run: int) -> str:
    return "false" if liveness.is_live(database.folder, run) else "true"


def _still_unused(database: Database, version: int) -> str:
    """Return an SQL condition that holds for a blob that is still unused.

    It checks again only if another process has written to the store since `version`.
    """
    return "true" if _data_version(database) == version else _unused_blobs(database)


def _data_version(database: Database) -> int:
    return int(database.value("PRAGMA data_version"))


def _surely_older(database: Database, age: float) -> set[int]:
    """Return the runs that are this old even if the clock has jumped.

    No gap between two runs counts for more than half of the age.
    """
    runs = database.rows("SELECT id, started FROM runs ORDER BY id DESC")
    gaps = (min(max(late - early, 0), age / 2) for (_, late), (_, early) in pairwise(runs))
    return {run for (run, _), ago in zip(runs[1:], accumulate(gaps), strict=True) if ago > age}


def _old_runs(database: Database, before: float) -> list[int]:
    """Return the runs that ended before a time, except live ones and the one to resume."""
    rows = database.rows(
        "SELECT id FROM runs WHERE coalesce(finished, started) < ? AND NOT"
        " (status != ? AND id IS (SELECT max(id) FROM runs WHERE command = 'run'))",
        *(before, RunStatus.FINISHED),
    )
    return [run for (run,) in rows if not liveness.is_live(database.folder, run)]


def _with_attempts(database: Database, runs: list[int]) -> list[int]:
    sql = (
        f"SELECT DISTINCT run FROM series WHERE run {_AMONG}"
        " AND EXISTS (SELECT 1 FROM attempts WHERE series = series.id)"
    )
    return [run for (run,) in database.rows(sql, json.dumps(runs))]


def _examples(database: Database) -> list[int]:
    """Return, for each signature, an attempt from its latest measurement and latest experiment."""
    rows = database.rows(
        "SELECT (SELECT min(id) FROM attempts WHERE series = latest AND signature = signed) FROM ("
        " SELECT signature AS signed, max(series) AS latest"
        " FROM counts JOIN series ON series.id = series WHERE signature != '' AND EXISTS"
        " (SELECT 1 FROM attempts WHERE series = counts.series AND signature = counts.signature)"
        " GROUP BY signature, role = 'measurement')"
    )
    return [attempt for (attempt,) in rows]


def _latest_attempts(database: Database) -> list[int]:
    """Return an attempt from each repro's latest measurement, so that `show` has something."""
    rows = database.rows(
        "SELECT (SELECT min(id) FROM attempts WHERE series = latest) FROM ("
        " SELECT max(id) AS latest FROM series WHERE role = 'measurement'"
        " AND EXISTS (SELECT 1 FROM attempts WHERE series = series.id)"
        " GROUP BY history_name, variant, path)"
    )
    return [attempt for (attempt,) in rows]


def _unused_blobs(database: Database, attempts: str = "true") -> str:
    """Return an SQL condition that holds for the blobs that no row refers to.

    The columns are read from the schema, so that one added later cannot be forgotten.
    """
    columns = database.rows(
        'SELECT name, "from" FROM sqlite_master, pragma_foreign_key_list(name)'
        " WHERE type = 'table' AND \"table\" = 'blobs'"
    )
    uses = (
        f"SELECT {column} FROM {table} WHERE {column} NOT NULL"
        + (f" AND {attempts}" if table == "attempts" else "")
        for table, column in columns
    )
    return f"id NOT IN ({' UNION ALL '.join(uses)})"


def _log_sizes(folder: Path, runs: list[int]) -> dict[Path, int]:
    """Return each run's log file and its size. The folder is never listed to find them."""
    logs = {}
    for path in (liveness.log_path(folder, run) for run in runs):
        with contextlib.suppress(OSError):
            found = path.lstat()
            if stat.S_ISREG(found.st_mode):
                logs[path] = found.st_size
    return logs


def _kept_writes(store: Path, runs: list[int]) -> dict[Path, int]:
    """Return each folder that holds what the attempts of these runs wrote, with its size."""
    names = {f"run-{run}" for run in runs}
    folders = (store / KEPT).glob("*")
    return {f: _size_of_folder(f) for f in folders if f.name.rpartition("-")[0] in names}


def _size_of_folder(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def _removable_bundles(
    database: Database, before: float, choice: tuple[str, str]
) -> dict[Path, int]:
    """Return each unpacked bundle that can be removed, with its size.

    A bundle stays while `replay`, `export` or a live run may need its files.
    """
    sql = (
        "SELECT 1 FROM series JOIN runs ON runs.id = run WHERE instr(path, ?) AND (status = ? OR"
        f" EXISTS (SELECT 1 FROM attempts WHERE series = series.id AND NOT ({_TO_REMOVE})))"
    )
    spent = {}
    for folder in (database.folder / UNPACKED).glob("*"):
        with contextlib.suppress(OSError):
            if re.fullmatch("[0-9a-f]{16}", folder.name) and folder.lstat().st_mtime < before:
                within = f"/{UNPACKED}/{folder.name}/"
                if not database.rows(sql, within, RunStatus.RUNNING, *choice):
                    spent[folder] = _size_of_folder(folder)
    return spent


def _size(database: Database) -> int:
    sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    return int(database.value(sql))
