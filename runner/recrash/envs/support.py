"""Whether this machine is one that a repro is meant for."""

import os
import shutil

from recrash.model.errors import CannotRun
from recrash.model.repro import Repro
from recrash.system import platform_names


class Unsuited(CannotRun):
    """Raised when every machine that could run a repro has a reason to skip it."""


def skip_reason(repro: Repro) -> str | None:
    if repro.platforms and set(repro.platforms).isdisjoint(here := platform_names()):
        return f"needs {' or '.join(repro.platforms)}, and this is {here[-1]}"
    path = repro.env.get("PATH", os.environ.get("PATH"))
    missing = [program for program in repro.requires if not shutil.which(program, path=path)]
    if missing:
        return f"needs {' and '.join(missing)} on PATH"
    return None


def runnable(repro: Repro) -> Repro:
    """Return the repro, or raise CannotRun if this machine must skip it."""
    if reason := skip_reason(repro):
        raise CannotRun(f"cannot be run here: {reason}", None, repro.label)
    return repro
