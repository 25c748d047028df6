"""The process that makes attempts. It starts, traces and reaps all of a repro's processes."""

import contextlib
import itertools
import logging
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing.connection import Connection

from recrash.capture.core_files import forbid_core_files
from recrash.model.attempt import Attempt, Outcome
from recrash.model.errors import CannotRun
from recrash.model.job import Job
from recrash.supervise.execution import Abandoned, Cancelled, Execution, Method, WatcherState
from recrash.supervise.judge.cut_writes import with_cut_writes
from recrash.supervise.judge.device_faults import with_launching_line
from recrash.supervise.observe.edits import draw_delays
from recrash.supervise.observe.observers import CannotTrace
from recrash.supervise.process import guard, launch, spawn, tree
from recrash.supervise.process.helper import copy_helper
from recrash.supervise.warm.collected import CollectingParent
from recrash.supervise.warm.parent import CannotFork, Parent
from recrash.supervise.warm.parents import Parents
from recrash.workspace.files import folders_of
from recrash.workspace.folders import remove_tree
from recrash.workspace.opened import ReadWatch
from recrash.workspace.view.slot import SlotView

NEEDS_PTRACE_ITSELF = "LeakSanitizer does not work under ptrace"
SPIN = (sys.executable, "-I", "-S", "-c", "while True: pass")


def serve(jobs: Connection, root: str) -> int:
    """Answer each job with its attempt, and with whether this process should be replaced."""
    logging.getLogger(__name__).info("supervisor started")
    view = SlotView(root)
    try:
        watcher = _Watcher(jobs, root, view)
        with contextlib.closing(watcher), contextlib.suppress(EOFError, Abandoned):
            job = Job(*jobs.recv())
            while True:
                jobs.send(watcher.answer(job))
                while not (message := jobs.recv()):  # an empty one cancels the job before it
                    continue
                prepared, *rest = message  # None while it stays the same
                job = Job(prepared or job.prepared, *rest)
    finally:  # in case the guardian was killed first
        tree.kill_descendants()
        view.close()
        remove_tree(root)
    return 0


class _Watcher:
    def __init__(self, jobs: Connection, root: str, view: SlotView) -> None:
        tree.adopt_orphans()
        forbid_core_files()
        self._state = WatcherState(
            root=root,
            own_folder=view.own_folder,
            helper=copy_helper(view.own_folder),
            inherited=dict(os.environ),
            caller=jobs.fileno(),
            child_events=child_events(),
        )
        self._view = view
        self._parents = Parents(self._state, view)
        self._numbers = itertools.count(1)
        self._untraceable: dict[str, str] = {}  # a repro's label -> why

    def answer(self, job: Job) -> tuple[Attempt, bool]:
        started, retiring = time.time(), False
        try:
            if job.surroundings.guard:
                guard.library()
            attempt = self._attempt_warm_or_fresh(job)
            inherited = self._state.inherited
            attempt = with_launching_line(attempt, job, inherited, self._attempt_warm_or_fresh)
        except Cancelled:
            self._view.discard_writes()
            attempt = Attempt(Outcome.CANCELLED)
        except CannotRun as error:
            attempt = Attempt(Outcome.ERROR, reason=str(error))
        except OSError as error:
            attempt, retiring = Attempt(Outcome.ERROR, reason=str(error)), True
        except Exception as error:
            reason = f"recrash failed while it watched: {error!r}"
            attempt = Attempt(Outcome.ERROR, reason=reason, output=traceback.format_exc())
            retiring = True
        attempt = replace(
            attempt,
            started=started,
            host=os.uname().nodename,
            seed=job.seed,
            edit_delays=tuple(d for step in draw_delays(job) for d in step if d is not None),
        )
        return attempt, retiring or not os.path.isdir(self._state.helper)

    def close(self) -> None:
        self._parents.close()

    def _attempt_warm_or_fresh(self, job: Job) -> Attempt:
        try:
            self._parents.prepare(job)
            return self._view.attempt(job, self._attempt_in)
        except CannotFork as refusal:
            attempt = self._attempt_warm_or_fresh(replace(job, warm=False))
            note = f"made in a fresh interpreter, not a warm one: {refusal}"
            return replace(attempt, notes=(*attempt.notes, note))

    def _attempt_in(self, job: Job) -> Attempt:
        job = launch.with_python_steps(job, self._state.inherited)
        method = Method(spawn.inheritance_for(job), restriction=self._view.restriction)
        if not (job.surroundings.watch_reads and job.prepared.repro.cwd):
            return self._attempt(job, method)
        folders = [*folders_of(job.prepared.repro), *job.surroundings.data_folders]
        with contextlib.closing(ReadWatch(folders)) as reads:
            attempt = self._attempt(job, replace(method, on_tick=reads.collect))
            return replace(attempt, files_read=reads.paths())

    def _attempt(self, job: Job, method: Method) -> Attempt:
        if job.surroundings.guard:
            return guard.on_both_sides(job, lambda each: self._capture(each, method))
        return self._fork(job, method) if job.warm else self._capture(job, method)

    def _fork(self, job: Job, method: Method) -> Attempt:
        parent = self._parents.parent_for(job)
        try:
            attempt = self._capture(job, replace(method, spawn=parent.spawn), parent)
        except CannotFork:
            self._parents.dismiss(parent)
            raise
        parent.forks += 1
        parent.seconds_served += attempt.seconds
        notes = attempt.notes + parent.notes
        return replace(attempt, warm=True, hash_seed=parent.hash_seed, notes=notes)

    def _capture(self, job: Job, method: Method, parent: Parent | None = None) -> Attempt:
        """Run the attempt under ptrace, or without it if tracing breaks this repro."""
        repro = job.prepared.repro
        if repro.label not in self._untraceable:
            try:
                attempt = self._execute(job, method, parent)
                if repro.capture != "auto" or NEEDS_PTRACE_ITSELF not in attempt.output:
                    return attempt
                self._untraceable[repro.label] = NEEDS_PTRACE_ITSELF
            except CannotTrace as refusal:
                self._untraceable[repro.label] = str(refusal)
        untraced = replace(method, untraceable=self._untraceable[repro.label])
        return self._execute(job, untraced, parent)

    def _execute(self, job: Job, method: Method, parent: Parent | None) -> Attempt:
        with contextlib.ExitStack() as undo:
            places = []
            for copy in range(job.surroundings.copies):
                journal = f"{self._state.own_folder}/journal-{copy}"
                if isinstance(parent, CollectingParent) and not copy:
                    places.append(undo.enter_context(parent.first_place(journal)))
                else:
                    private, helper = (
                        f"{self._state.root}/{next(self._numbers)}",
                        self._state.helper,
                    )
                    undo.callback(remove_tree, private)
                    place = launch.make_place(job, private, helper, journal, method.restriction)
                    places.append(place)
                if scratch := places[-1].scratch:
                    undo.callback(self._view.save_scratch, job, scratch)
            if job.surroundings.busy_neighbours:
                undo.enter_context(self._busy_neighbours(job, method.inheritance))
            asked = job.surroundings
            rehearsal = replace(asked, hooks={**asked.hooks, **asked.rehearsal_hooks})
            earlier = [
                Execution(self._state, replace(job, surroundings=rehearsal), places, method).run()
                for _ in range(asked.rehearsals)
            ]
            attempt = Execution(self._state, job, places, method).run()
            return with_cut_writes(attempt, earlier[-1].sightings) if earlier else attempt

    @contextlib.contextmanager
    def _busy_neighbours(self, job: Job, inheritance: spawn.Inheritance) -> Iterator[None]:
        spinners: set[int] = set()
        try:
            with spawn.inherited_by_children(spawn.Inheritance(inheritance.cpus)):
                for _ in range(job.surroundings.busy_neighbours):
                    spinners.add(spawn.start(launch.Launch(SPIN, self._state.inherited, "/"), 1))
            self._state.own_processes.update(spinners)
            yield
        finally:
            self._state.own_processes.difference_update(spinners)
            tree.kill_descendants(spare=self._state.own_processes)


def child_events() -> int:
    """Return a descriptor that becomes readable when a child or tracee has something to report."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    return reader
