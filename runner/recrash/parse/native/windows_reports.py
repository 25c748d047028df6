"""What Windows records of a crash: Event Viewer's entry, the APPCRASH signature, and its dialog.

The labels are translated, but the order is not: the program, the module, the code, the offset.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from recrash.model.crash import Crash, Kind, NativeFrame
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, holding
from recrash.parse.native.signals import windows_ending

_NEEDLES = ("c0000", "C0000", "e06d7363", "40000015", "80000003")
_CODE = regex(r"(?i)(?:[:：=>]|\bcode)\s*+(?:0x)?(c0000[0-9a-f]{3}|e06d7363|40000015|80000003)\b")
_BINARY = regex(r"(?i)[:：=>]\s*+([\w.+-]+\.(?:exe|dll|pyd|node)|unknown|StackHash\w*+)(?![\w.])")
_OFFSET = regex(r"(?i)[:：=>]\s*+(?:0x)?([0-9a-f]{8,16})\b")
_DIALOG = regex(r"(?is)instruction \w++ \W?0x.{0,40}?referenced memory.{0,60}?could not be")
_SPAN = 16  # lines on either side of the code


def windows_reports(lines: Lines) -> Iterator[Finding]:
    for number, _ in holding(lines, "referenced memory"):
        if _DIALOG.search(" ".join(lines[number : number + 3])):
            yield Finding(Role.DEATH, number, number + 1, Crash(Kind.SIGNAL, signal="SIGSEGV"))
    for number, text in holding(lines, *_NEEDLES):
        code = _CODE.search(text)
        if not code or not (crash := windows_ending(int(code[1], 16))):
            continue
        before = "\n".join([*lines[max(number - _SPAN, 0) : number], text[: code.start()]])
        after = "\n".join([text[code.end() :], *lines[number + 1 : number + _SPAN]])
        binaries = _BINARY.findall(before)
        if len(binaries) < 2:
            continue
        # A BEX signature has other data in the offset's place.
        offset = None if "BEX" in before else _OFFSET.search(after[:80])
        at = int(offset[1], 16) if offset else None
        frame = NativeFrame(None, _in_its_package(binaries[-1], after), at)
        crash = replace(crash, native_stack=(frame,) if "." in binaries[-1] else ())
        role = Role.DEATH if crash.kind is Kind.SIGNAL else Role.REASON
        yield Finding(role, number, number + 1, crash)


def _in_its_package(module: str, text: str) -> str:
    """Prefix a module's name with its package, if the report has it: many have a `_core.pyd`."""
    found = re.search(rf"-packages\\(\w++)\\(?:[\w.]++\\)*+{re.escape(module)}", text)
    return f"{found[1]}/{module}" if found else module
