"""recrash turns "it crashes sometimes" into a named, measured, repeatable bug.

Only the names in `__all__` are public and kept from release to release. They load on first use, so
that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from recrash.model.version import __version__

if TYPE_CHECKING:
    from recrash.api.library import bisect, classify, compare, explain, history, minimize, run
    from recrash.model.bisection import Bisection
    from recrash.model.compared import Compared
    from recrash.model.crash import Crash, NativeFrame, PythonFrame
    from recrash.model.errors import BadInput, CannotRun, RecrashError
    from recrash.model.explanation import Explanation
    from recrash.model.history import History
    from recrash.model.logs import Classification
    from recrash.model.minimization import Minimization
    from recrash.model.rate import Rate
    from recrash.model.repro import Verdict
    from recrash.model.results import ReproResult, RunResult, SignatureResult

__all__ = [
    "BadInput",
    "Bisection",
    "CannotRun",
    "Classification",
    "Compared",
    "Crash",
    "Explanation",
    "History",
    "Minimization",
    "NativeFrame",
    "PythonFrame",
    "Rate",
    "RecrashError",
    "ReproResult",
    "RunResult",
    "SignatureResult",
    "Verdict",
    "__version__",
    "bisect",
    "classify",
    "compare",
    "explain",
    "history",
    "minimize",
    "run",
]

_PUBLIC_MODULES = ("model.errors", "model.crash", "model.results", "api.library")


def _load(name: str) -> object:
    """Import a public name from the first module that has it."""
    for home in _PUBLIC_MODULES if name in __all__ else ():
        if found := getattr(import_module(f"recrash.{home}"), name, None):
            return found
    raise AttributeError(f"module 'recrash' has no attribute {name!r}")


if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists
    __getattr__ = _load
