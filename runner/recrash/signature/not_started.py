"""Recognises the failures of a program that lacks something, and so never began its work."""

from recrash.model.crash import Crash, Kind
from recrash.model.patterns import regex
from recrash.signature.messages import class_name

_LACKS = regex(
    r"No module named |cannot open shared object file|error while loading shared libraries"
    r"|undefined symbol|version `\w++[\d.]*+' not found|Library not loaded|image not found"
    r"|Symbol not found|wrong ELF class|invalid ELF header|\(no such file\)"
    r"|cannot import name (?!.*partially initialized)"
)
_LOADERS = ("ImportError", "ModuleNotFoundError", "OSError", "NotFoundError")
_SYNTAX = ("SyntaxError", "IndentationError", "TabError")
_SHELL_COULD_NOT_START = (126, 127)


def never_started(crash: Crash) -> bool:
    name = class_name(crash)
    if crash.kind is Kind.EXIT:
        return crash.exit_code in _SHELL_COULD_NOT_START or bool(_LACKS.search(crash.message or ""))
    if name in _LOADERS and _LACKS.search(crash.message or ""):
        return True
    if name in _SYNTAX:  # of a source file, rather than of text that the program parsed
        return any((frame.file or "").endswith(".py") for frame in crash.python_stack[:1])
    # A library often wraps it in advice on how to install what is missing.
    inner = crash.cause or (crash.context if name in _LOADERS else None)
    return inner is not None and never_started(inner)
