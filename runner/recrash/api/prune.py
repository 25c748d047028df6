"""`recrash prune`, and the same for the store alone after a run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from recrash import envs
from recrash.api.settings import settings
from recrash.model.config import Config, Options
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


def prune(options: Options, older_than: float | None = None, dry_run: bool = False) -> Pruning:
    config = settings(options)
    age = (config.keep_evidence or _DEFAULT_AGE) if older_than is None else older_than
    results = config.results
    # A folder that was named must hold a store. With none named, there is still the cache.
    expected = options.results or Database.exists(results)
    if not expected:
        return Pruning(dry_run, age, results, retention.Removed(), envs.prune(age, dry_run))
    with _opened(results) as database:
        removed = retention.prune(database, time.time() - age, dry_run)
    return Pruning(dry_run, age, results, removed, envs.prune(age, dry_run))


def apply_retention(config: Config) -> tuple[str, ...]:
    """Returns warnings. The cache is left alone, because other projects share it."""
    try:
        if age := config.keep_evidence:
            with _opened(config.results) as database:
                retention.prune(database, time.time() - age, age=age)
    except RecrashError as error:
        return (f"old evidence was not pruned: {error}",)
    except KeyboardInterrupt:
        return ("old evidence was not all pruned: interrupted",)
    return ()


@contextmanager
def _opened(results: str) -> Iterator[Database]:
    """With the room that the store keeps for this."""
    use_reserve(Path(results))
    try:
        with Database(results) as database:
            yield database
    finally:
        if Database.exists(results):
            keep_reserve(Path(results))
