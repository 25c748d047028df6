"""`recrash attach`: the stacks of a running process."""

from recrash.api.open_store import open_store
from recrash.api.settings import redactor_for, settings
from recrash.jobs.live.attach import observe
from recrash.jobs.live.observed import ObservationRecorder
from recrash.model.config import Options
from recrash.model.details import Attached
from recrash.model.errors import CannotRun
from recrash.signature import Signer


def attach(pid: int, options: Options) -> Attached:
    config = settings(options)
    seen, state, summary, ranks = observe(pid, options)
    recorder = ObservationRecorder(seen, redactor_for(config), Signer(config.signatures))
    shown = recorder.unstored()
    stored, notes = None, shown.crash.notes if shown.crash else ()
    try:
        with open_store(config, write=True) as database:
            stored, _ = recorder.store(database)
    except CannotRun as error:
        notes += (str(error),)
    return Attached(
        pid, state, summary, shown.signature, shown.threads, shown.variables, stored, notes, ranks
    )
