"""Tries a schedule's repros in the bare environment that the nightly job will have."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace

from recrash.model.config import Options, Targets
from recrash.model.repro import Verdict
from recrash.model.results import ReproResult, RunResult
from recrash.model.schedule import Schedule
from recrash.model.stored import Request
from recrash.store import Reader

_BUDGET = 60.0  # seconds, for each of the runs
_TO_BE_SURE = 5  # attempts, so that a flake is not taken for the environment's doing
_FROM_CRON = ("HOME", "LOGNAME", "USER", "SHELL")

# Each repro's result, and the variables that its code names.
Results = dict[str, tuple[ReproResult, list[str]]]


def rehearse(schedule: Schedule, targets: Targets, options: Options, module: str) -> Iterator[str]:
    """Yield warnings about what works in this shell, but will not at night.

    Run as a program, `module` must answer a pickled Request with pickled Results or an error.
    """
    kept = {
        name: os.environ[name] for name in (*_FROM_CRON, *schedule.secrets) if name in os.environ
    }
    bare = {**kept, **schedule.variables}
    first = _run(module, targets, options, 1, bare)
    if isinstance(first, str):
        yield f"a rehearsal without this shell's variables could not start: {first}"
        return
    for label, (result, _) in first.items():
        if not (result.failures or result.verdict in (Verdict.ERROR, Verdict.SKIPPED)):
            continue
        only = replace(targets, names=(label,))
        at_night, here = (
            _run(module, only, options, _TO_BE_SURE, env) for env in (bare, dict(os.environ))
        )
        if isinstance(at_night, str) or isinstance(here, str):
            continue
        (result, read), usual = at_night[label], here[label][0]
        if problem := _only_at_night(result, usual):
            missing = ", ".join(
                f"${name}" for name in read if name in os.environ and name not in bare
            )
            lacks = f"It reads {missing}, which the job will lack. " if missing else ""
            yield (
                f"in a rehearsal without this shell's variables, {label} {problem}. {lacks}"
                "Set what it needs under `env` in the config."
            )


def _only_at_night(at_night: ReproResult, here: ReproResult) -> str | None:
    if not here.attempts:
        return None
    if not at_night.attempts:
        return f"did not run: {at_night.reason}"
    usual = {signature.id for signature in here.signatures}
    if at_night.verdict == Verdict.FAILING and usual.isdisjoint(s.id for s in at_night.signatures):
        return f"failed every time, as it did not with them: {at_night.signatures[0].title}"
    return None


def _run(
    module: str, targets: Targets, options: Options, attempts: int, env: Mapping[str, str]
) -> Results | str:
    """Measure in a process with just these variables. A string says why that could not be done."""
    with tempfile.TemporaryDirectory(prefix="recrash-rehearsal-") as folder:
        options = replace(options, results=f"{folder}/store", attempts=attempts, budget=_BUDGET)
        done = subprocess.run(
            [sys.executable, "-P", "-m", module],
            input=pickle.dumps(Request(targets, options, folder=os.getcwd())),
            capture_output=True,
            env=env,
        )
    results: Results | str = pickle.loads(done.stdout) if done.stdout else "recrash itself failed"
    return results


def results_of(run: RunResult, reader: Reader) -> Results:
    """Return what a rehearsal's process reports about the run that it has made."""
    read = {
        (series.name, series.variant): list(reader.context(series.id).provenance.variables_read)
        for series in reader.measurements()
    }
    return {repro.label: (repro, read[repro.name, repro.variant]) for repro in run.repros}
