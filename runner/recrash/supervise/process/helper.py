"""A supervisor's own copy of `child/`, with its bytecode."""

import contextlib
import os
import subprocess
from collections import defaultdict
from collections.abc import Collection, Mapping

from recrash.model.errors import CannotRun
from recrash.workspace.folders import copy_folder

HELPER = os.path.abspath(f"{__file__}/../../../child")
COMPILE_SECONDS = 30.0
_COMPILE = """
import sys
sys.dont_write_bytecode = False
for path in sys.argv[1:]:
    sys.modules["_frozen_importlib_external"].SourceFileLoader("it", path).get_code("it")
"""
_BYTECODE_VARIABLES = ("PYTHONOPTIMIZE", "PYTHONPYCACHEPREFIX")
_FOR_TESTS = (
    "core/hook_tools",
    "runners/pytest_results",
    "runners/pytest_order",
    "runners/unittest_results",
)
_FOR_HOOKS = (
    *("core/hook_tools", "core/hook_failures", "core/aliases", "shared/ending", "shared/entropy"),
    *("shared/tracer", "shared/sites", "shared/concurrency"),
)

_compiled: dict[tuple[str | None, ...], set[str]] = defaultdict(set)


def copy_helper(folder: str) -> str:
    """Copy the helper into `folder`, and return the copy's path.

    Any interpreter can cache its bytecode there, wherever recrash is installed.
    """
    copy = f"{folder}/helper"
    copy_folder(HELPER, copy, leave_out="__pycache__")
    return copy


def check_hooks(helper: str, hooks: Collection[str]) -> None:
    for name in hooks:
        if not name.isidentifier() or not os.path.isfile(f"{helper}/hooks/{name}.py"):
            raise CannotRun(f"this version of recrash has no hook called {name!r}")


def compile_helper(
    helper: str,
    hooks: Collection[str],
    runs_tests: bool,
    python: str,
    env: Mapping[str, str],
) -> None:
    """Compile, in a separate process, the helper's files that an attempt will load.

    Compiling interns strings, which can reorder a set. So an attempt that compiled the helper
    itself would differ from the next with the same hash seed.
    """
    names = ["sitecustomize", "core/threads37", *(f"hooks/{name}" for name in hooks)]
    names += _FOR_TESTS if runs_tests else ()
    names += _FOR_HOOKS if hooks else ()
    compiled = _compiled[helper, python, *map(env.get, _BYTECODE_VARIABLES)]
    if not compiled.issuperset(names):
        missing = [f"{helper}/{name}.py" for name in names if name not in compiled]
        compiled.update(names)
        # If it cannot be started, the attempt will say so.
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            subprocess.run(
                [python, "-S", "-c", _COMPILE, *missing],
                env=env,
                input=b"",
                capture_output=True,
                timeout=COMPILE_SECONDS,
            )
