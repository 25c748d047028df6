"""The functions that `import recrash` offers."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

from recrash.api.run import run_repros
from recrash.model.config import Options, Targets
from recrash.model.errors import BadInput
from recrash.model.results import RunResult
from recrash.model.stored import Request
from recrash.spec.units import parse_duration, parse_share

T = TypeVar("T")

StrPath = str | os.PathLike[str]


def run(
    *targets: StrPath,
    command: Sequence[StrPath] = (),
    attempts: int | None = None,
    jobs: int | None = None,
    timeout: float | str | None = None,
    budget: float | str | None = None,
    until_fail: bool = False,
    rule_out: float | str | None = None,
    warm: bool = False,
    real_files: bool = False,
    share: Sequence[StrPath] = (),
    results: StrPath | None = None,
    config: StrPath | None = None,
) -> RunResult:
    """Does what `recrash run` does, and prints nothing.

    Each target is a YAML file, a folder of them or a script; `command` is any other program and
    its arguments. Raises BadInput before anything runs, and CannotRun if the store cannot be
    used. After Ctrl-C it returns what was measured, with the status `interrupted`.
    """
    if isinstance(command, str):
        raise BadInput("`command` is one string", "Give a list of words, as to subprocess.run.")
    if rule_out is not None and attempts is not None:
        raise BadInput("`rule_out` chooses the number of attempts", "Leave out `attempts`.")
    options = Options(
        config=None if config is None else os.fspath(config),
        results=None if results is None else os.fspath(results),
        attempts=_checked("attempts", attempts, _count),
        jobs=_checked("jobs", jobs, _count),
        timeout=_checked("timeout", timeout, parse_duration),
        budget=_checked("budget", budget, parse_duration),
        warm=warm,
        real_files=real_files,
        share=tuple(map(os.fsdecode, [share] if isinstance(share, (str, os.PathLike)) else share)),
    )
    chosen = Targets(tuple(map(os.fsdecode, targets)), tuple(map(os.fsdecode, command)))
    rate = _checked("rule_out", rule_out, parse_share)
    finished = run_repros(Request(chosen, options, until_fail, rate, os.getcwd()))
    for warning in finished.warnings:
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
    return finished.result


def _checked(name: str, value: float | str | None, parse: Callable[[str], T]) -> T | None:
    if value is None:
        return None
    try:
        return parse(f"{value:.12f}" if isinstance(value, float) else str(value))
    except ValueError as error:
        raise BadInput(str(error), place=name) from None


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"{text} is not a count. Give a whole number, 1 or more.")
    return int(text)
