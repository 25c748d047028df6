"""Reads a YAML file into documents of text, lists and mappings, with the line of each value.

Every scalar stays text, so `off`, `010` and `3.10` arrive as typed; the schemas convert them.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from recrash.model.encoding import decoded
from recrash.model.errors import BadInput

MAX_BYTES = 2**20
MAX_DEPTH = 20
MAX_VALUES = 20_000  # with every alias spelled out

Location = tuple[str | int, ...]

_PLAIN_TAGS = {None, "!"} | {
    f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")
}
_SYNTAX_CURES = {
    r"'\t'": "Use spaces here: YAML does not allow tabs.",
    "mapping values are not allowed": "Check the indentation, and quote a value that holds ': '.",
    "'`'": "Remove the Markdown fence, or quote the text that starts with a backtick.",
    "escape": "Put text with backslashes in 'single quotes'.",
}


class Blank(str):
    """An unquoted `null`, `~` or nothing: no value for a key of ours, but text anywhere else."""


@dataclass(frozen=True)
class Document:
    path: Path
    value: Any
    lines: dict[Location, int]

    def error(self, location: Location, problem: str, cure: str) -> BadInput:
        while location not in self.lines:
            location = location[:-1]
        return BadInput(problem, cure, f"{self.path}:{self.lines[location]}")


def read_documents(path: Path) -> list[Document]:
    """Return the file's documents, without the empty ones."""
    text = _read_text(path)
    builder = _Builder(path, yaml.parse(text, yaml.SafeLoader))
    try:
        return [found for found in builder.documents() if not isinstance(found.value, Blank)]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(path, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        problem = f"the character U+{error.character:04X} is not allowed in YAML"
        raise BadInput(problem, "Remove it.", f"{path}:{line}") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
        raise BadInput(problem, "Check the path and its permissions.", str(path)) from None
    if len(raw) > MAX_BYTES:
        cure = "Move long code or data to files of their own, and name them in `script` or `files`."
        raise BadInput("is larger than 1 MiB", cure, str(path))
    text = re.sub(r"\r\n?", "\n", decoded(raw, str(path)))
    # Pasted from a web page, these look like indentation and would silently become text.
    if pasted := re.search(r"^ *(?:-|[\w.]+:)?[\xa0\u2007\u202f]", text, re.MULTILINE):
        line = text.count("\n", 0, pasted.end()) + 1
        cure = "Replace it with an ordinary space."
        raise BadInput("has a no-break space where YAML needs a space", cure, f"{path}:{line}")
    return text


def _syntax_error(path: Path, error: yaml.MarkedYAMLError) -> BadInput:
    problem = error.problem or "cannot be read"
    cure = next(
        (cure for sign, cure in _SYNTAX_CURES.items() if sign in problem),
        "Check the indentation, quotes and brackets.",
    )
    if error.context and error.context_mark:
        problem += f", {error.context} that starts on line {error.context_mark.line + 1}"
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    return BadInput(f"is not valid YAML: {problem}", cure, f"{path}:{line}")


@dataclass
class _Builder:
    """Builds documents from the parser's events, so that a limit is met before memory is spent."""

    path: Path
    events: Iterator[Any]
    lines: dict[Location, int] = field(default_factory=dict)
    anchors: dict[str, tuple[Any, int]] = field(default_factory=dict)
    values: int = 0

    def documents(self) -> Iterator[Document]:
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                self.lines, self.anchors = {}, {}
                yield Document(self.path, self._value(next(self.events), ()), self.lines)

    def _error(self, event: Any, problem: str, cure: str) -> BadInput:
        return BadInput(problem, cure, f"{self.path}:{event.start_mark.line + 1}")

    def _count(self, event: Any, values: int) -> None:
        self.values += values
        if self.values > MAX_VALUES:
            problem = f"holds more than {MAX_VALUES:,} values once its aliases are spelled out"
            raise self._error(event, problem, "Use fewer aliases, or split the file.")

    def _value(self, event: Any, location: Location) -> Any:
        self.lines.setdefault(location, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if event.tag not in _PLAIN_TAGS:
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            raise self._error(event, f"the tag {tag} is not allowed", "Write a plain value.")
        if len(location) > MAX_DEPTH:
            raise self._error(event, f"is nested more than {MAX_DEPTH} deep", "Flatten it.")
        before = self.values
        self._count(event, 1)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*location, i)) for i, item in enumerate(self._inside())]
        else:
            value = self._mapping(location)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.values - before)
        return value

    def _scalar(self, event: Any) -> str:
        text: str = event.value
        if re.search("[\0\ud800-\udfff]", text):
            raise self._error(event, "holds a NUL or half a character", "Remove that escape.")
        # Long text counts for more, or aliases of it could fill the memory.
        self._count(event, len(text) // 1000)
        blank = event.implicit[0] and text in ("", "~", "null", "Null", "NULL")
        return Blank(text) if blank else text

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            cure = f"Define &{event.anchor} above it, or quote the text if it is no alias."
            raise self._error(event, f"the alias *{event.anchor} refers to nothing", cure)
        value, size = self.anchors[event.anchor]
        self._count(event, size)
        return value

    def _inside(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, location: Location) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for event in self._inside():
            line = event.start_mark.line + 1
            if not isinstance(event, yaml.ScalarEvent):
                cure = "Quote the text if it starts with a bracket."
                raise self._error(event, "a key must be plain text", cure)
            key = self._scalar(event)
            if key in mapping:
                problem = f"`{key}` is given twice (first on line {self.lines[*location, key]})"
                raise self._error(event, problem, "Keep one of them.")
            self.lines[*location, key] = line
            mapping[key] = self._value(next(self.events), (*location, key))
            if key == "<<":
                mapping[key] = self._merged(event, mapping[key])
        inherited: dict[str, Any] = mapping.pop("<<", {})
        return inherited | mapping

    def _merged(self, event: Any, sources: Any) -> dict[str, Any]:
        sources = sources if isinstance(sources, list) else [sources]
        if not all(isinstance(source, dict) for source in sources):
            raise self._error(event, "`<<` merges mappings only", "Give it the alias of a mapping.")
        return {key: value for source in reversed(sources) for key, value in source.items()}
