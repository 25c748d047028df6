"""Whether a plain command, such as pytest, is a Python program that will load the helper."""

import os
import shutil
from functools import lru_cache

from recrash.model.patterns import regex
from recrash.model.repro import Step

_SHEBANG = regex(rb"#![ \t]*(?:/usr/bin/env[ \t]+)?(\S+)[ \t]*\r?\n")
# Others, such as -E, -I and -S, may make Python ignore the variables that it is given.
_HARMLESS_OPTION = regex(r"-[bBOqsu]+")


@lru_cache(maxsize=64)
def starts_python(argv: tuple[str, ...], python: str, path: str | None, folder: str) -> bool:
    """Tell whether a command starts the repro's own Python, in a way that loads the helper.

    Another interpreter does not count, since it may be too old for the helper.
    """

    def find(program: str) -> str | None:
        return shutil.which(os.path.join(folder, program) if "/" in program else program, path=path)

    def is_python(program: str | None) -> bool:
        return program is not None and os.path.realpath(program) == os.path.realpath(python)

    try:
        program = find(argv[0])
        if is_python(program):
            word = next((word for word in argv[1:] if not _HARMLESS_OPTION.fullmatch(word)), "")
            return word in ("-c", "-m") or not word.startswith("-")
        with open(program or os.devnull, "rb") as file:
            shebang = _SHEBANG.match(file.read(256))
        return shebang is not None and is_python(find(os.fsdecode(shebang[1])))
    except (OSError, ValueError):
        return False


def as_python_step(step: Step, python: str, path: str | None, folder: str) -> Step:
    """Turn the command `python job.py` or `python -m job` into a script step or a module step."""
    words = (*step.command, *step.args)
    if not step.command or len(words) < 2:
        return step
    program = shutil.which(
        os.path.join(folder, words[0]) if "/" in words[0] else words[0], path=path
    )
    # Two virtual environments may link to one interpreter, so the folder must match too.
    if not program or os.path.dirname(os.path.abspath(program)) != os.path.dirname(python):
        return step
    if os.path.realpath(program) != os.path.realpath(python):
        return step
    if words[1] == "-m" and len(words) > 2:
        return Step(module=words[2], args=words[3:], edits=step.edits)
    if words[1].endswith(".py") and os.path.isfile(os.path.join(folder, words[1])):
        return Step(script=words[1], args=words[2:], edits=step.edits)
    return step
