"""The steps of every minimization, whether of a script, a project or an input."""

from recrash.jobs.minimize.case import Bench, Case
from recrash.jobs.minimize.data import Data
from recrash.jobs.minimize.project import Project
from recrash.jobs.minimize.script import Script
from recrash.model.bisection import CutShort
from recrash.model.minimization import Minimization
from recrash.model.repro import Repro
from recrash.workspace.output import Outputs


def case_for(repro: Repro, output: str, data: str | None) -> Case:
    """Choose what to shrink from `-o` and `--data`. Raises BadInput."""
    if data:
        return Data(repro, output, data)
    return Script(repro, output) if output.endswith(".py") else Project(repro, output)


def minimize(case: Case, bench: Bench, outputs: Outputs) -> Minimization:
    """Shrink the case and write it, unless its failure was never seen."""
    case.prepare(bench)
    try:
        cut_short = case.shrink()
    except KeyboardInterrupt:
        cut_short = CutShort.INTERRUPTED
    small = case.shrunk()
    contents = small.contents if small.before.failures else {}
    outputs.write(contents)
    result = Minimization(
        small.path if contents else None,
        *small.sizes,
        attempts=bench.campaign.attempts,
        repro=small.repro if contents else None,
        confirmed=small.confirmed,
        before=small.before,
        after=small.after,
        removed=small.removed,
        cut_short=cut_short,
        notes=(*small.notes, *bench.campaign.notes),
        unit=small.unit,
        data=small.data,
    )
    if contents:
        case.finish(result)
    return result
