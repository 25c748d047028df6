"""What PyTorch's and TensorFlow's operations have in common: their lines, and the job's steps."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Line = tuple[Any, int]  # a code object, and a line in it

tools: Any = None  # the helper sets it

_MOST_REMEMBERED = 200_000  # forward operations


class _Passes:
    """Counts the backward passes, each of which ends a step."""

    def __init__(self) -> None:
        self.step, self.is_backward = 1, False

    def enter(self, is_backward: bool) -> None:
        self.step += self.is_backward and not is_backward
        self.is_backward = is_backward


passes = _Passes()
_forward_lines: dict[object, Line] = {}


def own_line(frame: Any) -> Line | None:
    own = tools.shared("sites").own_caller(frame)
    return (own.f_code, own.f_lineno) if own else None


def forward(line: Line | None, *keys: object) -> None:
    """Remember a forward operation's line, under keys that its backward operation will have."""
    passes.enter(is_backward=False)
    if len(_forward_lines) > _MOST_REMEMBERED:
        for key in list(_forward_lines)[: _MOST_REMEMBERED // 2]:
            del _forward_lines[key]
    _forward_lines.update(dict.fromkeys(keys, line) if line else {})


def backward(*keys: object) -> Line | None:
    """Return the forward line of the backward operation that is running."""
    passes.enter(is_backward=True)
    return next((_forward_lines[key] for key in keys if key in _forward_lines), None)
