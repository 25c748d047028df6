"""Shows `nan_origins` each operation of TensorFlow, through an op callback.

Functions run eagerly for that, so that every tensor has its value and its line.
"""

from __future__ import annotations

import math
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_ORIGIN = "_recrash_origin"
_READS_A_VARIABLE = ("ReadVariableOp", "ResourceGather")


def watch(tf: Any) -> None:
    callbacks = sys.modules.get("tensorflow.python.framework.op_callbacks")
    if not (callbacks and hasattr(tf.config, "run_functions_eagerly")):
        return
    watcher = _Watcher()

    def callback(
        op: Any, inputs: Any, _: Any, outputs: Any, op_name: Any = None, graph: Any = None
    ) -> None:
        if graph is None:
            tools.aside(watcher.after, _text(op), inputs, outputs or ())

    tf.config.run_functions_eagerly(True)
    callbacks.add_op_callback(callback)


def _text(name: Any) -> str:
    return name.decode() if isinstance(name, bytes) else str(name)


def _tensors(values: Any) -> list[Any]:
    return [each for each in values or () if type(each).__name__ == "EagerTensor"]


class _Watcher:
    def __init__(self) -> None:
        self._origins, self._numpy = tools.shared("nan_origins"), sys.modules["numpy"]
        self._stored: Any = None  # the first origin to reach a variable

    def after(self, op: str, inputs: Any, outputs: Any) -> None:
        origins, label, forward_line = self._origins, f"`{op}`", None
        line, gradient = origins.own_line(sys._getframe()), self._gradient()
        if gradient is None:
            origins.forward(line, *((op, each._id) for each in _tensors([*outputs, *inputs])))
        elif gradient:
            of = _text(gradient["op_name"])
            tensors = _tensors([*(gradient["outputs"] or ()), *(gradient["inputs"] or ())])
            forward_line = origins.backward(*((of, each._id) for each in tensors))
            label += f", in the gradient of {of},"
        for each in () if outputs else self._floats(inputs):  # it is stored in a variable
            origin = getattr(each, _ORIGIN, None)
            origins.used(origin)
            if origin and (not self._stored or self._stored.is_given):
                self._stored = origin
        for each in self._floats(outputs):
            state = self._state(each)
            if state:
                operands = [self._operand(one) for one in self._floats(inputs)]
                if not operands:  # it reads a variable, or brings data in
                    origin = self._stored if op in _READS_A_VARIABLE else None
                    operands = [origins.Operand(state, origin, str)]
                has_constant = any(type(one) is float and not math.isfinite(one) for one in inputs)
                facts = state, operands, has_constant, line, forward_line
                setattr(each, _ORIGIN, origins.origin_of_output(label, *facts))

    def _gradient(self) -> Any:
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

    def _floats(self, values: Any) -> list[Any]:
        return [each for each in _tensors(values) if each.dtype.is_floating]

    def _state(self, tensor: Any) -> int:
        origins, values = self._origins, tensor._numpy()
        if self._numpy.isfinite(values).all():
            return int(origins.FINITE)
        return int(origins.NAN if self._numpy.isnan(values).any() else origins.INFINITE)

    def _operand(self, tensor: Any) -> Any:
        def describe() -> str:
            values = tensor._numpy()
            span = (float(values.min()), float(values.max())) if values.size else None
            return str(self._origins.values_text(values.shape, values.dtype, span))

        return self._origins.Operand(self._state(tensor), getattr(tensor, _ORIGIN, None), describe)
