"""The result of an attempt that has passed."""

from collections.abc import Mapping
from dataclasses import replace

from recrash.model.attempt import Attempt, Outcome
from recrash.model.commands import store_command
from recrash.model.errors import CannotRun
from recrash.model.job import Job
from recrash.model.outputs import Result
from recrash.parse.numbers import digest, result_of_text
from recrash.supervise.observe.steps import Steps


def with_result(attempt: Attempt, job: Job, steps: Steps, inherited: Mapping[str, str]) -> Attempt:
    """Add the declared result to a passing attempt, or make it an error if none can be read."""
    rule, environment = steps.repro.result, job.prepared.environment
    if not rule or attempt.outcome is not Outcome.PASSED:
        return attempt
    try:
        parts = [_printed(steps, rule.output)] if rule.output else []
        if steps.result_file:
            reader = (environment.python, f"{steps.place.helper}/runners/read_arrays.py")
            env = {**inherited, **environment.variables, **steps.repro.env}
            parts.append(steps.result_file.read(reader, {**env, "RECRASH_CWD": steps.place.cwd}))
    except CannotRun as error:
        return replace(attempt, outcome=Outcome.ERROR, reason=str(error))
    result = Result(
        ", ".join(part.text for part in parts),
        digest("".join(part.digest for part in parts)),
        digest("".join(part.layout for part in parts)),
        b"".join(part.numbers or b"" for part in parts),
    )
    return replace(attempt, result=result)


def _printed(steps: Steps, pattern: str) -> Result:
    match = steps.lines.latest(pattern)
    if not match:
        problem = f"it passed, but printed no result: no line matches {pattern}"
        raise CannotRun(problem, f"`{store_command('show')}` has what it printed.")
    return result_of_text(" ".join(filter(None, match.groups())) or match[0])
