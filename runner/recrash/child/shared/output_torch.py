"""Gives `output_log` the checksums of each operation of PyTorch."""

from __future__ import annotations

import ctypes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


def watch(torch: Any, log: Any) -> None:
    tools.shared("operations_torch").watch(torch, _Watcher(torch, log))


class _Unreadable(Exception):
    """Raised for a value that cannot be compared, such as a sparse tensor."""


class _Watcher:
    def __init__(self, torch: Any, log: Any) -> None:
        self._torch, self._log, self._calls = torch, log, tools.shared("operations_torch")
        self._kinds = (torch.dtype, torch.device, torch.layout, torch.memory_format)

    def before(self, call: Any) -> int | None:
        """Return the checksum of the inputs, or None if they are not meant to decide the output."""
        is_a_draw = self._torch.Tag.nondeterministic_seeded in call.op.tags
        if is_a_draw or call.name in self._calls.UNFILLED or not self._log.is_open:
            return None
        return self._checksum(call.read)

    def after(self, call: Any, inputs: int | None) -> None:
        if inputs is not None:
            others = [each for each in call.written if each is not call.result]
            outputs = self._checksum([self._values(call.result), *others])
            if outputs is not None:
                self._log.add(call, inputs, outputs)

    def _values(self, result: Any) -> Any:
        """Return a result without the workspaces beside its floats, which may be uninitialised."""
        parts = result if type(result) is tuple else ()
        tensors = [each for each in parts if isinstance(each, self._torch.Tensor)]
        return [each for each in tensors if each.is_floating_point()] or result

    def _checksum(self, values: Any) -> int | None:
        try:
            return int(tools.shared("output_log").checksum(values, self._contents))
        except _Unreadable:
            return None

    def _contents(self, value: Any) -> Any:
        if isinstance(value, self._kinds):
            return str(value)
        if not self._calls.is_dense(self._torch, value) or value.is_quantized:
            raise _Unreadable
        flat = value.cpu().resolve_conj().resolve_neg().contiguous()
        size = flat.numel() * flat.element_size()
        if size and not flat.data_ptr():  # autograd's zeros have no memory
            raise _Unreadable
        memory: Any = (ctypes.c_char * size).from_address(flat.data_ptr())
        memory.owner = flat
        return str(value.dtype), tuple(value.shape), memoryview(memory)
