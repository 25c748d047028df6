"""The functions that `import recrash` offers. Each does what its command does, and prints nothing.

A target is a YAML file, a folder of them or a script. `command` is any other program with its
arguments, or else the arguments of the script. They raise BadInput before anything runs, and
CannotRun if nothing can. After Ctrl-C they return what has been found.
"""

import os
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Unpack

from recrash.api.bisect import Span, bisect_repro
from recrash.api.classify import classify_logs
from recrash.api.compare import compare as compare_repros
from recrash.api.explain import Wishes
from recrash.api.explain import explain as explain_repro
from recrash.api.history import read_history
from recrash.api.keywords import Keywords, StrPath, checked, count, options_of, path_of, targets_of
from recrash.api.minimize import minimize_repro
from recrash.api.run import run_repros
from recrash.api.settings import settings
from recrash.model.bisection import Bisection
from recrash.model.compared import Compared
from recrash.model.display import RENDERERS
from recrash.model.errors import BadInput
from recrash.model.explanation import Explanation
from recrash.model.history import History
from recrash.model.logs import Classification
from recrash.model.minimization import Minimization
from recrash.model.results import RunResult
from recrash.model.stored import Request
from recrash.report.bisect import render_bisection
from recrash.report.compare import render_compared
from recrash.report.explain import render_explanation
from recrash.report.history import render_history
from recrash.report.logs import render_logs
from recrash.report.minimize import render_minimization
from recrash.report.table import render_table
from recrash.spec.units import parse_share

RENDERERS.update(
    {
        RunResult: render_table,
        History: render_history,
        Classification: partial(render_logs, format="table"),
        Explanation: partial(render_explanation, format="table"),
        Compared: partial(render_compared, format="table"),
        Bisection: partial(render_bisection, format="table"),
        Minimization: partial(render_minimization, format="table"),
    }
)


def run(
    *targets: StrPath,
    command: Sequence[StrPath] = (),
    attempts: int | None = None,
    until_fail: bool = False,
    rule_out: float | str | None = None,
    **keywords: Unpack[Keywords],
) -> RunResult:
    """Measure how often repros fail."""
    options, chosen = options_of(keywords, attempts), targets_of(targets, command)
    if rule_out is not None and options.attempts is not None:
        raise BadInput("`rule_out` chooses the number of attempts", "Leave out `attempts`.")
    rate = checked("rule_out", rule_out, parse_share)
    finished = run_repros(Request(chosen, options, until_fail, rate, os.getcwd()))
    for warning in finished.warnings:
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    return finished.result


def classify(
    *logs: StrPath,
    text: str | None = None,
    executable: StrPath | None = None,
    results: StrPath | None = None,
    config: StrPath | None = None,
) -> Classification:
    """Name the failure in each log or core file, and in `text`."""
    if not logs and text is None:
        raise BadInput("nothing to classify", "Name a file, or give text=.")
    chosen = settings(options_of({"results": results, "config": config}))
    return classify_logs(list(map(os.fsdecode, logs)), chosen, path_of(executable), text)


def explain(
    *target: StrPath,
    command: Sequence[StrPath] = (),
    attempts: int | None = None,
    like: StrPath | None = None,
    output: StrPath | None = None,
    factors: str | Sequence[str] = (),
    changed: str | None = None,
    patch: StrPath | bool = True,
    check_fix: str | None = None,
    **keywords: Unpack[Keywords],
) -> Explanation:
    """Find what a failure depends on. The recipe is written to `output`.

    `patch` is a file to write a proven patch to, or False to look for none.
    """
    chosen = targets_of(target, command)
    names = [factors] if isinstance(factors, str) else factors
    diff = patch if isinstance(patch, bool) else os.fspath(patch)
    wishes = Wishes(path_of(like), path_of(output), tuple(names), changed, diff, check_fix)
    return explain_repro(chosen, options_of(keywords, attempts), wishes).explanation


def compare(
    *targets: StrPath,
    command: Sequence[StrPath] = (),
    attempts: int | None = None,
    **keywords: Unpack[Keywords],
) -> Compared:
    """Say whether the second of two repros fails less often than the first."""
    return compare_repros(targets_of(targets, command), options_of(keywords, attempts))


def bisect(
    *target: StrPath,
    good: str | None = None,
    bad: str,
    command: Sequence[StrPath] = (),
    package: str | None = None,
    build: str | None = None,
    max_attempts: int | None = None,
    **keywords: Unpack[Keywords],
) -> Bisection:
    """Find the commit, or the release of `package`, at which a failure came or went."""
    chosen, options = targets_of(target, command), options_of(keywords)
    most = checked("max_attempts", max_attempts, count)
    found, _ = bisect_repro(chosen, options, Span(good, bad, package, build), most)
    return found


def minimize(
    *target: StrPath,
    output: StrPath,
    command: Sequence[StrPath] = (),
    data: StrPath | None = None,
    max_attempts: int | None = None,
    **keywords: Unpack[Keywords],
) -> Minimization:
    """Shrink a script, a project's modules, or the input `data`, and write it to `output`."""
    chosen, options = targets_of(target, command), options_of(keywords)
    most = checked("max_attempts", max_attempts, count)
    return minimize_repro(chosen, options, os.fsdecode(output), path_of(data), most)


def history(
    subject: str | None = None,
    *,
    last: int = 20,
    results: StrPath | None = None,
    config: StrPath | None = None,
) -> History:
    """Return the rates over time of every repro, or of one repro, test or signature."""
    options = options_of({"results": results, "config": config})
    return read_history(subject, checked("last", last, count) or 1, options)
