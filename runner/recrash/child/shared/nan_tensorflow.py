"""Shows `nan_origins` each operation of TensorFlow.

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


def watch(tf: Any) -> None:
    tools.shared("operations_tensorflow").watch(tf, _Watcher().after, eagerly=True)


class _Watcher:
    def __init__(self) -> None:
        self._origins, self._numpy = tools.shared("nan_origins"), sys.modules["numpy"]
        self._calls = tools.shared("operations_tensorflow")
        self._stored: Any = None  # the first origin to reach a variable

    def after(self, call: Any) -> None:
        origins, inputs, outputs = self._origins, call.inputs, call.outputs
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
                    origin = self._stored if call.name in self._calls.READS_A_VARIABLE else None
                    operands = [origins.Operand(state, origin, str)]
                has_constant = any(type(one) is float and not math.isfinite(one) for one in inputs)
                facts = state, operands, has_constant, call.line, call.forward_line
                setattr(each, _ORIGIN, origins.origin_of_output(call.label, *facts))

    def _floats(self, values: Any) -> list[Any]:
        return [each for each in self._calls.tensors(values) if each.dtype.is_floating]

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
