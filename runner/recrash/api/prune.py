"""`recrash prune`, and the same for the store alone after a run."""

import time
from dataclasses import dataclass

from recrash import envs
from recrash.api.settings import settings
from recrash.model.config import Config, Options
from recrash.model.errors import RecrashError
from recrash.store import Database, retention

_DEFAULT_AGE = 30 * 86400.0


@dataclass(frozen=True, slots=True)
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
    removed = _prune_store(results, age, dry_run) if expected else retention.Removed()
    return Pruning(dry_run, age, results, removed, envs.prune(age, dry_run))


def apply_retention(config: Config) -> tuple[str, ...]:
    """Returns warnings. The cache is left alone, because other projects share it."""
    try:
        if config.keep_evidence:
            _prune_store(config.results, config.keep_evidence, dry_run=False)
    except RecrashError as error:
        return (f"old evidence was not pruned: {error}",)
    except KeyboardInterrupt:
        return ("old evidence was not all pruned: interrupted",)
    return ()


def _prune_store(results: str, age: float, dry_run: bool) -> retention.Removed:
    with Database(results) as database:
        return retention.prune(database, time.time() - age, dry_run)
