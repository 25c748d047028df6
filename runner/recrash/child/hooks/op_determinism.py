"""Turns on deterministic operations in TensorFlow and PyTorch, as each is imported."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


def install(_: str) -> None:
    tools.when_imported("tensorflow", lambda tf: tf.config.experimental.enable_op_determinism())
    tools.when_imported("torch", _set_torch)


def _set_torch(torch: Any) -> None:
    torch.use_deterministic_algorithms(True, warn_only=True)
    # That also fills torch.empty with NaN, which would hide reads of uninitialised memory.
    if hasattr(torch.utils, "deterministic"):
        torch.utils.deterministic.fill_uninitialized_memory = False
