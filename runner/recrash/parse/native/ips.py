"""macOS's .ips crash reports: a line of JSON, and then a JSON document."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from recrash.model.crash import Crash, Kind, NativeFrame
from recrash.model.patterns import regex
from recrash.parse.assemble import assemble
from recrash.parse.finding import Finding, Role
from recrash.parse.native.objc import APPLICATION_SAYS
from recrash.parse.native.signals import signal_named
from recrash.parse.native.stacks import MOST_FRAMES
from recrash.parse.symbols import demangle, file_name

_KEY = regex(
    r'"(exception|exceptionReason|termination|asi|lastExceptionBacktrace|faultingThread|threads'
    r'|usedImages)" ?: ?'
)
_FRAMES = regex(r'"frames" ?: ?')
_DECODER = json.JSONDecoder(strict=False)


def ips_report(text: str, read: Callable[[str], tuple[Crash, ...]]) -> Crash | None:
    """Read the crash in an .ips report, key by key, because a pasted report is seldom whole.

    `read` makes a crash of a report's text form, so that both forms get one signature.
    """
    starts: dict[str, int] = {}
    for key in _KEY.finditer(text):
        starts.setdefault(key[1], key.end())
    try:
        return _crash(text, {key: _value(text, at) for key, at in starts.items()}, read)
    except (AttributeError, TypeError, LookupError):  # JSON of some other shape
        return None


def _value(text: str, start: int) -> Any:
    """Return the JSON value at `start`, or the whole items of a list that was cut off."""
    try:
        return _DECODER.raw_decode(text, start)[0]
    except (ValueError, RecursionError):
        items: list[Any] = []
    while text[start : start + 1] in ("[", ",") and len(items) < MOST_FRAMES:
        opening = text.find("{", start, start + 100)
        try:
            item, start = _DECODER.raw_decode(text, opening if opening > 0 else len(text))
        except (ValueError, RecursionError):
            break
        items.append(item)
    return items or None


def _crash(
    text: str, report: dict[str, Any], read: Callable[[str], tuple[Crash, ...]]
) -> Crash | None:
    exception = report.get("exception") or {}
    frames = report.get("lastExceptionBacktrace") or _crashed_frames(text, report)
    if not exception and not frames:
        return None
    name = exception.get("signal", "").partition(" (")[0]  # SIGKILL (Code Signature Invalid)
    signal = signal_named(name) or signal_named(exception.get("type", ""))
    crash = next(iter(read(_as_text(report, signal))), Crash(Kind.SIGNAL))
    if reason := report.get("exceptionReason"):
        name, message = _text(reason.get("name")), _text(reason.get("composed_message"))
        crash = Crash(Kind.OBJC_EXCEPTION, name, message)
    elif report.get("lastExceptionBacktrace"):
        crash = replace(crash, kind=Kind.OBJC_EXCEPTION)
    images = report.get("usedImages") or []
    address = re.search(r" at (0x[0-9a-f]{1,16})", exception.get("subtype", ""))
    crash = replace(
        crash,
        signal=signal,
        fault_address=int(address[1], 16) if address else None,
        native_stack=tuple(_frame(frame, images) for frame in frames[:MOST_FRAMES]),
    )
    return assemble([Finding(Role.DEATH, 0, 1, crash)])[0]  # the stack may tell the kind


def _as_text(report: dict[str, Any], signal: str | None) -> str:
    """Return the lines that say why the process ended, as the report's text form has them."""
    lines = [f"Exception Type: EXC_CRASH ({signal})"] if signal else []
    if isinstance(ending := report.get("termination"), dict):
        lines += [f"Namespace {ending.get('namespace')}", *ending.get("reasons", ())]
    for told in (report.get("asi") or {}).values():
        lines += [APPLICATION_SAYS, *told]
    return "\n".join(lines)


def _crashed_frames(text: str, report: dict[str, Any]) -> Any:
    for thread in report.get("threads") or ():
        if thread.get("triggered"):
            return thread.get("frames") or []
    marked = text.find('"triggered"')
    frames = _FRAMES.search(text, marked) if marked >= 0 else None
    if not frames and isinstance(index := report.get("faultingThread"), int):
        # Keys come in any order, so a paste may end before the mark.
        frames = next(iter(list(_FRAMES.finditer(text))[index:]), None)
    return (_value(text, frames.end()) if frames else None) or []


def _frame(frame: Any, images: Any) -> NativeFrame:
    index, offset = frame.get("imageIndex", -1), frame.get("imageOffset")
    image = images[index] if 0 <= index < len(images) else {}
    symbol = _text(frame.get("symbol"))
    return NativeFrame(
        demangle(symbol) if symbol else None,
        _text(image.get("name")) or file_name(image.get("path", "")) or None,
        offset if isinstance(offset, int) else None,
    )


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None
