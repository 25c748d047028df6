"""Changes to files in the scratch folder, and when each is due."""

import os
import random
import stat
import tempfile
import time

from recrash.model.errors import CannotRun
from recrash.model.job import Job
from recrash.model.repro import Edit
from recrash.supervise.observe.output import TextFinder


def draw_delays(job: Job) -> tuple[tuple[float | None, ...], ...]:
    """Return a random delay for each edit of each step, or None where it has no delay."""
    return tuple(
        tuple(
            edit.after and random.Random(f"edit {job.seed} {s} {e}").uniform(*edit.after)
            for e, edit in enumerate(step.edits)
        )
        for s, step in enumerate(job.prepared.repro.steps)
    )


class Editor:
    """The edits of one step, made as they fall due. Those with no trigger are made at once."""

    def __init__(
        self, edits: tuple[Edit, ...], delays: tuple[float | None, ...], scratch: str | None
    ) -> None:
        self._scratch = scratch
        self._finder = TextFinder(edit.on_output for edit in edits if edit.on_output)
        self._on_output = [
            (edit, delay) for edit, delay in zip(edits, delays, strict=True) if edit.on_output
        ]
        self._timed: list[tuple[float, Edit]] = []
        self.made_while_running: list[str] = []
        for edit, delay in zip(edits, delays, strict=True):
            if edit.on_output:
                continue
            if delay is None:
                apply_edit(edit, scratch)
            else:
                self._timed.append((time.monotonic() + delay, edit))

    @property
    def next_due(self) -> float:
        return min((due for due, _ in self._timed), default=float("inf"))

    @property
    def not_made(self) -> list[str]:
        return [edit.file for edit, _ in self._on_output] + [edit.file for _, edit in self._timed]

    def saw(self, data: bytes) -> None:
        for text in self._finder.newly_seen(data):
            for edit, delay in [pair for pair in self._on_output if pair[0].on_output == text]:
                self._on_output.remove((edit, delay))
                self._timed.append((time.monotonic() + (delay or 0), edit))

    def make_due(self) -> None:
        while self.next_due <= time.monotonic():
            due = min(self._timed, key=lambda timed: timed[0])
            self._timed.remove(due)
            self.made_while_running.append(apply_edit(due[1], self._scratch))


def apply_edit(edit: Edit, scratch: str | None) -> str:
    """Apply an edit to its file, which must resolve to a path in `scratch`. Return that path."""
    if scratch is None:
        raise CannotRun(
            f"{edit.file} cannot be edited: the repro runs in place",
            "Edits touch only a scratch copy. Remove `cwd`, and list the file under `files`.",
        )
    path = os.path.realpath(os.path.join(scratch, edit.file))
    if not path.startswith(scratch + os.sep):
        raise CannotRun(
            f"{edit.file} cannot be edited: it leads out of the scratch folder",
            "List the file itself under `files`, and edit that copy.",
        )
    try:
        _save(path, _edited(edit, path))
    except OSError as error:
        raise CannotRun(f"{edit.file} cannot be edited: {error.strerror}") from None
    return path


def _edited(edit: Edit, path: str) -> bytes:
    if edit.write is not None:
        return edit.write.encode()
    if not stat.S_ISREG(os.stat(path).st_mode):
        raise CannotRun(f"{edit.file} cannot be edited: it is not an ordinary file")
    with open(path, "rb") as file:
        content = file.read()
    if edit.replace is None:
        return (edit.prepend or "").encode() + content + (edit.append or "").encode()
    old, new = (text.encode() for text in edit.replace)
    if old not in content:
        raise CannotRun(f"{edit.file} cannot be edited: it does not hold {edit.replace[0]!r}")
    return content.replace(old, new)


def _save(path: str, content: bytes) -> None:
    """Replace a file by renaming, so that nobody reads half of it and hard links are spared."""
    before = os.stat(path) if os.path.exists(path) else None
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), prefix=".", delete=False) as file:
        file.write(content)
    os.chmod(file.name, stat.S_IMODE(before.st_mode) if before else 0o644)
    if before and os.stat(file.name).st_mtime < int(before.st_mtime) + 1:
        # Python trusts cached bytecode if the source has the same size and the same second.
        os.utime(file.name, (time.time(), int(before.st_mtime) + 1))
    os.replace(file.name, path)
