"""The ways in which a native frame is printed: one small function each."""

import re

from recrash.model.crash import NativeFrame
from recrash.model.patterns import regex
from recrash.parse.symbols import demangle, file_name

_HEX = r"0x[0-9a-fA-F]{1,16}+"
_APPLE = regex(rf"\d++\s++(\S.{{0,80}}?)\s++{_HEX}\s++(\S.*)")
_LLDB = regex(rf"[*+]? ?frame #\d++: {_HEX}(?: ([^`]{{1,100}}+)`(.*)|.*)")
_C10 = regex(rf"frame #\d++: (.*?) ?(?:\+ ({_HEX}|\d++) )?\({_HEX} in (.*)\)")
_GDB = regex(rf"#\d++\s++({_HEX} (?:\[PAC\] )?(?:in )?)?+(.+)")  # PAC: a signed address on ARM
_GDB_ARGUMENTS = regex(r" \((?:\)|[\w.]++(?:@entry)?=|\.\.\.|$)")
_GLOG = regex(rf"(?:PC: )?@\s++(?:{_HEX}|\(nil\))(?:\s++(?:\d++|\(unknown\))(?=\s))?\s*+(.*)")
_RUST = regex(rf"\d++:\s++(?:{_HEX} - )?+(<.*|[\w:\[\]]++(?:[<{{].*)?)$")
_GLIBC = regex(
    r"(?:\d++: |\[[^\]]++\] [\[(] ?\d++[\])] )?"
    rf"([^\s()]++)\((.*?)(?:\+({_HEX}))?\) ?\[{_HEX}\]"
)
_DMLC = regex(r"\[bt\] \(\d++\) ++")
_BINARY = regex(rf'Binary file "([^"]++)"(?:, at ([^\s+]*+)\+({_HEX}))?')
_VALGRIND = regex(rf"==\d++== ++(?:at|by) {_HEX}: (.*?)(?: \((?:in ([^()]++)|([^():]++):\d++)\))?$")
_THREAD_SANITIZER = regex(rf"(.+) (\S+:\d++|<null>) \(([^\s()]+)\+{_HEX}\)")
_SYSTEMD = regex(rf"(\S.*?) \(([^()]+) \+ ({_HEX})\)$")
_UNKNOWN = (
    "n/a",
    "<null>",
    "",
    "??",
    "???",
    "(unknown)",
    "<unknown>",
    "<unknown function>",
    "<redacted>",
)


def native_frame(text: str) -> NativeFrame | None:
    """Return the native frame that a stripped line shows, in any debugger's or runtime's form."""
    if found := _DMLC.match(text):  # the rest is in the system's own form
        text = text[found.end() :]
    if "frame #" in text[:10]:
        return _c10(text) or _lldb(text)
    if found := _VALGRIND.match(text):
        return _frame(found[1], found[2] or "", file=found[3])
    if text.startswith("#"):
        return _gdb(text)
    if text.startswith(("@", "PC: @")):
        return _glog(text)
    if text.startswith("Binary file"):
        return _python_c_stack(text)
    if text.endswith("]") and "[0x" in text:
        return _glibc(text)
    return _apple(text) if text[:1].isdigit() else None


def is_printed_by_its_process(text: str) -> bool:
    """Tell whether a frame is in a form that a process prints of itself, and no debugger does."""
    return bool(_DMLC.match(text) or _C10.match(text) or _GLIBC.match(text))


def _frame(
    function: str, module: str = "", offset: int | None = None, file: str | None = None
) -> NativeFrame:
    function, module = function.strip(), file_name(module.strip())
    unknown = function in _UNKNOWN or "lldb_unnamed_symbol" in function
    name = None if unknown else demangle(function)
    return NativeFrame(name, None if module in _UNKNOWN else module, None if name else offset, file)


def _apple(text: str) -> NativeFrame | None:
    found = _APPLE.match(text)
    if not found or found[1].endswith(":") or found[2].startswith("- "):
        return None
    symbol, plus, offset = found[2].rpartition(" + ")
    if not plus:
        symbol = found[2]
    if symbol.startswith("0x") or symbol == found[1]:
        known = offset.isascii() and offset.isdigit() and len(offset) < 12
        return _frame("", found[1], int(offset) if known else None)
    # No call returns to a function's first byte: the caller is the one before it in the file.
    is_neighbour = plus and offset == "0" and text.split()[0] != "0"
    return _frame("" if is_neighbour else symbol, found[1])


def _lldb(text: str) -> NativeFrame | None:
    found = _LLDB.match(text)
    if not found:
        return None
    call, _, source = (found[2] or "").partition(" at ")
    call = re.split(r" \+ \d|\(\w+=| \[(?:opt|inlined)\]", call, maxsplit=1)[0]
    return _frame(call, found[1] or "", file=source.partition(":")[0] or None)


def _c10(text: str) -> NativeFrame | None:
    found = _C10.match(text) if " in " in text and text.endswith(")") else None
    return _frame(found[1], found[3]) if found else None


def _gdb(text: str) -> NativeFrame | None:
    found = _GDB.match(text)
    if not found:
        return None
    if found[2].startswith("<signal handler called>"):
        return NativeFrame("<signal handler called>")
    if dumped := _SYSTEMD.match(found[2]):
        return _frame(dumped[1], dumped[2], int(dumped[3], 16))
    if with_module := _THREAD_SANITIZER.match(found[2]):
        source = with_module[2].partition(":")[0]
        return _frame(with_module[1], with_module[3], file=None if source == "<null>" else source)
    return gdb_call(found[2]) or (_sanitizer(found[2]) if found[1] else None)


def gdb_call(text: str) -> NativeFrame | None:
    """Read gdb's `function (arguments) at file:line`, or `from library`."""
    arguments = _GDB_ARGUMENTS.search(text)
    if not arguments:
        return None
    rest = text[arguments.start() :]
    library = rest.rpartition(") from ")[2] if ") from " in rest else ""
    source = rest.rpartition(") at ")[2].rpartition(":")[0] if ") at " in rest else None
    return _frame(text[: arguments.start()], library, file=source)


def _sanitizer(text: str) -> NativeFrame:
    call, _, place = text.partition(" (BuildId")[0].rpartition(" ")
    if library := re.fullmatch(rf"\((.+)\+({_HEX})\)", place):
        return _frame(call, library[1], int(library[2], 16))
    if "/" in place or re.search(r"\.\w++:\d", place):
        return _frame(call, file=place.partition(":")[0])
    return _frame(text)


def _glog(text: str) -> NativeFrame | None:
    found = _GLOG.match(text)
    return _frame(found[1]) if found else None


def rust_frame(text: str) -> NativeFrame | None:
    """Read a frame of a Rust backtrace.

    It is too like a numbered list to be read anywhere but under a panic.
    """
    found = _RUST.match(text)
    return _frame(re.sub(r"::h[0-9a-f]{16}$", "", found[1])) if found else None


def _glibc(text: str) -> NativeFrame | None:
    found = _GLIBC.match(text)
    return _frame(found[2], found[1], int(found[3], 16) if found[3] else None) if found else None


def _python_c_stack(text: str) -> NativeFrame | None:
    found = _BINARY.match(text)
    if not found:
        return None
    return _frame(found[2] or "", found[1], int(found[3], 16) if found[3] else None)
