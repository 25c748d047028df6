"""`recrash prune`: removes old evidence and unused environments."""

from recrash.api.settings import settings
from recrash.jobs.nightly.prune import Pruning, prune
from recrash.model.config import Options


def prune_old(options: Options, older_than: float | None, dry_run: bool) -> Pruning:
    # A folder that was named must hold a store. With none named, there is still the cache.
    return prune(settings(options), older_than, dry_run, expects_store=bool(options.results))
