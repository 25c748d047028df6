"""Takes this machine's folders, and what the redactor hides, out of a bundle and its report."""

import os
import re
from collections.abc import Iterable
from typing import TypeVar

from recrash.model.codec import map_text
from recrash.model.redactor import Redactor, without_placeholders

T = TypeVar("T")

_ANY_HOME = r"/home/[\w.@-]+|/Users/[\w.@-]+|[A-Za-z]:\\+Users\\+[\w.@-]+"


class Scrubber:
    def __init__(self, redactor: Redactor, folders: Iterable[str]) -> None:
        """Prepare to make paths within `folders` relative, and to write home folders as `~`."""
        self._redactor = redactor
        home = os.path.expanduser("~")
        homes = [*_patterns([home, os.path.realpath(home)]), _ANY_HOME]
        self._home = re.compile(
            rf"(?:(?<![\w.~-])|(?<=-[IL])|(?<=\\n))(?:{'|'.join(homes)})(?![\w-])"
        )
        inside = "|".join(_patterns(folders)) or "(?!)"
        self._folders = re.compile(rf"(?<![\w.~-])(?:{inside})/(?=[\w.])")

    def record(self, record: T) -> T:
        """Return a record without secrets or local paths. It must not hold a program's source."""
        return self.paths(self._redactor.hide(record))

    def paths(self, record: T) -> T:
        """Return a record without local paths. Its secrets must have been hidden already."""
        return map_text(without_placeholders(record), self._without_folders)

    def content(self, name: str, content: bytes) -> bytes:
        text = content.decode(errors="surrogateescape")
        if b"\0" not in content:
            text = self._without_folders(self._redactor.hide_code(text, is_python(name, content)))
            return text.encode(errors="surrogateescape")
        # A binary file keeps its length, so that the offsets in it still hold.
        for secret in self._redactor.values:
            text = text.replace(secret, _blanked(secret))
        text = self._home.sub(lambda found: "/" + _blanked(found[0][1:]), text)
        return text.encode(errors="surrogateescape")

    def _without_folders(self, text: str) -> str:
        return self._home.sub("~", self._folders.sub("", text))


def is_python(name: str, content: bytes) -> bool:
    return name.endswith(".py") or bool(re.match(rb"#!.*python", content))


def _patterns(folders: Iterable[str]) -> list[str]:
    chosen = {folder.rstrip("/") for folder in folders if os.path.isabs(folder)} - {""}
    return [re.escape(folder) for folder in sorted(chosen, key=len, reverse=True)]


def _blanked(text: str) -> str:
    return "x" * len(text.encode(errors="surrogateescape"))
