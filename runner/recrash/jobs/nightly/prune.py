"""Removes old evidence and builds, for `recrash prune` and after a run with `keep_evidence`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from recrash import envs
from recrash.model.config import Config
from recrash.model.errors import RecrashError
from recrash.store import Database, retention
from recrash.store.folder import keep_reserve, use_reserve

_DEFAULT_AGE = 30 * 86400.0


@dataclass(frozen=True)
class Pruning:
    dry_run: bool
    older_than: float
    results: str
    store: retention.Removed
    cache: tuple[envs.Pruned, ...]


def prune(config: Config, older_than: float | None, dry_run: bool, expects_store: bool) -> Pruning:
    """Remove old evidence from the store, and unused builds from the cache."""
    age = (config.keep_evidence or _DEFAULT_AGE) if older_than is None else older_than
    results = config.results
    if not (expects_store or Database.exists(results)):
        return Pruning(dry_run, age, results, retention.Removed(), envs.prune(age, dry_run))
    with _opened(results) as database:
        removed = retention.prune(database, time.time() - age, dry_run)
    return Pruning(dry_run, age, results, removed, envs.prune(age, dry_run))


def apply_retention(results: str, age: float) -> tuple[str, ...]:
    """Prune the store and return warnings. The cache stays, because other projects share it."""
    try:
        with _opened(results) as database:
            retention.prune(database, time.time() - age, age=age)
    except RecrashError as error:
        return (f"old evidence was not pruned: {error}",)
    except KeyboardInterrupt:
        return ("old evidence was not all pruned: interrupted",)
    return ()


@contextmanager
def _opened(results: str) -> Iterator[Database]:
    """Open the store, with the disk space that it keeps in reserve for pruning."""
    use_reserve(Path(results))
    try:
        with Database(results) as database:
            yield database
    finally:
        if Database.exists(results):
            keep_reserve(Path(results))
