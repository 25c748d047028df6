"""Reports checksums of what each operation of PyTorch and TensorFlow is given, and gives."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


def install(functions: str) -> None:
    """Start the log. `functions` is `whole`, or `opened` to run each `tf.function` eagerly."""
    log, eagerly = tools.shared("output_log").Log(), functions == "opened"
    tools.when_imported("torch", lambda torch: tools.shared("output_torch").watch(torch, log))
    tools.when_imported(
        "tensorflow", lambda tf: tools.shared("output_tensorflow").watch(tf, log, eagerly)
    )
