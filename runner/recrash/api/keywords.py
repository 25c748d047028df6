"""The library's keyword arguments, checked as the flags of the same names are."""

import os
from collections.abc import Callable, Sequence
from typing import Any, TypedDict, TypeVar

from recrash.model.config import Options, Targets
from recrash.model.errors import BadInput
from recrash.spec import units

T = TypeVar("T")
StrPath = str | os.PathLike[str]


class Keywords(TypedDict, total=False):
    jobs: int | None
    timeout: float | str | None
    budget: float | str | None
    memory: int | str | None
    warm: bool
    real_files: bool
    share: Sequence[StrPath]
    fail_if_output: Sequence[str]
    fail_if_matches: Sequence[str]
    result_pattern: str | None
    result_file: StrPath | None
    tolerance: float | str | None
    test: str | None
    locals: bool
    force: bool
    scheduler: str | None
    results: StrPath | None
    config: StrPath | None


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ValueError(f"{text} is not a count. Give a whole number, 1 or more.")
    return int(text)


_PARSERS: dict[str, Callable[[str], object]] = {
    "jobs": count,
    **dict.fromkeys(("timeout", "budget"), units.parse_duration),
    **dict.fromkeys(("result_pattern", "fail_if_matches"), units.parse_pattern),
    "memory": units.parse_size,
    "tolerance": units.parse_tolerance,
}
_REPEATED = ("share", "fail_if_output", "fail_if_matches")


def options_of(keywords: Keywords, attempts: int | None = None) -> Options:
    values: dict[str, Any] = {"attempts": checked("attempts", attempts, count)}
    for name, value in keywords.items():
        if name not in Keywords.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        parse = _PARSERS.get(name, str)
        if name in _REPEATED:
            items: Any = [value] if isinstance(value, (str, os.PathLike)) else value
            values[name] = tuple(checked(name, item, parse) for item in items)
        else:
            field = "result" if name == "result_pattern" else name
            is_switch = isinstance(getattr(Options(), field), bool)
            values[field] = bool(value) if is_switch else checked(name, value, parse)
    return Options(**values)


def targets_of(paths: Sequence[StrPath], command: Sequence[StrPath]) -> Targets:
    if isinstance(command, str):
        raise BadInput("`command` is one string", "Give a list of words, as to subprocess.run.")
    return Targets(tuple(map(os.fsdecode, paths)), tuple(map(os.fsdecode, command)))


def path_of(path: StrPath | None) -> str | None:
    return None if path is None else os.fsdecode(path)


def checked(name: str, value: object, parse: Callable[[str], T]) -> T | None:
    if value is None:
        return None
    value = os.fsdecode(value) if isinstance(value, os.PathLike) else value
    is_plain = isinstance(value, float) and name != "tolerance"
    try:
        return parse(f"{value:.12f}" if is_plain else str(value))
    except ValueError as error:
        raise BadInput(str(error), place=name) from None
