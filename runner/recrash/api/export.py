"""`recrash export`: writes a bug report and a bundle for a stored failure."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from recrash.api.open_store import open_store
from recrash.api.session import Session
from recrash.api.settings import redactor_for, settings
from recrash.campaign import Campaign, Progress
from recrash.executors import check_platform
from recrash.jobs.export.exporter import export, findings_on
from recrash.model.config import Options, Targets
from recrash.model.errors import OutOfTime
from recrash.model.export import Exported
from recrash.model.repro import Repro
from recrash.model.stored import Request
from recrash.signature import Signer
from recrash.store import Reader


def export_failure(
    subject: str | None, output: str | None, options: Options, progress: Progress | None = None
) -> Exported:
    check_platform()
    config = settings(options)
    with open_store(config) as database:
        found = findings_on(Reader(database), Signer(config.signatures), subject, options.test)
    deadline = time.monotonic() + config.budget if config.budget else None
    begin = partial(_begin_trial, progress, deadline)
    return export(found, output, options, config.results, redactor_for(config), begin)


@contextmanager
def _begin_trial(
    progress: Progress | None, deadline: float | None, options: Options, targets: Targets | None
) -> Iterator[tuple[Campaign, list[Repro]]]:
    """Begin one of the export's trial runs, which share one budget if the user gave one."""
    if deadline is not None:
        if (left := deadline - time.monotonic()) <= 0:
            raise OutOfTime
        options = replace(options, budget=left)
    with Session(options, progress, reads_input=False) as session:
        repros = session.load(targets) if targets else []
        yield session.begin("export", Request()), repros
