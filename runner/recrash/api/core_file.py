"""A core file, as the crash that a live capture would have recorded."""

import os
from dataclasses import replace

from recrash.model.crash import Crash, Kind
from recrash.model.errors import BadInput, CannotRun
from recrash.model.text import first_few
from recrash.parse import read_text
from recrash.system import FAULTS, system

_MOST_NAMED = 5
_COMPRESSED = {b"\x28\xb5\x2f\xfd": "zstd -d", b"\x04\x22\x4d\x18": "lz4 -d", b"\xfd7zX": "xz -d"}


def is_core(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        start = file.read(17)
    if tool := _COMPRESSED.get(start[:4]):
        raise BadInput("is compressed", f"Unpack it with `{tool}`.", path)
    return start.startswith(b"\x7fELF") and start[16:] == b"\x04"


def read_core(path: str, executable: str | None) -> Crash:
    if system() != "linux":
        raise CannotRun("a core file can be read only on Linux", None, path)
    from recrash.capture.core import Core
    from recrash.supervise.judge.verdict import of_core

    if executable and not os.path.isfile(executable):
        raise BadInput(
            "no such file", "Give --executable the program that dumped the core.", executable
        )
    with open(path, "rb") as file:
        try:
            core = Core(file, executable and os.path.realpath(executable))
        except ValueError:
            cure = "It is cut short, or not of a 64-bit program. Check `ulimit -c`."
            raise BadInput("cannot be read as a core file", cure, path) from None
        if core.signal.number in FAULTS:
            crash = of_core(core.death(), read_text(core.last_words()))
        else:
            stacks = core.hang()
            crash = Crash(Kind.TIMEOUT, message="it had not crashed when the core was taken")
            crash = replace(crash, python_stack=stacks.python, native_stack=stacks.native)
        notes = [] if core.is_whole else ["the core file is cut short, so stacks may be too"]
        if core.changed:
            cure = ". Give --executable the program" if core.program in core.changed else ""
            notes.append(
                "changed or gone since the core was written, and so not read: "
                f"{first_few(core.changed, _MOST_NAMED)}{cure}"
            )
    return replace(crash, notes=(*crash.notes, *notes))
