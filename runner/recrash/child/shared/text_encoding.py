"""Reports each `open` of text that names no encoding, and gives UTF-8 to those not chosen."""

from __future__ import annotations

import builtins
import io

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


def install(_: Any) -> None:
    real_open = builtins.open

    def open(
        file: Any,
        mode: Any = "r",
        buffering: int = -1,
        encoding: Any = None,
        *rest: Any,
        **more: Any,
    ) -> Any:
        __tracebackhide__ = True
        split = tools.split if "b" not in mode and encoding in (None, "locale") else None
        frame = split and split.caller()
        if split and not split.is_chosen(frame):
            encoding = "utf-8"
        opened = real_open(file, mode, buffering, encoding, *rest, **more)
        if split:
            split.report(frame, lambda: opened.encoding)
        return opened

    vars(builtins)["open"] = tools.replace(io, "open", open)
