"""Reports the operations that make NaN or infinity, and which of those values get used."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


def install(_: str) -> None:
    origins = tools.shared("nan_origins")
    tools.when_imported("numpy", lambda numpy: _watch_numpy(numpy, origins))
    tools.when_imported("torch", lambda torch: tools.shared("nan_torch").watch(torch))
    tools.when_imported("tensorflow", lambda tf: tools.shared("nan_tensorflow").watch(tf))


def _watch_numpy(numpy: Any, origins: Any) -> None:
    """Report NumPy's floating-point warnings. The program's own `errstate` still hides them."""

    class Log:
        def write(self, warning: str) -> None:
            text = warning.strip().partition("Warning: ")[2]
            tools.aside(origins.warned, sys._getframe(1), f"NumPy warned: {text}")

    numpy.seterrcall(Log())
    numpy.seterr(**{kind: "log" for kind, how in numpy.geterr().items() if how == "warn"})
