"""Shows `nan_origins` each operation of PyTorch."""

from __future__ import annotations

import math

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

tools: Any = None  # the helper sets it

_ORIGIN = "_recrash_origin"  # on a storage, so that views share it


def watch(torch: Any) -> None:
    tools.shared("operations_torch").watch(torch, _Watcher(torch))


class _Watcher:
    def __init__(self, torch: Any) -> None:
        self._torch, self._origins = torch, tools.shared("nan_origins")
        self._calls = tools.shared("operations_torch")

    def before(self, call: Any) -> dict[int, tuple[Any, int]]:
        """Return the tensors that the operation will write to, by id, each with its state."""
        return {id(each): (each, self._state(each)) for each in self._floats(call.written)}

    def after(self, call: Any, changed: Any) -> None:
        origins, changed = self._origins, changed or {}
        label, line, result = call.label, call.line, call.result
        if call.name in self._calls.UNFILLED:
            text = f"{label} left memory uninitialised, and it held NaN or infinity"
            for each in self._floats([result]):
                self._mark(each, line and origins.Origin(line, text, False))
        elif call.name == "_local_scalar_dense":
            if isinstance(result, float) and not math.isfinite(result):
                origins.used(self._origin(call.read[0]))
        else:
            outputs = {id(each): each for each in self._floats([result])}
            outputs.update({key: each for key, (each, _) in changed.items()})
            bad = [
                (each, state) for each in outputs.values() for state in [self._state(each)] if state
            ]
            if bad:
                read = call.read
                inputs = [self._operand(each, changed) for each in self._floats(read)]
                has_constant = any(type(each) is float and not math.isfinite(each) for each in read)
                for each, state in bad:
                    facts = state, inputs, has_constant, line, call.forward_line
                    self._mark(each, origins.origin_of_output(label, *facts))

    def _floats(self, values: Any) -> Iterator[Any]:
        for each in values:
            if isinstance(each, (list, tuple)):
                yield from self._floats(each)
            elif self._calls.is_dense(self._torch, each):
                yield from [each] * (each.is_floating_point() and each.element_size() > 1)

    def _state(self, tensor: Any) -> int:
        origins = self._origins
        if math.isfinite(tensor.sum().item()) or tensor.isfinite().all():  # the sum is quicker
            return int(origins.FINITE)
        return int(origins.NAN if tensor.isnan().any() else origins.INFINITE)

    def _origin(self, tensor: Any) -> Any:
        return getattr(tensor.untyped_storage(), _ORIGIN, None)

    def _mark(self, tensor: Any, origin: Any) -> None:
        setattr(tensor.untyped_storage(), _ORIGIN, origin)

    def _operand(self, tensor: Any, changed: Any) -> Any:
        is_changed = id(tensor) in changed

        def describe() -> str:
            has_span = tensor.numel() and not is_changed
            span = (tensor.min().item(), tensor.max().item()) if has_span else None
            return str(self._origins.values_text(tensor.shape, tensor.dtype, span))

        state = changed[id(tensor)][1] if is_changed else self._state(tensor)
        return self._origins.Operand(state, self._origin(tensor), describe)
