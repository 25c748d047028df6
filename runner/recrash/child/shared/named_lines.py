"""Finds the lines that a setting names, in the code that is running."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it


class NamedLines:
    """The entries of a setting that begin with a site's name.

    Unless `is_quiet`, the journal is told which were found and reached. A write lets other threads
    run, which a pause of no length must not.
    """

    def __init__(self, entries: tuple[str, ...], is_quiet: bool) -> None:
        self._sites, self._is_quiet = tools.shared("sites"), is_quiet
        self._by_ending: dict[str, list[tuple[int, str, str]]] = {}
        self._by_path: dict[str, dict[int, str]] = {}
        self._reached: set[str] = set()
        for entry in (entry for entry in entries if ":" in entry):
            file, _, rest = entry.rpartition(":")
            line, _, digest = rest.partition(" ")[0].partition("@")
            ending = "/" + file.lstrip("/")
            self._by_ending.setdefault(ending, []).append((int(line), digest, entry))
        self.has_any = bool(self._by_ending)

    def at(self, frame: Any) -> str | None:
        """Return the entry for the line that a frame is at, if there is one."""
        return self._in_file(frame.f_code.co_filename).get(frame.f_lineno)

    def in_code(self, code: Any) -> list[str]:
        entries = self._in_file(code.co_filename)
        span = range(code.co_firstlineno, _last_line(code) + 1) if entries else ()
        return [entry for line, entry in entries.items() if line in span]

    def reached(self, entry: str) -> None:
        if entry not in self._reached:
            self._reached.add(entry)
            self._tell(entry, "reached")

    def _in_file(self, path: str) -> dict[int, str]:
        if path not in self._by_path:
            found, whole = {}, self._sites.whole_path(path)
            for ending in (ending for ending in self._by_ending if whole.endswith(ending)):
                for line, digest, entry in self._by_ending[ending]:
                    now = self._sites.line_now(path, line, digest) if digest else line
                    self._tell(entry, "found" if now else "gone")
                    found[now] = entry
            self._by_path[path] = found
        return self._by_path[path]

    def _tell(self, entry: str, news: str) -> None:
        if not self._is_quiet:
            tools.journal.write("pause", entry, news, None)


def _last_line(code: Any) -> int:
    line = last = int(code.co_firstlineno)
    if hasattr(code, "co_lines"):
        return max([last, *(line or 0 for _, _, line in code.co_lines())])
    for step in code.co_lnotab[1::2]:
        line += step - 256 * (step > 127)
        last = max(last, line)
    return last
