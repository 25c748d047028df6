"""Opens a store, and brings its ids up to today's signature rules."""

import contextlib

from recrash.model.config import Config
from recrash.model.errors import CannotRun
from recrash.signature import RULES_VERSION, Signer
from recrash.store import Database
from recrash.store.reclassify import Reclassifier, has_earlier_ids


def open_store(config: Config, *, write: bool = False) -> Database:
    with contextlib.ExitStack() as on_error:
        database = on_error.enter_context(Database(config.results, write=write))
        if has_earlier_ids(database, RULES_VERSION):
            # A store is still read if it is read-only, or if an earlier release is writing to it.
            with contextlib.nullcontext() if write else contextlib.suppress(CannotRun):
                Reclassifier(database, Signer(config.signatures).sign, RULES_VERSION).apply()
        on_error.pop_all()
    return database
