"""`recrash init`: writes a new repro folder."""

from collections.abc import Callable
from functools import partial

from recrash.api.settings import settings
from recrash.jobs.init.new_repro import repro_from_report, starter_repro
from recrash.model.config import Options
from recrash.model.logs import NewRepro
from recrash.signature import Signer


def init(
    report: str | None, folder: str | None, options: Options, trying: Callable[[str], None] | None
) -> NewRepro:
    """Write a repro folder from a report, or a starter if there is none.

    With `trying`, each reading of the report is run, and `trying` gets a line as each begins.
    """
    signer = Signer(settings(options).signatures)
    if not report:
        return starter_repro(folder)
    if not trying:
        return repro_from_report(report, folder, signer)
    from recrash.api.run import trial_run
    from recrash.jobs.init.try_readings import try_readings

    trials = partial(try_readings, options=options, say=trying, measure=trial_run)
    return repro_from_report(report, folder, signer, trials)
