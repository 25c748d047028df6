"""The warm parent of tests: a pytest that has collected them."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from recrash.model.job import Job
from recrash.model.order import ends_after_a_test
from recrash.supervise.execution import WatcherState
from recrash.supervise.process import launch
from recrash.supervise.process.journal import lasting_entries
from recrash.supervise.process.launch import Launch, Place, Plan
from recrash.supervise.warm.parent import CannotFork, Parent
from recrash.workspace.folders import remove_tree
from recrash.workspace.view.slot import SlotView
from recrash.workspace.view.snapshot import Snapshot, can_be_copied, latest_change

_SECONDS_TO_END_A_SESSION = 30.0


class CollectingParent(Parent):
    """A pytest that has collected its tests, and forks to run them.

    Each fork gets the files that the collection wrote, and normally ends the pytest session. But a
    collection that changed a shared path or reached a server has set up something that no fork may
    undo. Such a parent keeps its session, and ends it when it is dismissed.
    """

    def __init__(self, state: WatcherState, job: Job, name: str) -> None:
        super().__init__(state, job, name)
        # The collection holds paths inside this folder, so every fork gets the same one.
        self.private = f"{state.root}/{name}"
        self.keeps_session = False
        self._collection = b""

    def collect(self, job: Job, slot: SlotView) -> None:
        """Start pytest in a fresh view, and save the files that its collection writes.

        The view's writes are discarded afterwards. Raises CannotFork.
        """
        slot.discard_writes()
        inside = launch.with_python_steps(slot.prepare(job), self._state.inherited)
        self._resources.callback(slot.discard_writes)
        shared = job.prepared.repro.share
        before = latest_change(shared)
        try:
            with slot.view.entered():
                self.start(inside, slot.restriction)
        finally:
            slot.deliver_shared(job)
            is_changed = before is None or latest_change(shared) != before
            self.keeps_session = is_changed or slot.has_reached_a_server
        written = slot.written_paths(job)
        with slot.view.entered():
            self._keep_files(written)
        self._collection = lasting_entries(self._journal)
        slot.discard_writes()

    def _keep_files(self, written: list[str]) -> None:
        if not can_be_copied(written):
            raise CannotFork("collecting the tests wrote more than each fork can be given")
        try:
            self._written = Snapshot(written, f"{self._kept}/written")
            self._scratch = Snapshot([self.private], f"{self._kept}/private")
        except OSError as error:
            raise CannotFork(f"what collecting the tests wrote cannot be copied: {error}") from None
        finally:
            remove_tree(self.private)

    @property
    def exit_grace_seconds(self) -> float:
        return _SECONDS_TO_END_A_SESSION * self.keeps_session

    @property
    def notes(self) -> tuple[str, ...]:
        if not self._drawn_from:
            return ()
        return (f"collecting the tests drew from `{self._drawn_from}`, and forks share that draw",)

    def check(self, job: Job) -> None:
        super().check(job)
        if job.surroundings.copies > 1 and (self._written or not job.prepared.repro.cwd):
            raise CannotFork("its copies would share the files of one collection")

    @contextlib.contextmanager
    def first_place(self, journal: str) -> Iterator[Place]:
        """Restore the files that the collection left, and yield the place where a fork runs."""
        try:
            self._written.restore()
            self._scratch.restore()
            yield replace(self._place, journal=journal)
        finally:
            remove_tree(self.private)

    def _command(self, plan: Plan, handed: tuple[int, ...]) -> Launch:
        return replace(plan, serves=handed, timeout=None).begin()

    def _request(self, plan: Plan) -> dict[str, Any]:
        plan.begin()
        with open(plan.journal, "ab") as journal:
            journal.write(self._collection)
        return {"ends_session": not self.keeps_session}


def check_tests(job: Job) -> None:
    """Raise CannotFork if no pytest that has already collected could serve this job."""
    repro, asked = job.prepared.repro, job.surroundings
    if repro.real_files:
        raise CannotFork("it runs on the real files, where a collection's writes cannot be told")
    if asked.watch_reads:
        raise CannotFork("what a collection reads is seen only while it is made")
    if asked.state_probe and not ends_after_a_test(asked.test_order):
        raise CannotFork("what an import changes is seen only while it is made")


def is_collected_first(job: Job) -> bool:
    """Tell whether a job's only step is pytest, with no edit and no wrapper."""
    first, *others = job.prepared.repro.steps
    return first.runs_pytest and not (others or first.edits or first.wrapped)
