"""The view of one job slot, from one attempt to the next."""

import contextlib
import itertools
import os
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from recrash.model.attempt import Attempt, AttemptAtAWrapper, Effect, Outcome, Write
from recrash.model.errors import CannotRun
from recrash.model.job import Environment, Job, Prepared
from recrash.model.repro import Repro
from recrash.model.runners import InnerCommand
from recrash.model.text import one_line
from recrash.system import system
from recrash.workspace.folders import remove_tree
from recrash.workspace.intercept.call import Call
from recrash.workspace.intercept.interceptor import can_intercept
from recrash.workspace.intercept.programs import ProgramWatch
from recrash.workspace.paths import is_frameworks_own, is_within
from recrash.workspace.temporary import TemporaryFolder
from recrash.workspace.view.base import View, existing
from recrash.workspace.view.breakage import (
    Breakage,
    find_breakage,
    missed_a_deadline,
    missing_paths,
)
from recrash.workspace.view.copy import CopyView
from recrash.workspace.view.installed import with_installed
from recrash.workspace.view.interception import Interception
from recrash.workspace.view.kept import KeptWrites, files_at, save_changed
from recrash.workspace.view.overlay import OverlayView, may_mount, works_in_a_fork
from recrash.workspace.view.restriction import Restriction
from recrash.workspace.view.sandbox import can_sandbox
from recrash.workspace.view.shared import deliver, is_database, is_shared
from recrash.workspace.view.write_policies import CopyWrites

MOST_WRITES = 100  # that an attempt lists
_MOST_REPAIRS = 10
_LISTING_SHARE = 0.02  # of the time, at most, goes on listing writes


def can_overlay() -> bool:
    """Tell whether attempts get an overlay here."""
    with contextlib.closing(TemporaryFolder()) as folder:

        def build() -> bool:
            slot = SlotView(str(folder.path))
            slot.prepare(Job(Prepared(Repro("probe", ()), Environment("")), seed=0))
            return isinstance(slot.view, OverlayView)

        return system() == "linux" and works_in_a_fork(build)


def can_protect_a_copy() -> bool:
    """Tell whether writes outside a copy can be refused here.

    Landlock alone would let a process change the mode and the times of any file.
    """
    return can_intercept() if system() == "linux" else can_sandbox()


def can_protect_files() -> bool:
    """Tell whether some kind of view can keep an attempt's writes from the user's files here."""
    return can_protect_a_copy() or can_overlay()


def unprotected_files() -> CannotRun:
    return CannotRun(
        "this machine cannot keep an attempt's writes from your files",
        "Give --real-files if they can do no harm. `recrash doctor` says what is missing.",
    )


def is_program_write(write: Write) -> bool:
    """Tell whether the program wrote this path, and not pytest or a framework for itself."""
    return not is_frameworks_own(write.path)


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
        self._programs = ProgramWatch()
        self._interception = Interception(lambda: self._view, self._programs)
        self._interceptor, self._servers = (
            self._interception.interceptor,
            self._interception.servers,
        )
        self._kept: KeptWrites | None = None
        self.restriction: Restriction | None = None

    def attempt(self, job: Job, make: Callable[[Job], Attempt]) -> Attempt:
        """Call `make` to make the attempt in the view, and again if the view itself broke it."""
        try:
            attempt = self._attempt(job, make)
        finally:  # also for one that is cut short
            try:
                kept_in = self._keep_writes(job)
            finally:
                contacts = self._servers.end_attempt()
        if inner := self._programs.found:
            return AttemptAtAWrapper(Outcome.CANCELLED, inner=inner)
        return replace(attempt, contacts=contacts, kept_in=kept_in)

    @property
    def view(self) -> View:
        return self._view

    def prepare(self, job: Job) -> Job:
        """Ready the view for a job, and return the job as it is to be run there."""
        prepared, repro = job.prepared, job.prepared.repro
        shared = {(path, is_database(path)) for path, _ in existing(repro.share)}
        files = (repro.cwd, repro.real_files, prepared.installed, shared)
        made_for = (prepared.id, repro.factors, files)
        if made_for != self._made_for or job.surroundings.fresh_view:
            self._made_for, self._inward, self._writes, self._listing_due = None, None, (), 0.0
            self._view = self._reset_view(prepared)
            self._made_for = made_for
        has_new_triggers = self._interception.locks.begin_attempt(repro.label)
        has_new_triggers |= job.seeks_tests != self._programs.is_on
        self._watch_programs(job)
        self._view.let_install(job)
        if has_new_triggers or not self._inward or self._inward[0] is not prepared:
            self.restriction = self._interception.restriction_for(prepared)
            self._inward = prepared, self._view.inward(prepared)
        return job if self._inward[1] is prepared else replace(job, prepared=self._inward[1])

    def discard_writes(self) -> None:
        """Make the next job start from a fresh view."""
        self._made_for = None

    def written_paths(self, job: Job) -> list[str]:
        """Return what the program has changed in the view, by the paths that it uses there."""
        written = (write.path.rstrip("/") for write in self._own_writes(job))
        return list(map(self._view.inner_path, written))

    @property
    def has_reached_a_server(self) -> bool:
        """Whether a process has reached an outside server since the last attempt ended."""
        return self._servers.has_reached_one

    def save_scratch(self, job: Job, scratch: str) -> None:
        """Set aside what is to be kept of a scratch folder, which is about to be removed."""
        if self._keeper(job):
            save_changed(scratch, job.prepared.stage, f"{self.own_folder}/saved")

    def deliver_shared(self, job: Job) -> None:
        for path in job.prepared.repro.share:
            deliver(path, self._view.private_path)

    def close(self) -> None:
        self._servers.close()
        for view in filter(None, (self._private, *self._others.values())):
            view.close()

    def _attempt(self, job: Job, make: Callable[[Job], Attempt]) -> Attempt:
        for repairs in itertools.count():
            inside = self.prepare(job)
            view, on_leftovers = self._view, bool(self._writes)
            self._interceptor.is_in_the_way = False
            if view.policy:
                view.policy.refused.clear()
            try:
                with view.entered():
                    attempt = make(inside)
            finally:  # a database's journal above all
                self.deliver_shared(job)
            cwd = inside.prepared.repro.cwd or f"{self._slot}/scratch"
            if attempt.crash and self._interceptor.is_in_the_way:
                self._interception.leave_alone(job.prepared)
                self._made_for = None
                continue
            # Waiting for the turn may have caused the timeout. A retry has the turn already.
            if self._servers.has_kept_waiting() and missed_a_deadline(attempt):
                self._keep_writes(job)
                continue
            breakage = find_breakage(attempt, view, cwd, self._slot)
            is_mended = breakage and self._mend(breakage, job, attempt)
            if repairs >= _MOST_REPAIRS or not (is_mended or self._missed_a_mount(attempt, cwd)):
                break
            self._keep_writes(job)
            self._made_for = None
        attempt = view.outward(attempt)
        if breakage:
            self._made_for = None
            return Attempt(Outcome.ERROR, reason=str(breakage), output=attempt.output)
        return replace(
            attempt,
            view=view.kind,
            writes=self._list_writes(job),
            on_leftovers=on_leftovers,
            notes=(*attempt.notes, *self._notes()),
        )

    def _watch_programs(self, job: Job) -> None:
        def keep(inner: InnerCommand, call: Call) -> InnerCommand:
            with self._interceptor.holding():
                writes = self._own_writes(job)
                return with_installed(inner, call, self._view, writes, self.own_folder)

        # Where one test is wanted, the wrapper's own choice of tests need not be waited for.
        stops = bool(job.prepared.repro.test or job.surroundings.test_order)
        self._programs.begin(keep if job.seeks_tests else None, stops)

    def _notes(self) -> Iterator[str]:
        if policy := self._view.policy:
            yield from list(policy.notes)
            policy.notes.clear()
            for folder in list(dict.fromkeys(map(os.path.dirname, list(policy.refused))))[:3]:
                yield f"the view refused its writes in {one_line(folder, 200)}, which is not shared"

    def _keeper(self, job: Job) -> KeptWrites | None:
        """Return what keeps this job's writes, or None until an attempt reaches a server.

        Once an attempt has reached a server, later ones may use the same connection.
        """
        top = job.prepared.server_access.keep_in
        if not self._kept or self._kept.top != top:
            self._kept = KeptWrites(top) if top and self._servers.has_reached_one else None
        return self._kept

    def _keep_writes(self, job: Job) -> str | None:
        if not (keeper := self._keeper(job)):
            return None
        saved, cwd = f"{self.own_folder}/saved", job.prepared.repro.cwd or ""
        files = list(files_at("", saved))
        for path in (write.path.rstrip("/") for write in self._own_writes(job)):
            if private := self._view.private_path(path):
                is_near = bool(cwd) and is_within(path, cwd)
                files += files_at(os.path.relpath(path, cwd) if is_near else f"root{path}", private)
        try:
            return keeper.add(files)
        except OSError as error:
            raise CannotRun(
                f"it reached a server, and what it wrote cannot be kept: {error}",
                "Make room for the store, or give --share the files that it writes.",
            ) from None
        finally:
            remove_tree(saved)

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
            view = self._private = self._private or self._overlay() or self._copy(restricted=True)
        try:
            view.reset(prepared)
        except OSError:
            if not isinstance(view, OverlayView):
                raise
            self._private = None
            view.close()
            view = self._private = self._copy(restricted=True)
            view.reset(prepared)
        return view

    def _overlay(self) -> View | None:
        holding = self._interceptor.holding if can_intercept() else None
        with self._interceptor.paused():
            if not may_mount(self._folder):
                return None
            return OverlayView(self._slot, self._folder, self.own_folder, holding)

    def _copy(self, restricted: bool) -> View:
        if restricted and not can_protect_a_copy():
            raise unprotected_files()
        folder = tempfile.mkdtemp(prefix="", dir=self._slot)
        policy = CopyWrites(self._interceptor.holding, folder) if can_intercept() else None
        return CopyView(self._slot, folder, restricted, policy)

    def _mend(self, breakage: Breakage, job: Job, attempt: Attempt) -> bool:
        """Try to remove the cause of a breakage, and return whether a retry may get further."""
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

    def _own_writes(self, job: Job) -> Iterator[Write]:
        """Return the writes that the program made in the view, other than to what is shared."""
        shared = job.prepared.repro.share
        writes = filter(is_program_write, self._view.writes())
        return (write for write in writes if not is_shared(write.path.rstrip("/"), shared))

    def _list_writes(self, job: Job) -> tuple[Write, ...]:
        """Return the program's writes, up to a limit. A slow listing is refreshed less often."""
        began = time.monotonic()
        if began >= self._listing_due:
            found = list(itertools.islice(self._own_writes(job), 10 * MOST_WRITES))
            found.sort(key=lambda write: (write.effect is Effect.CREATED, write.path))
            self._writes = tuple(found[:MOST_WRITES])
            self._listing_due = began + (time.monotonic() - began) / _LISTING_SHARE
        return self._writes
