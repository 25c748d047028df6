"""Chooses the command to suggest after a run, a comparison or a watched job."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace

from recrash.model.attempt import PRINTED_NON_FINITE
from recrash.model.commands import (
    Invocation,
    as_argument,
    file_on_input,
    present,
    store_command,
    to_attempt,
    to_resume,
    words_of,
)
from recrash.model.compared import Answer, Compared
from recrash.model.config import Options, Targets
from recrash.model.repro import Repro, Verdict
from recrash.model.results import ReproResult
from recrash.model.stored import Change, RunStatus, StoredRun
from recrash.stats.intervals import attempts_to_rule_out

_RARE = 0.01


def next_step(
    run: StoredRun, repros: Sequence[Repro], results: Sequence[ReproResult]
) -> str | None:
    request = run.request
    like = Invocation(request.options, folder=request.folder, input=request.input)
    if run.status == RunStatus.INTERRUPTED and run.command == "run":
        return f"The run was interrupted. Next: {to_resume(like)}"
    if run.status == RunStatus.RUNNING:
        return "The run is still going."
    ran = [index for index, result in enumerate(results) if result.attempts]
    if not ran:
        return None
    index = max(ran, key=lambda index: _urgency(results[index]))
    result, target = results[index], _target(repros[index], repros, request.folder)

    def again(*words: str) -> str:
        return to_attempt(words, target, like)

    if good := result.good_commit:
        bisect = again("bisect", "--good", good[:12], "--bad", "HEAD")
        return f"{result.label} has changed for the worse since {good[:12]}. Next: {bisect}"
    if result.verdict == Verdict.FAILING and result.failures < result.attempts:
        show = store_command("show", result.signatures[0].id)
        return f"{result.label} fails once it has changed a server's state. Next: {show}"
    if result.tests:
        test = result.tests[0]
        how = "is flaky" if test.verdict == Verdict.FLAKY else "failed every time"
        return f"{test.id} {how}. Next: {again('explain', '--test', test.id)}"
    if result.change is Change.LARGER:
        return f"{result.label} takes more memory. Next: {again('explain')}"
    if result.change is Change.SLOWER:
        return f"{result.label} has slowed down. Next: {store_command('history', result.name)}"
    if not result.failures and any(note.startswith(PRINTED_NON_FINITE) for note in result.notes):
        return f"{result.label} passes, but its numbers are not finite. Next: {again('explain')}"
    if result.slow and not result.failures:
        limit = f"{math.sqrt(result.slow.seconds * result.slow.usual_seconds):.1f}s"
        return f"{result.label} is sometimes slow. Next: {again('explain', '--timeout', limit)}"
    if len(result.results) > 1:
        return f"Its results differ. Next: {again('explain')}"
    if pattern := result.varying_number:
        measure = again("run", "--result-pattern", pattern)
        return f"{result.label} passes, but prints numbers that differ. Next: {measure}"
    if result.verdict == Verdict.FLAKY:
        return f"{result.label} is flaky. Next: {again('explain')}"
    if result.signatures:
        signature = min(result.signatures, key=lambda signature: signature.expected)
        how = "was reproduced" if result.as_expected else "failed"
        return f"{result.label} {how}. Next: {store_command('show', signature.id)}"
    if result.rate.high > _RARE:
        return (
            f"A rarer failure of {result.label} is not ruled out. Next, with "
            f"{attempts_to_rule_out(_RARE)} attempts: {again('run', '--rule-out', f'{_RARE:.0%}')}"
        )
    return None


def after_comparing(
    result: Compared, repros: Sequence[Repro], targets: Targets, options: Options
) -> str:
    like = replace(present(), options=options)
    if result.answer is Answer.UNKNOWN:
        words = ("compare", "-n", str(result.attempts_to_settle))
        return to_attempt(words, words_of(targets), like)
    command = ("explain",) if result.b.failures else ("run", "--rule-out", f"{_RARE:.0%}")
    return to_attempt(command, _target(repros[1], repros), like)


def after_watching(attempt: int, options: Options) -> str:
    like = Invocation(options, input=file_on_input())
    return to_attempt(["explain"], [str(attempt)], like)


def _urgency(result: ReproResult) -> tuple[bool, ...]:
    flaky = result.verdict == Verdict.FLAKY
    return (
        bool(result.change),
        not result.as_expected,
        flaky,
        result.failures > 0,
        bool(result.varying_number),
    )


def _target(repro: Repro, repros: Sequence[Repro], folder: str | None = None) -> list[str]:
    """Return the words that name a repro, for a command that is given in `folder`."""
    if not repro.path:
        return ["--", *repro.steps[0].command]
    relative = os.path.relpath(repro.path, folder)
    path = repro.path if relative.startswith("..") else as_argument(relative)
    if repro.path.lower().endswith(".py") and repro.steps[0].args:
        return [path, "--", *repro.steps[0].args]
    alone = sum(other.path == repro.path for other in repros) == 1 and not repro.variant
    return [path] if alone else [path, "--name", repro.label]
