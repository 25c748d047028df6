"""Shows each operation of TensorFlow to the hooks that watch them, through one op callback.

A call of a `tf.function` is one operation, unless functions run eagerly.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

READS_A_VARIABLE = ("ReadVariableOp", "ResourceGather")
_FUNCTIONS = ("__inference_", "__forward_")
_watchers: list[Callable[[Call], None]] = []
_is_busy: list[bool] = []  # a watcher's own operations are shown to nobody


class Call:
    """One call of an operation that has run."""

    def __init__(self, name: str, inputs: Any, attributes: Any, outputs: Any) -> None:
        self.name, self.inputs, self.outputs = name, inputs, outputs or ()
        flat = attributes or ()
        self.attributes: dict[str, Any] = dict(zip(flat[::2], flat[1::2]))
        self.is_function = name.startswith(_FUNCTIONS)
        self.label = f"`{name}`"
        if self.is_function:  # its name is between a prefix and a serial number
            self.label = f"the tf.function `{name[2:].partition('_')[2].rpartition('_')[0]}`"
        self.line: Any = None  # the user's line that is running
        self.forward_line: Any = None  # in a backward pass


def watch(tf: Any, watcher: Callable[[Call], None], eagerly: bool) -> None:
    """Show a watcher this thread's operations, and with `eagerly` those inside functions too."""
    callbacks = sys.modules.get("tensorflow.python.framework.op_callbacks")
    if not (callbacks and hasattr(tf.config, "run_functions_eagerly")):
        return
    if eagerly:
        tf.config.run_functions_eagerly(True)
    _watchers.append(watcher)
    callbacks.add_op_callback(_callback)  # which ignores a second time


def text(name: Any) -> str:
    return name.decode() if isinstance(name, bytes) else str(name)


def tensors(values: Any) -> list[Any]:
    return [each for each in values or () if type(each).__name__ == "EagerTensor"]


def _callback(
    op: Any, inputs: Any, attributes: Any, outputs: Any, op_name: Any = None, graph: Any = None
) -> None:
    if graph is None and not _is_busy:
        _is_busy.append(True)
        try:
            tools.aside(_show, op, inputs, attributes, outputs)
        finally:
            _is_busy.clear()


def _show(op: Any, inputs: Any, attributes: Any, outputs: Any) -> None:
    operations, call = tools.shared("operations"), Call(text(op), inputs, attributes, outputs)
    call.line, gradient = operations.own_line(sys._getframe()), _gradient()
    if gradient is None:
        used = tensors([*call.outputs, *inputs])
        operations.forward(call.line, *((call.name, each._id) for each in used))
    elif gradient:
        of = text(gradient["op_name"])
        used = tensors([*(gradient["outputs"] or ()), *(gradient["inputs"] or ())])
        call.forward_line = operations.backward(*((of, each._id) for each in used))
        call.label += f", in the gradient of {of},"
    for watcher in _watchers:
        watcher(call)


def _gradient() -> Any:
    """Return the variables of the gradient function that is running.

    They are empty elsewhere in a backward pass, and None outside one.
    """
    frame: Any = sys._getframe()
    while frame and not tools.is_own(frame.f_code.co_filename):
        if frame.f_code.co_name == "_gradient_function" and "op_name" in frame.f_locals:
            return frame.f_locals
        if frame.f_code.co_name == "imperative_grad":
            return {}
        frame = frame.f_back
    return None
