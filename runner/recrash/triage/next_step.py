"""The one thing most worth doing after a run, a comparison or a watched job."""

import os
import shlex
from collections.abc import Sequence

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
    options = run.request.options
    store = _store_flags(options)
    if run.status == RunStatus.INTERRUPTED and run.command == "run":
        return f"The run was interrupted. Next: {_command('run', '--resume', *store)}"
    if run.status == RunStatus.RUNNING:
        return "The run is still going."
    ran = [index for index, result in enumerate(results) if result.attempts]
    if not ran:
        return None
    index = max(ran, key=lambda index: _urgency(results[index]))
    result, target = results[index], [*_failure_flags(options), *_target(repros[index], repros)]
    if good := result.good_commit:
        bisect = _command("bisect", "--good", good[:12], "--bad", "HEAD", *store, *target)
        return f"{result.label} has changed for the worse since {good[:12]}. Next: {bisect}"
    if result.tests:
        test = result.tests[0]
        how = "is flaky" if test.verdict == Verdict.FLAKY else "failed every time"
        return f"{test.id} {how}. Next: {_command('explain', '--test', test.id, *store, *target)}"
    if result.change is Change.LARGER:
        return f"{result.label} takes more memory. Next: {_command('explain', *store, *target)}"
    if len(result.results) > 1:
        return f"Its results differ. Next: {_command('explain', *store, *target)}"
    if pattern := result.varying_number:
        again = _command("run", "--result", pattern, *store, *target)
        return f"{result.label} passes, but prints numbers that differ. Next: {again}"
    if result.verdict == Verdict.FLAKY:
        return f"{result.label} is flaky. Next: {_command('explain', *store, *target)}"
    if result.signatures:
        signature = min(result.signatures, key=lambda signature: signature.expected)
        how = "was reproduced" if result.as_expected else "failed"
        return f"{result.label} {how}. Next: {_command('show', *store, signature.id)}"
    if result.rate.high > _RARE:
        return (
            f"A rarer failure of {result.label} is not ruled out. Next, with "
            f"{attempts_to_rule_out(_RARE)} attempts: "
            + _command("run", "--rule-out", f"{_RARE:.0%}", *store, *target)
        )
    return None


def after_comparing(
    result: Compared, repros: Sequence[Repro], targets: Targets, options: Options
) -> str:
    flags = [*_failure_flags(options), *_store_flags(options)]
    if result.answer is Answer.UNKNOWN:
        names = [word for name in targets.names for word in ("--name", name)]
        both = [*targets.paths, *names, *["--"] * bool(targets.command), *targets.command]
        return _command("compare", "-n", str(result.attempts_to_settle), *flags, *both)
    second = [*flags, *_target(repros[1], repros)]
    if result.b.failures:
        return _command("explain", *second)
    return _command("run", "--rule-out", f"{_RARE:.0%}", *second)


def after_watching(attempt: int, options: Options) -> str:
    commands = (
        _command(name, *_store_flags(options), str(attempt)) for name in ("show", "explain")
    )
    return ", or ".join(commands)


def _store_flags(options: Options) -> list[str]:
    flags = [("--results", options.results), ("--config", options.config)]
    return [word for flag, value in flags if value for word in (flag, value)]


def _failure_flags(options: Options) -> list[str]:
    """Without them, the next command would not see the same failures."""
    flags = [
        ("--timeout", options.timeout and f"{options.timeout:g}"),
        ("--memory", options.memory),
        *(("--fail-if-output", text) for text in options.fail_if_output),
        *(("--fail-if-matches", pattern) for pattern in options.fail_if_matches),
        ("--result", options.result),
        ("--result-file", options.result_file),
        ("--tolerance", options.tolerance),
        *(("--share", path) for path in options.share),
    ]
    return [word for flag, value in flags if value for word in (flag, str(value))]


def _urgency(result: ReproResult) -> tuple[bool, ...]:
    flaky = result.verdict == Verdict.FLAKY
    return (
        bool(result.change),
        not result.as_expected,
        flaky,
        result.failures > 0,
        bool(result.varying_number),
    )


def _command(*words: str) -> str:
    return shlex.join(["recrash", *words])


def _target(repro: Repro, repros: Sequence[Repro]) -> list[str]:
    if not repro.path:
        return ["--", *repro.steps[0].command]
    relative = os.path.relpath(repro.path)
    path = repro.path if relative.startswith(("..", "-")) else relative
    if repro.path.lower().endswith(".py") and repro.steps[0].args:
        return [path, "--", *repro.steps[0].args]
    alone = sum(other.path == repro.path for other in repros) == 1 and not repro.variant
    return [path] if alone else [path, "--name", repro.label]
