"""Shows each operation of PyTorch to the hooks that watch them, through one dispatch mode."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    class Watcher(Protocol):
        def before(self, call: Call) -> Any:
            """Return whatever `after` needs to know of the time before the operation."""

        def after(self, call: Call, earlier: Any) -> None: ...


tools: Any = None  # the helper sets it

UNFILLED = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
_OVERWRITE = ("copy_", "fill_", "zero_")
_watchers: list[Watcher] = []


class Call:
    """One call of an operation. Its result and its lines are known once it has run."""

    def __init__(self, op: Any, given: Any, named: Any) -> None:
        self.op, self._given, self._named = op, given, named
        self.name: str = op.__name__.partition(".")[0]
        self.label = f"`{self.name}`"
        self.result: Any = None
        self.line: Any = None  # the user's line that is running
        self.forward_line: Any = None  # in a backward pass

    @property
    def read(self) -> list[Any]:
        """The arguments, without those that are only written to."""
        named = (value for name, value in self._named.items() if name != "out")
        return [*self._given[self.name in _OVERWRITE :], *named]

    @property
    def written(self) -> list[Any]:
        schema = self.op._schema
        return [
            self._given[at] if at < len(self._given) else self._named.get(each.name)
            for at, each in enumerate(schema.arguments if schema.is_mutable else ())
            if each.alias_info and each.alias_info.is_write
        ]


def watch(torch: Any, watcher: Watcher) -> None:
    """Show a watcher this thread's operations, other than views, and their backward passes."""
    modes = sys.modules.get("torch.utils._python_dispatch")
    if not (modes and hasattr(torch.autograd, "_get_sequence_nr")):
        return
    _watchers.append(watcher)
    if _watchers[1:]:
        return
    lines = _Lines(torch)

    class Mode(modes.TorchDispatchMode):  # type: ignore[misc, name-defined]
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # or the compiler would be imported, which takes seconds

        def __torch_dispatch__(self, op: Any, _: Any, given: Any = (), named: Any = None) -> Any:
            __tracebackhide__ = True
            named = named or {}
            if op.namespace != "aten" or (op.is_view and op.__name__ != "lift_fresh.default"):
                return op(*given, **named)
            call = Call(op, given, named)
            earlier = [tools.aside(each.before, call) for each in _watchers]
            call.result = op(*given, **named)
            tools.aside(lines.add_to, call)
            for each, known in zip(_watchers, earlier):
                tools.aside(each.after, call, known)
            return call.result

    Mode().__enter__()


def is_dense(torch: Any, value: Any) -> bool:
    """Tell whether a value is an ordinary tensor, whose elements can be read."""
    is_plain = type(value) in (torch.Tensor, torch.nn.Parameter)
    return is_plain and value.layout is torch.strided and not (value.is_nested or value.is_meta)


class _Lines:
    """Finds each operation's line, and in a backward pass that of its forward operation."""

    def __init__(self, torch: Any) -> None:
        self._torch, self._operations = torch, tools.shared("operations")
        self._caller: Any = None  # a GPU's backward pass has a thread of its own
        self._node = -1  # the sequence number of the graph's latest node

    def add_to(self, call: Call) -> None:
        operations, node = self._operations, self._torch._C._current_autograd_node()
        line = operations.own_line(sys._getframe())
        if node:
            call.line = line or self._caller
            call.forward_line = operations.backward(node._sequence_nr())
            call.label += f", in {node.name()},"
        else:
            call.line = self._caller = line
            number = self._torch.autograd._get_sequence_nr() - 1
            is_new, self._node = number != self._node, number
            operations.forward(line, *[number] * is_new)
