"""Works out each test's result, and the attempt's outcome where one test decides it."""

from collections.abc import Iterator
from dataclasses import replace

from recrash.model.attempt import Attempt, Outcome, TestOutcome, TestResult
from recrash.model.crash import Crash, Kind
from recrash.model.text import one_line
from recrash.supervise.judge.verdict import Stop, finding_for_death, finding_for_ending, placed
from recrash.supervise.observe.steps import Steps

_WORKER_ENDED = Crash(Kind.EXIT, message="the worker process ended during the test")


def results_of_tests(steps: Steps, stop: Stop | None) -> tuple[TestResult, ...]:
    ended = (replace(t, crash=placed(t.crash, steps)) if t.crash else t for t in steps.tests())
    return (*ended, *_never_ended(steps, stop))


def _never_ended(steps: Steps, stop: Stop | None) -> Iterator[TestResult]:
    """Yield a failure for each test whose process died or hung while running it."""
    running = steps.journal().running
    deaths = {seen.death.pid: seen for seen in steps.deaths if seen.death.signal}
    threads = stop.stacks.threads if stop and stop.stacks else ()
    stuck = {thread.pid for thread in threads if thread.crashed} & running.keys()
    alive = running.keys() - deaths.keys()
    for pid, test in running.items():
        if pid != steps.pid and pid in deaths:
            yield replace(test, crash=placed(finding_for_death(steps, deaths[pid]).crash, steps))
        elif pid == steps.pid or pid in stuck or (stop and len(alive) == 1):
            yield replace(test, crash=finding_for_ending(steps, stop).crash)
        elif not stop:
            yield replace(test, crash=_WORKER_ENDED)


def decided_by(test: str, attempt: Attempt, missing: tuple[str, ...], times: int) -> Attempt:
    """Return the attempt with the outcome that `test` had in the last of its `times` runs."""
    results = [result for result in attempt.tests if result.id == test]
    last = results[-1] if results and len(results) >= times else None
    # A test has failed if its own file cannot be collected.
    holders = (t for t in attempt.tests if t.phase == "collection" and test.startswith(f"{t.id}::"))
    last = last or next(holders, None)
    if last and last.outcome is TestOutcome.FAILED:
        threads = attempt.threads if last.stuck_for is not None else ()
        return replace(
            attempt, outcome=Outcome.FAILED, crash=last.crash, reason=None, threads=threads
        )
    bare = replace(attempt, crash=None, threads=(), captured_by=None)
    if last and last.outcome is TestOutcome.PASSED:
        return replace(bare, outcome=Outcome.PASSED, reason=None)
    if last:
        return replace(bare, outcome=Outcome.SKIPPED, reason=f"{one_line(test)} was skipped")
    blocker = next((t for t in attempt.tests if t.stuck_for is not None), None)
    blocker = blocker or next((t for t in attempt.tests if t.phase == "collection"), None)
    why = f", as {one_line(blocker.id)} failed first" if blocker else ""
    if not blocker and (test in missing or attempt.tests):
        why = ". Give its node id as `pytest --collect-only -q` prints it"
    return replace(bare, outcome=Outcome.ERROR, reason=f"{one_line(test)} did not run{why}")
