"""Gives `output_log` the checksums of each operation of TensorFlow.

A variable, a dataset or an iterator is passed as a handle, which carries the checksum of its state.
For a variable that is its value, and for the others whatever has been put into them.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_STATE, _STAGES = "_recrash_state", "_recrash_stages"  # on a handle


def watch(tf: Any, log: Any, eagerly: bool) -> None:
    tools.shared("operations_tensorflow").watch(tf, _Watcher(tf, log).after, eagerly)


class _Watcher:
    def __init__(self, tf: Any, log: Any) -> None:
        self._tf, self._log, self._calls = tf, log, tools.shared("operations_tensorflow")
        self._numpy = sys.modules["numpy"]

    def after(self, call: Any) -> None:
        if not self._log.is_open:
            return
        inputs = self._checksum([call.inputs, list(call.attributes.values())])
        given, made = self._handles(call.inputs), self._handles(call.outputs)
        is_a_read = call.name in self._calls.READS_A_VARIABLE
        changed = [each for each in given if each.dtype == self._tf.resource and not is_a_read]
        stages = {stage: None for each in given for stage in getattr(each, _STAGES, ())}
        stages.update(dict.fromkeys(self._stage(call)))
        for each in (*changed, *made):
            value = self._value(each)
            setattr(each, _STATE, inputs if value is None else self._checksum(value))
            if value is None:
                setattr(each, _STAGES, tuple(stages))
        unordered = [line for line, is_unordered in stages if is_unordered]
        lines = unordered or [line for line, _ in stages]
        outputs = self._checksum([call.outputs, changed])
        self._log.add(call, inputs, outputs, lines, int(call.is_function))

    def _stage(self, call: Any) -> list[tuple[Any, bool]]:
        """Return a parallel stage of `tf.data` as its line, and whether it may change the order."""
        if not (call.line and "Dataset" in call.name and "deterministic" in call.attributes):
            return []
        return [(call.line, self._calls.text(call.attributes["deterministic"]) == "false")]

    def _handles(self, values: Any) -> list[Any]:
        kinds = (self._tf.resource, self._tf.variant)
        return [each for each in self._calls.tensors(values) if each.dtype in kinds]

    def _value(self, handle: Any) -> Any:
        """Return the value of a handle's variable, or None if it has none."""
        described = getattr(getattr(handle, "_handle_data", None), "shape_and_type", None)
        if handle.dtype != self._tf.resource or not described:
            return None
        try:
            return self._tf.raw_ops.ReadVariableOp(resource=handle, dtype=described[0].dtype)
        except self._tf.errors.OpError:  # it is not a variable, or is not assigned
            return None

    def _checksum(self, values: Any) -> int:
        return int(tools.shared("output_log").checksum(values, self._contents))

    def _contents(self, value: Any) -> Any:
        numpy = self._numpy
        if isinstance(value, self._tf.Variable):
            return getattr(value, "_handle", None)
        if self._handles([value]):
            return getattr(value, _STATE, None)
        if self._calls.tensors([value]):
            value = value._numpy()
        if isinstance(value, (numpy.ndarray, numpy.generic)):
            flat = numpy.ascontiguousarray(value).reshape(-1)
            data = flat.tolist() if flat.dtype.hasobject else memoryview(flat.view("uint8"))
            return str(flat.dtype), value.shape, data
        return value if type(value) is bytes else type(value).__name__
