"""A test runner's plain command that runs tests in a given order."""

import os
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace

from recrash.factors import surroundings_for
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.runner import Runner
from recrash.jobs.explain.engine.treatment import Order, Treatment
from recrash.model.attempt import Outcome, Suite
from recrash.model.job import Surroundings
from recrash.model.order import IMPORT_ENTRY, dotted_name, file_of, function_name
from recrash.model.repro import Repro, Step
from recrash.model.runners import TestRunner

# By the name of an option that shows that the plugin is there.
_KEEP_THE_ORDER = {
    "numprocesses": ("-n0",),
    "randomly_seed": ("--randomly-dont-reorganize",),
    "random_order_bucket": ("--random-order-bucket=none",),
}
_TRIES = 4
_ONLY_CHECK = ("hash_seed", "locale", "timezone")  # hooks whose factors act through variables


@dataclass(frozen=True)
class PlainRun:
    """What came of running an order with the runner's own options."""

    command: str | None = None  # for a shell; it was seen to fail the test
    only_passes: bool = False


def run_plainly(case: Case, order: Order) -> PlainRun:
    """Try the first plain command that runs just these tests in this order, if there is one."""
    assert case.suite
    runner, suite = case.experiment.runner, case.suite.listing
    step = runner.repro.steps[-1]
    wanted = [entry for entry in order if not entry.startswith(IMPORT_ENTRY)]
    commands = _pytest_commands if step.runs_pytest else _unittest_commands
    for words in () if step.wrapped else commands(step, suite, order):
        varied = (
            replace(step, command=words, args=()) if step.command else replace(step, args=words)
        )
        treatment = Treatment(test=case.base.test, last_step=varied)
        for _ in range(_TRIES):
            attempt = case.experiment.run([treatment], fresh=True)[0].attempt
            if [result.id for result in attempt.tests] != wanted:
                break
            if attempt.outcome is not Outcome.PASSED:
                can_be_pasted = attempt.crash and _needs_only_a_shell(runner)
                return PlainRun(_for_a_shell(runner, step, words) if can_be_pasted else None)
        else:
            return PlainRun(only_passes=True)
    return PlainRun()


def _needs_only_a_shell(runner: Runner) -> bool:
    """Tell whether a folder and some variables are all that recrash gives the last step."""
    repro = runner.repro
    asked = surroundings_for(repro.factors)
    hooks = {name: setting for name, setting in asked.hooks.items() if name in _ONLY_CHECK}
    is_simple = len(repro.steps) == 1 and not (repro.steps[0].edits or runner.prepared.stdin)
    is_simple = is_simple and not runner.prepared.installed  # which exists only in the views
    return is_simple and bool(_folder(repro)) and asked == Surroundings(asked.env, hooks)


def _folder(repro: Repro) -> str | None:
    """Return the folder that the repro runs in, or that its scratch folder is a plain copy of."""
    if repro.cwd or repro.setup or not repro.path:
        return repro.cwd
    folder = os.path.dirname(repro.path)
    copies = (os.path.normpath(f"{folder}/{name}") == path for name, path in repro.files.items())
    return folder if all(copies) else None


def _for_a_shell(runner: Runner, step: Step, words: tuple[str, ...]) -> str:
    """Return a command line, with its folder and variables, to paste where recrash was started."""
    repro, python, redactor = runner.repro, runner.prepared.environment.python, runner.redactor
    asked = {**repro.env, **surroundings_for(repro.factors).env}
    path = asked.get("PATH", runner.prepared.environment.variables.get("PATH"))
    if step.command:
        found = shutil.which(words[0], path=path) if os.sep not in words[0] else None
        asked.update({"PATH": path} if path and found != shutil.which(words[0]) else {})
    else:
        is_first = shutil.which("python", path=asked.get("PATH")) == python
        program = ("-m", step.module) if step.module else (step.script or "",)
        words = ("python" if is_first else python, *program, *words)
    changed = {name: value for name, value in asked.items() if os.environ.get(name) != value}
    variables = redactor.hide_variables(changed)
    assignments = (shlex.quote(f"{name}={value}") for name, value in variables.items())
    line = " ".join(
        [*["env"] * bool(variables), *assignments, shlex.join(redactor.hide_in_command(words))]
    )
    folder = os.path.relpath(os.path.realpath(_folder(repro) or os.curdir))
    if folder == os.curdir:
        return line
    # A shell takes `..` from the path by which it came, and looks a bare name up in CDPATH.
    place = os.path.abspath(folder) if folder.startswith(os.pardir) else f"./{folder}"
    return f"(cd {shlex.quote(place)} && {line})"


def _unittest_commands(step: Step, suite: Suite, order: Order) -> Iterator[tuple[str, ...]]:
    """Yield the command with these tests' dotted names in place of the tests that it selects."""
    words = [*step.command, *step.args]
    if step.runner is TestRunner.UNITTEST:  # whose options for discovery exclude names
        words = words[: words.index("unittest") + 1] if "unittest" in words else []
    if not any(entry.startswith(IMPORT_ENTRY) for entry in order):
        yield *(word for word in words if word not in suite.arguments), *map(dotted_name, order)


def _pytest_commands(step: Step, suite: Suite, order: Order) -> Iterator[tuple[str, ...]]:
    """Yield pytest commands that may run just these tests in this order.

    pytest runs a test that is named twice only once, so to repeat a test its file is named twice.
    """
    words = [*step.command, *step.args][::-1]
    for argument in (argument for argument in suite.arguments if argument in words):
        words.remove(argument)
    flags = [
        flag for name in _KEEP_THE_ORDER if name in suite.options for flag in _KEEP_THE_ORDER[name]
    ]
    start = (*(word for word in reversed(words) if word != "--"), *flags)
    named: list[str] = []
    for entry in order:
        node = entry.removeprefix(IMPORT_ENTRY)
        named += [_path(node, suite)] if node == entry else [_path(node, suite), "--deselect", node]
    if order[-2:] == order[-1:] * 2:
        yield *start, "--keep-duplicates", *named[:-2], *_file_twice(order, suite)
    else:
        yield *start, *named
        yield *start, "--maxfail=0", "--keep-duplicates", *named


def _file_twice(order: Order, suite: Suite) -> Iterator[str]:
    """Yield the arguments that name the last test's file twice, and deselect its other tests."""
    file = file_of(order[-1])
    names = [function_name(test) for test in dict.fromkeys(order)]
    yield from (_path(file, suite), _path(file, suite), "-k", " or ".join(names))
    for test in suite.tests:
        is_selected = any(name.lower() in test.lower() for name in names)
        if is_selected and file_of(test) == file and test not in order:
            yield from ("--deselect", test)


def _path(node: str, suite: Suite) -> str:
    return node if suite.root == os.curdir else os.path.join(suite.root, node)
