"""Whether a plain command, such as pytest, is a Python program that will load the helper."""

import os
import re
import shutil
from functools import lru_cache

_SHEBANG = re.compile(rb"#![ \t]*(?:/usr/bin/env[ \t]+)?(\S+)[ \t]*\r?\n")
# Others, such as -E, -I and -S, may make Python ignore the variables that it is given.
_HARMLESS_OPTION = re.compile(r"-[bBOqsu]+")


@lru_cache(maxsize=64)
def starts_python(argv: tuple[str, ...], python: str, path: str | None, folder: str) -> bool:
    """Only the repro's own interpreter counts: another may be too old for the helper."""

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
