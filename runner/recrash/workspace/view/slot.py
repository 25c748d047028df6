"""The view of one job slot, from one attempt to the next."""

import contextlib
import itertools
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from recrash.model.attempt import Attempt, Effect, Outcome, Write
from recrash.model.errors import CannotRun
from recrash.model.job import Environment, Job, Prepared
from recrash.model.repro import Repro
from recrash.system import system
from recrash.workspace.output import replace_file
from recrash.workspace.paths import is_within
from recrash.workspace.temporary import TemporaryFolder
from recrash.workspace.view.base import View, existing
from recrash.workspace.view.breakage import Breakage, find_breakage, missing_paths
from recrash.workspace.view.copy import CopyView
from recrash.workspace.view.overlay import OverlayView, may_mount, works_in_a_fork
from recrash.workspace.view.restriction import can_restrict

MOST_WRITES = 100  # that an attempt lists
_MOST_REPAIRS = 10
_LISTING_SHARE = 0.02  # of the time, at most, goes on listing writes


def can_overlay() -> bool:
    """Whether attempts get an overlay here."""
    with contextlib.closing(TemporaryFolder()) as folder:

        def build() -> bool:
            slot = SlotView(str(folder.path))
            slot.prepare(Job(Prepared(Repro("probe", ()), Environment("")), seed=0))
            return isinstance(slot.view, OverlayView)

        return system() == "linux" and works_in_a_fork(build)


def is_the_programs(write: Write) -> bool:
    """Rather than pytest's own."""
    return "/.pytest_cache/" not in write.path


class SlotView:
    """Chooses the best kind of view, and keeps it for as long as the repro stays the same.

    `slot` is a temporary folder. `own_folder` in it is the same inside the view and outside.
    """

    def __init__(self, slot: str) -> None:
        self.own_folder, self._folder, self._slot = f"{slot}/own", f"{slot}/view", slot
        os.mkdir(self.own_folder)
        os.mkdir(self._folder)
        self._private: View | None = None
        self._others: dict[bool, View] = {}  # for real files, by whether there are substitutes
        self._view = View()
        self._made_for: object = None
        self._inward: tuple[Prepared, Prepared] | None = None
        self._writes: tuple[Write, ...] = ()
        self._listing_due = 0.0

    def attempt(self, job: Job, make: Callable[[Job, View], Attempt]) -> Attempt:
        """Has `make` make the attempt in the view, and again if the view itself broke it."""
        for repairs in itertools.count():
            inside = self.prepare(job)
            view, on_leftovers = self._view, bool(self._writes)
            with view.entered():
                attempt = make(inside, view)
            cwd = inside.prepared.repro.cwd or f"{self._slot}/scratch"
            breakage = find_breakage(attempt, view, cwd, self._slot)
            is_mended = breakage and self._mend(breakage, job, attempt)
            if repairs == _MOST_REPAIRS or not (is_mended or self._missed_a_mount(attempt, cwd)):
                break
            self._made_for = None
        self.deliver_shared(job)
        attempt = view.outward(attempt)
        if breakage:
            self._made_for = None
            return Attempt(Outcome.ERROR, reason=str(breakage), output=attempt.output)
        writes = self._list_writes(job)
        return replace(attempt, view=view.kind, writes=writes, on_leftovers=on_leftovers)

    @property
    def view(self) -> View:
        return self._view

    def prepare(self, job: Job) -> Job:
        """Readies the view for a job, and returns the job as it is to be run there."""
        prepared, repro = job.prepared, job.prepared.repro
        shared = {path for path, _ in existing(repro.share)}
        made_for = (prepared.id, repro.cwd, repro.real_files, repro.factors, shared)
        if made_for != self._made_for or job.surroundings.fresh_view:
            self._made_for, self._inward, self._writes, self._listing_due = None, None, (), 0.0
            self._view = self._reset_view(prepared)
            self._made_for = made_for
        if not self._inward or self._inward[0] is not prepared:
            self._inward = prepared, self._view.inward(prepared)
        return job if self._inward[1] is prepared else replace(job, prepared=self._inward[1])

    def deliver_shared(self, job: Job) -> None:
        """A shared path that was made or replaced in the view is copied to the real one."""
        for path in job.prepared.repro.share:
            private = self._view.private_path(path)
            if private and os.path.isdir(private) and not os.path.lexists(path):
                shutil.copytree(private, path, symlinks=True, dirs_exist_ok=True)
            elif private and os.path.isfile(private):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(private, "rb") as source, replace_file(path) as target:
                    shutil.copyfileobj(source, target)

    def close(self) -> None:
        for view in filter(None, (self._private, *self._others.values())):
            view.close()

    def _reset_view(self, prepared: Prepared) -> View:
        for shared in prepared.repro.share:
            if any(is_within(path, shared) for path in prepared.substitutes):
                problem = f"{shared} is shared, so attempts cannot be shown other files in it"
                raise CannotRun(problem, "Share only what the program writes.")
        if prepared.repro.real_files:
            # What stands in for a file is never written over the real one.
            needs_copy = bool(prepared.substitutes)
            if needs_copy not in self._others:
                self._others[needs_copy] = self._copy(restricted=False) if needs_copy else View()
            view = self._others[needs_copy]
        else:
            view = self._private = self._private or self._overlay() or self._copy(can_restrict())
        try:
            view.reset(prepared)
        except OSError:
            if not isinstance(view, OverlayView):
                raise
            view.close()
            view = self._private = self._copy(can_restrict())
            view.reset(prepared)
        return view

    def _overlay(self) -> View | None:
        if not may_mount(self._folder):
            return None
        return OverlayView(self._slot, self._folder, self.own_folder)

    def _copy(self, restricted: bool) -> View:
        return CopyView(self._slot, tempfile.mkdtemp(prefix="", dir=self._slot), restricted)

    def _mend(self, breakage: Breakage, job: Job, attempt: Attempt) -> bool:
        """Whether the next attempt may get further."""
        mended = False
        for path in breakage.paths:
            real = os.path.realpath(path)
            shared = next((each for each in job.prepared.repro.share if is_within(real, each)), "")
            if shared and not os.path.lexists(shared):
                # Only what exists can be allowed, so it is made as the attempt meant to make it.
                is_folder = real != shared or re.search(r"\b(mkdir|makedirs)\b", attempt.output)
                os.makedirs(shared if is_folder else os.path.dirname(shared), exist_ok=True)
                mended = True
                if not is_folder:
                    Path(shared).touch()
            else:
                mended |= self._view.allow(path, breakage.error)
        return mended

    def _missed_a_mount(self, attempt: Attempt, cwd: str) -> bool:
        view = self._view
        if not isinstance(view, OverlayView):
            return False
        return any(map(os.path.exists, missing_paths(attempt, cwd))) and view.has_missed_a_mount()

    def _list_writes(self, job: Job) -> tuple[Write, ...]:
        """In a large copy, the list is brought up to date only now and then."""
        began = time.monotonic()
        if began >= self._listing_due:
            shared = job.prepared.repro.share
            worth_telling = (
                write
                for write in self._view.writes()
                if is_the_programs(write)
                and not any(is_within(write.path.rstrip("/"), path) for path in shared)
            )
            found = list(itertools.islice(worth_telling, 10 * MOST_WRITES))
            found.sort(key=lambda write: (write.effect is Effect.CREATED, write.path))
            self._writes = tuple(found[:MOST_WRITES])
            self._listing_due = began + (time.monotonic() - began) / _LISTING_SHARE
        return self._writes
