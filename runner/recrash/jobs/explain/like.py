"""Starts an investigation from a CI job: its test, order, seeds and date, and how it differs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from recrash.envs.interpreters import package_key
from recrash.factors import CLOCK, HASH_SEED
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.orders import SeenSuite
from recrash.jobs.explain.engine.treatment import Settings, Treatment
from recrash.model.attempt import Attempt, Outcome, TestOutcome, TestResult
from recrash.model.ci_job import CiJob, FailedTest
from recrash.model.job import Environment
from recrash.model.order import file_of, ids_by_name
from recrash.model.repro import FactorSetting
from recrash.model.runners import TestRunner
from recrash.model.text import counted, one_line
from recrash.system import system

_MOST_LISTED = 5
_SYSTEMS = {"darwin": "macos", "win32": "windows"}  # by `sys.platform`


def failed_here(job: CiJob, tests: Sequence[str]) -> dict[str, FailedTest]:
    """Return the job's failed tests that are among `tests`, by their ids here."""
    named = ids_by_name(tests)
    return {ids[0]: each for each in job.failed if len(ids := named(each.name)) == 1}


def add_order(seen: SeenSuite, test: str, failed: FailedTest) -> int:
    """Record the job's order as one that failed the test, so that the search tries it.

    Returns how many of the tests that ran before it in the job exist here.
    """
    tests, named = seen.listing.tests, ids_by_name(seen.listing.tests)
    earlier: list[str] = []
    for name in failed.before:
        is_file = name.endswith(".py") and "::" not in name
        earlier += [t for t in tests if file_of(t) == name] if is_file else named(name)[:1]
    earlier = list(dict.fromkeys(earlier))
    earlier = earlier[: earlier.index(test)] if test in earlier else earlier
    if earlier:
        passed = (TestResult(each, TestOutcome.PASSED) for each in earlier)
        results = (*passed, TestResult(test, TestOutcome.FAILED))
        seen.add(Attempt(Outcome.FAILED, tests=results), is_usual=False)
    return len(earlier)


def run_with_seed_options(
    experiment: Experiment, seen: SeenSuite, job: CiJob, test: str
) -> Iterator[str]:
    """Run the suite once with the seeds that the job's runner printed, and yield notes on it."""
    step = experiment.repro.steps[-1]
    known = {f"--{name.replace('_', '-')}" for name in seen.listing.options}
    known |= {"--shuffle"} if step.runner is TestRunner.DJANGO else set()
    options = [each for each in job.seed_options if each.partition("=")[0] in known]
    options = [] if step.wrapped else options
    for option in (each for each in job.seed_options if each not in options):
        yield f"The job had {option}, which cannot be given to this command."
    if options:
        seeded = Treatment(last_step=replace(step, args=(*step.args, *options)))
        attempt = experiment.run([seeded], fresh=True)[0].attempt
        seen.add(attempt, is_usual=False)
        for result in [each for each in attempt.tests if each.id == test][:1]:
            yield f"With the job's {' '.join(options)}, the test {result.outcome} here."


def settings_of(job: CiJob) -> list[Settings]:
    """Return the job's hash seed and time as settings, each alone and together."""
    settings: dict[str, FactorSetting] = {}
    if job.hash_seed is not None:
        settings[HASH_SEED.name] = job.hash_seed
    if job.time:
        settings[CLOCK.name] = job.time.replace(tzinfo=None).isoformat(timespec="seconds")
        settings |= {"timezone": "UTC"} if job.time.utcoffset() == timedelta(0) else {}
    return [*({name: each} for name, each in settings.items()), settings]


def described(job: CiJob, environment: Environment, workers: int) -> Iterator[str]:
    """Yield notes on what the job showed, and on how this machine differs from the job's.

    `workers` is the number of workers that ran the tests here.
    """
    shown = [f"the hash seed {job.hash_seed}"] if job.hash_seed is not None else []
    shown += [f"the time {job.time.isoformat(timespec='seconds')}"] if job.time else []
    if shown:
        yield f"{job.path} shows {' and '.join(shown)}."
    if job.problem:
        yield f"{job.path}: {job.problem}."
    pairs = list(_compared_facts(job, environment, workers))
    if differing := [f"{what} {there} there, {here} here" for what, there, here in pairs if here]:
        more = f"; and {len(differing) - _MOST_LISTED} more" * (len(differing) > _MOST_LISTED)
        yield f"This machine differs from the job's: {'; '.join(differing[:_MOST_LISTED])}{more}."
    elif pairs:
        yield f"This machine is like the job's in: {', '.join(what for what, _, _ in pairs)}."
    elif job.failed:
        yield f"{job.path} does not show which Python or system the job had."


def other_failures(job: CiJob, followed: FailedTest) -> Iterator[str]:
    if others := [one_line(each.name, 200) for each in job.failed if each is not followed]:
        listed = ", ".join(others[:_MOST_LISTED])
        yield f"{counted(len(others), 'other test')} failed in the job (give --test): {listed}."


def _compared_facts(
    job: CiJob, environment: Environment, workers: int
) -> Iterator[tuple[str, str, str | None]]:
    """Yield each fact that the job shows: its name, its value there, and here if that differs."""
    if job.python and environment.version:
        is_same = f"{environment.version}.".startswith(f"{job.python}.")
        yield "Python", job.python, None if is_same else environment.version
    if job.system:
        there = _SYSTEMS.get(job.system, job.system)
        yield "system", there, None if there == system() else system()
    if job.workers and workers:
        yield "workers", str(job.workers), None if job.workers == workers else str(workers)
    for name, version in job.packages.items() if environment.packages else ():
        keys = (package_key(each) for each in (f"pytest-{name}", name))
        here = next(filter(None, map(environment.packages.get, keys)), "none")
        yield name, version, None if here == version else here
