"""Runs uv with the user's settings, and passes on its milestones."""

import dataclasses
import math
from collections.abc import Callable

from recrash.envs.programs import Finished, run_program
from recrash.envs.settings import Settings
from recrash.envs.uv_config import project_for_repros
from recrash.model.errors import CannotRun
from recrash.model.patterns import regex
from recrash.model.redactor import Redactor
from recrash.model.text import one_line
from recrash.workspace.locks import Lock

_MILESTONE = regex(r"\s*(Resolved|Downloading|Building|Installed) ")


class Uv:
    def __init__(
        self, settings: Settings, progress: Callable[[str], None], deadline: float = math.inf
    ) -> None:
        self.settings = settings
        self.deadline = deadline
        self._progress = progress

    def __call__(
        self, *arguments: str, lock: Lock | None = None, cwd: str | None = None
    ) -> Finished:
        with project_for_repros() as project:
            done = run_program(
                [_uv_binary(), "--color=never", "--project", project, *arguments],
                env={**self.settings.variables, "UV_COMPILE_BYTECODE": "1"},
                cwd=cwd,
                deadline=self.deadline,
                on_line=self._show,
                keep_open=[lock.descriptor] if lock else [],
            )
        return dataclasses.replace(done, output=Redactor().hide(done.output))

    def _show(self, line: str) -> None:
        if _MILESTONE.match(line):
            then = "; compiling bytecode" if line.startswith("Installed") else ""
            self._progress(one_line(Redactor().hide(line)) + then)


def _uv_binary() -> str:
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        cure = "Install it beside recrash: pip install uv"
        raise CannotRun("uv builds the environments, and it is missing", cure) from None
