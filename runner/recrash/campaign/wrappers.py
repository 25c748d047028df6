"""Lets attempts run a test runner directly, once one has shown that the command only wraps it."""

import contextlib
import os
import shlex
import shutil
from collections.abc import Callable
from dataclasses import replace

from recrash.envs import interpreters
from recrash.model.attempt import Attempt, AttemptAtAWrapper
from recrash.model.crash import Kind
from recrash.model.errors import CannotRun
from recrash.model.job import Copy, Prepared, Surroundings
from recrash.model.repro import Step
from recrash.model.runners import InnerCommand, program_of
from recrash.model.text import one_line

_HASH_SEED = "PYTHONHASHSEED"
_LONGEST_CHOSEN_SEED = 5  # digits. A longer one was drawn for that run, as tox does.
_HELPER_VARIABLES = ("RECRASH_STEP", "RECRASH_HOOKS")


class Unwrapped(Exception):
    """Raised when an attempt finds an inner command. The caller should begin again.

    The attempts that were under way at that command have been cancelled.
    """


class Wrappers:
    """The inner commands that first attempts have found. `new_folder` makes a temporary folder."""

    def __init__(self, new_folder: Callable[[], str]) -> None:
        self.notes: dict[str, str] = {}  # by the id of a preparation
        self._new_folder = new_folder
        self._inner: dict[str, InnerCommand | None] = {}

    def is_open(self, prepared: Prepared) -> bool:
        """Tell whether a preparation's attempts should still look for an inner command."""
        return prepared.id not in self._inner and prepared.repro.may_wrap_tests

    def take(self, prepared: Prepared, asked: Surroundings, attempt: Attempt) -> None:
        """Record whether an attempt, made with the surroundings `asked`, found an inner command."""
        was_stopped = attempt.crash and attempt.crash.kind is Kind.TIMEOUT
        if not isinstance(attempt, AttemptAtAWrapper):
            if not was_stopped:
                self._inner.setdefault(prepared.id, None)
        elif not self._inner.get(prepared.id):
            inner = attempt.inner
            installed = {} if _keeps_wrapper(inner) else self._move_installed(inner)
            inner = replace(inner, env=_own_variables(inner, asked), installed=installed)
            self._inner[prepared.id] = inner
            self.notes[prepared.id] = _note(prepared.repro.steps[0], inner)

    def applied_to(self, prepared: Prepared) -> Prepared:
        """Return the preparation for later attempts, which bypasses the wrapper if it can."""
        inner, repro = self._inner.get(prepared.id), prepared.repro
        if not (inner and repro.may_wrap_tests):
            return prepared
        if _keeps_wrapper(inner):
            step = replace(repro.steps[0], wrapped=inner.runner)
            return replace(prepared, repro=replace(repro, steps=(step,)))
        env = {**repro.env, **inner.env}
        direct = replace(
            prepared,
            repro=replace(repro, steps=(Step(command=inner.argv),), cwd=inner.cwd, env=env),
            unset=tuple(name for name in inner.unset if name not in _HELPER_VARIABLES),
            installed={
                path: Copy(kept) if kept else None for path, kept in inner.installed.items()
            },
        )
        return _with_interpreter(direct, inner.argv[0])

    def _move_installed(self, inner: InnerCommand) -> dict[str, str | None]:
        """Move what the wrapper installed out of the job slot, and return the new paths.

        The slot may end before the command does.
        """
        moved = dict(inner.installed)
        tops = {kept.removesuffix(path) for path, kept in moved.items() if kept}
        for top in tops:
            folder = shutil.move(top, self._new_folder())
            moved = {path: kept and folder + path for path, kept in moved.items()}
        return moved


def _keeps_wrapper(inner: InnerCommand) -> bool:
    return inner.is_reachable and bool(inner.needs)


def _own_variables(inner: InnerCommand, asked: Surroundings) -> dict[str, str]:
    """Return the variables that the wrapper always sets, without those of this attempt alone."""
    env = {n: value for n, value in inner.env.items() if n not in (*asked.env, *_HELPER_VARIABLES)}
    if len(env.get(_HASH_SEED, "")) > _LONGEST_CHOSEN_SEED:
        del env[_HASH_SEED]
    if entries := env.get("PYTHONPATH"):
        own = (each for each in entries.split(os.pathsep) if not each.endswith("/own/helper"))
        env["PYTHONPATH"] = os.pathsep.join(own)
    return env


def _with_interpreter(prepared: Prepared, python: str) -> Prepared:
    with contextlib.suppress(CannotRun):
        found = interpreters.describe(prepared.outside_a_view(python))
        environment = replace(found, python=python, variables=prepared.environment.variables)
        return replace(prepared, environment=environment)
    return prepared


def _note(step: Step, inner: InnerCommand) -> str:
    wrapper, needs = one_line(shlex.join(step.words), 100), ", and ".join(inner.needs[:3])
    if _keeps_wrapper(inner):
        return f"`{wrapper}` starts {inner.runner}. Each attempt went through it, as it {needs}"
    name, arguments = program_of(inner.argv)
    command = one_line(shlex.join([name, *arguments]), 200)
    left_out = f". It also {needs}, which was left out" if needs else ""
    return f"`{wrapper}` was set-up: attempts ran only the `{command}` that it starts{left_out}"
