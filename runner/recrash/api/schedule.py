"""`recrash schedule`: plans the nightly job. Run as a program, it makes one rehearsal run."""

import pickle
import sys
from collections.abc import Iterator

from recrash.api.open_store import open_store
from recrash.api.run import trial_run
from recrash.api.settings import redactor_for, settings
from recrash.jobs.nightly import rehearsal, schedule
from recrash.model.config import Options, Targets
from recrash.model.errors import RecrashError
from recrash.model.schedule import Schedule
from recrash.model.stored import Request
from recrash.spec.targets import load_config
from recrash.store import Reader


def plan(targets: Targets, options: Options, at: tuple[int, int], hosted: bool) -> Schedule:
    config = load_config(options.config)
    return schedule.plan(targets, options, config, redactor_for(config), at, hosted)


def rehearse(planned: Schedule, targets: Targets, options: Options) -> Iterator[str]:
    return rehearsal.rehearse(planned, targets, options, __name__)


def _answer(request: Request) -> rehearsal.Results | str:
    try:
        result = trial_run(request)
    except RecrashError as error:
        return str(error)
    with open_store(settings(request.options)) as database:
        return rehearsal.results_of(result, Reader(database))


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(_answer(pickle.load(sys.stdin.buffer))))
