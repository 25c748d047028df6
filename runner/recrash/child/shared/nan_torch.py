"""Shows `nan_origins` each operation of PyTorch, through a dispatch mode."""

from __future__ import annotations

import math
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

tools: Any = None  # the helper sets it

_ORIGIN = "_recrash_origin"  # on a storage, so that views share it
_UNFILLED = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
_OVERWRITE = ("copy_", "fill_")


def watch(torch: Any) -> None:
    modes = sys.modules.get("torch.utils._python_dispatch")
    if not (modes and hasattr(torch.autograd, "_get_sequence_nr")):
        return
    watcher = _Watcher(torch)

    class Mode(modes.TorchDispatchMode):  # type: ignore[misc, name-defined]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # or the compiler would be imported, which takes seconds

        def __torch_dispatch__(self, op: Any, _: Any, given: Any = (), named: Any = None) -> Any:
            __tracebackhide__ = True
            named = named or {}
            if op.namespace != "aten" or (op.is_view and op.__name__ != "lift_fresh.default"):
                return op(*given, **named)
            changed = tools.aside(watcher.before, op, given, named) or {}
            result = op(*given, **named)
            tools.aside(watcher.after, op, given, named, changed, result)
            return result

    Mode().__enter__()


class _Watcher:
    def __init__(self, torch: Any) -> None:
        self._torch, self._origins = torch, tools.shared("nan_origins")
        self._plain = (torch.Tensor, torch.nn.Parameter)
        self._caller: Any = None  # a GPU's backward pass has a thread of its own
        self._node = -1  # the sequence number of the graph's latest node

    def before(self, op: Any, given: Any, named: Any) -> dict[int, tuple[Any, int]]:
        """Return the tensors that the operation will write to, by id, each with its state."""
        written = [
            given[at] if at < len(given) else named.get(each.name)
            for at, each in enumerate(op._schema.arguments if op._schema.is_mutable else ())
            if each.alias_info and each.alias_info.is_write
        ]
        return {id(each): (each, self._state(each)) for each in self._floats(written)}

    def after(self, op: Any, given: Any, named: Any, changed: Any, result: Any) -> None:
        origins, name = self._origins, op.__name__.partition(".")[0]
        node, label = self._torch._C._current_autograd_node(), f"`{name}`"
        line = origins.own_line(sys._getframe())
        forward_line = None
        if node:
            line, forward_line = line or self._caller, origins.backward(node._sequence_nr())
            label += f", in {node.name()},"
        else:
            self._caller = line
            number = self._torch.autograd._get_sequence_nr() - 1
            is_new, self._node = number != self._node, number
            origins.forward(line, *[number] * is_new)
        if name in _UNFILLED:
            text = f"{label} left memory uninitialised, and it held NaN or infinity"
            for each in self._floats([result]):
                self._mark(each, line and origins.Origin(line, text, False))
        elif name == "_local_scalar_dense":
            if isinstance(result, float) and not math.isfinite(result):
                origins.used(self._origin(given[0]))
        else:
            outputs = {id(each): each for each in self._floats([result])}
            outputs.update({key: each for key, (each, _) in changed.items()})
            bad = [
                (each, state) for each in outputs.values() for state in [self._state(each)] if state
            ]
            if bad:
                read = [*given[name in _OVERWRITE :], *(v for k, v in named.items() if k != "out")]
                inputs = [self._operand(each, changed) for each in self._floats(read)]
                has_constant = any(type(each) is float and not math.isfinite(each) for each in read)
                for each, state in bad:
                    facts = state, inputs, has_constant, line, forward_line
                    self._mark(each, origins.origin_of_output(label, *facts))

    def _floats(self, values: Any) -> Iterator[Any]:
        for each in values:
            if isinstance(each, (list, tuple)):
                yield from self._floats(each)
            elif type(each) in self._plain and each.is_floating_point() and each.element_size() > 1:
                is_dense = each.layout is self._torch.strided and not each.is_nested
                yield from [each] * (is_dense and not each.is_meta)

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
