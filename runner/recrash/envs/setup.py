"""Runs a repro's `setup`."""

import os
import shlex

from recrash.envs.programs import run_program
from recrash.model.errors import CannotRun
from recrash.model.job import Environment
from recrash.model.repro import Repro
from recrash.model.text import one_line

SETUP_SECONDS = 30 * 60


def run_setup(repro: Repro, environment: Environment, folder: str, deadline: float) -> None:
    env = {**os.environ, **environment.variables, **repro.env, "PWD": folder}
    limit = max(SETUP_SECONDS, repro.timeout or 0)
    for command in repro.setup:
        done = run_program(command, env=env, cwd=folder, timeout=limit, deadline=deadline)
        if not done.ok:
            is_line = len(command) == 3 and command[0].endswith("sh") and command[1][0:1] == "-"
            shown = one_line(command[2] if is_line else shlex.join(command))
            raise CannotRun(f"setup `{shown}` {done.ending}:{done.tail()}")
