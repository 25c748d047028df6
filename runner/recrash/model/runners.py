"""Which test runner a command line starts, and what is known of one that a wrapper started."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from recrash.model.patterns import regex

_PYTHON = regex(r"(?:python|pypy)[\d.]*+[dt]?")
_OPTIONS_WITH_A_VALUE = ("-W", "-X", "--check-hash-based-pycs")
_MODULE_OPTION = regex(r"-[bBdEiIOPqsSuvx]*+m(.*)")


class TestRunner(StrEnum):
    PYTEST = "pytest"
    UNITTEST = "unittest"
    DJANGO = "django"


@dataclass(frozen=True)
class InnerCommand:
    """The first test runner that a wrapper, such as tox or make, started."""

    runner: TestRunner
    argv: tuple[str, ...]  # it begins with the interpreter's path
    cwd: str
    env: Mapping[str, str]  # the variables that the wrapper set
    unset: tuple[str, ...] = ()  # and those that it took away
    is_reachable: bool = False  # recrash's helper gets to it through the wrapper
    needs: tuple[str, ...] = ()  # what else the wrapper does for it, in words that follow "it"
    installed: Mapping[str, str | None] = field(default_factory=dict)  # as `Prepared.installed`


def is_python(program: str) -> bool:
    """Tell whether a program's name is that of a Python interpreter."""
    return bool(_PYTHON.fullmatch(os.path.basename(program)))


def program_of(words: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Return the name and arguments of what a command runs: for Python, its module or script."""
    name, *rest = words or [""]
    while is_python(name) and rest:
        word = rest.pop(0)
        if option := _MODULE_OPTION.fullmatch(word):
            return (option[1], rest) if option[1] or not rest else (rest[0], rest[1:])
        if word == "-c" or not word.startswith("-"):
            return os.path.basename(word), rest
        rest = rest[word in _OPTIONS_WITH_A_VALUE :]
    return os.path.basename(name), rest


def runner_of(words: Sequence[str]) -> TestRunner | None:
    """Return the test runner that a command runs in its own process, or None."""
    name, arguments = program_of(words)
    if name == "coverage" and arguments[:1] == ["run"]:
        return runner_of(["python", *arguments[1:]])
    if name in ("pytest", "py.test"):
        return TestRunner.PYTEST
    if name == "unittest":
        return TestRunner.UNITTEST
    is_djangos = name in ("manage.py", "django", "django-admin")
    return TestRunner.DJANGO if is_djangos and arguments[:1] == ["test"] else None
