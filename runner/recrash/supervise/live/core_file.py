"""Reads a core file into the crash that a live capture would have recorded."""

import os
from dataclasses import replace

from recrash.capture.core import Core
from recrash.model.crash import Crash, Kind
from recrash.model.errors import BadInput
from recrash.model.text import first_few
from recrash.parse import read_text
from recrash.supervise.judge.verdict import crash_from_core
from recrash.system import FAULTS

_MOST_NAMED = 5


def read_core(path: str, executable: str | None) -> Crash:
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
            crash = crash_from_core(core.death(), read_text(core.last_words()))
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
