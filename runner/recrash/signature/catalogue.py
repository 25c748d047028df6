"""The built-in rules, read once from data/."""

import fnmatch
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any


class Globs:
    """A set of glob patterns.

    Most entries are plain names or prefixes, which need no regular expression compiled.
    """

    def __init__(self, globs: Iterable[str]) -> None:
        globs = list(globs)
        self._names = {glob for glob in globs if not re.search(r"[*?\[]", glob)}
        self._prefixes = tuple(glob[:-1] for glob in globs if re.fullmatch(r"[^*?\[]*\*", glob))
        others = [g for g in globs if re.search(r"[?\[]|\*.", g)]
        self._others = [(_longest_literal(glob), glob) for glob in others]

    def __contains__(self, text: str) -> bool:
        return (
            text in self._names
            or text.startswith(self._prefixes)
            or any(part in text and fnmatch.fnmatchcase(text, glob) for part, glob in self._others)
        )

    def match_path(self, path: str) -> bool:
        """Tell whether any glob matches the path from one of its folders on."""
        parts = path.replace("\\", "/").split("/")[-12:]
        return any("/".join(parts[start:]) in self for start in range(len(parts)))


def _longest_literal(glob: str) -> str:
    return max(re.split(r"[*?]|\[.[^\]]*\]", glob), key=len)


@dataclass(frozen=True)
class PythonRules:
    files: Globs
    functions: Globs
    common: Globs
    entry: Globs
    accessors: Globs
    dispatch_words: Globs
    filler_words: Globs
    local_errors: Globs


@dataclass(frozen=True)
class NativeRules:
    dying: Globs
    trampolines: Globs
    handlers: Globs
    evaluators: Globs
    functions: Globs
    modules: Globs
    files: Globs


@dataclass(frozen=True)
class Wording:
    name: str
    when: str
    pattern: str
    becomes: str
    example: Sequence[str]  # a line before and after
    kind: str | None = None


@dataclass(frozen=True)
class Cause:
    when: str
    note: str
    example: str
    pattern: str = ""
    evidence: str = ""
    otherwise: str = ""


@dataclass(frozen=True)
class Catalogue:
    python: PythonRules
    native: NativeRules
    quoting_names: tuple[str, ...]
    stock: str
    wordings: tuple[Wording, ...]
    anywhere: tuple[str, ...]
    causes: tuple[Cause, ...]


@cache
def catalogue() -> Catalogue:
    frames, messages = _load("frames"), _load("messages")
    return Catalogue(
        python=PythonRules(**{key: Globs(globs) for key, globs in frames["python"].items()}),
        native=NativeRules(**{key: Globs(globs) for key, globs in frames["native"].items()}),
        quoting_names=tuple(messages["quoting_names"]),
        stock=messages["stock"],
        wordings=tuple(Wording(**entry) for entry in messages["wording"]),
        anywhere=tuple(entry["pattern"] for entry in messages["anywhere"]),
        causes=tuple(Cause(**entry) for entry in _load("causes")["cause"]),
    )


def _load(name: str) -> dict[str, Any]:
    with open(os.path.join(os.path.dirname(__file__), "data", f"{name}.toml"), "rb") as file:
        return tomllib.load(file)
