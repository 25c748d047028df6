"""`recrash replay`: runs a stored attempt again. Nothing is added to the store."""

from collections.abc import Callable

from recrash.api.open_store import open_store
from recrash.api.settings import redactor_for, settings
from recrash.executors import check_platform
from recrash.model.config import Options
from recrash.store import Reader


def replay(number: int, options: Options, debugger: str | None, say: Callable[[str], None]) -> int:
    check_platform()
    from recrash.jobs.replay import recorded, run_again

    config = settings(options)
    with open_store(config) as database:
        stored = recorded(Reader(database), number)
    return run_again(stored, options, debugger, redactor_for(config), say)
