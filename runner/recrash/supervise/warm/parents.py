"""A job slot's warm parents: which one serves a job, and when one is started or replaced."""

import itertools
from collections.abc import Callable, Hashable

from recrash.model.job import MAX_PARENTS, Job
from recrash.supervise.execution import WatcherState
from recrash.supervise.process import launch
from recrash.supervise.warm.collected import CollectingParent, check_tests, is_collected_first
from recrash.supervise.warm.imported import ImportingParent, kind_of
from recrash.supervise.warm.parent import CannotFork, Parent
from recrash.system import system
from recrash.workspace.view.slot import SlotView

# Forks share their parent's hash seed and addresses. It is replaced once it has served for this
# many times as long as it took to start, which bounds the cost of that variety.
SERVICE_PER_START = 20
# A short run would then see only one. So for as long as these seconds of starting last, a slot's
# parents serve 1, 2, 4 and so on.
SECONDS_FOR_VARIETY = 1.5


class Parents:
    def __init__(self, state: WatcherState, slot: SlotView) -> None:
        self._state, self._slot = state, slot
        self._parents: dict[Hashable, Parent] = {}  # the most recently used last
        self._refusals: dict[Hashable, str] = {}
        self._collected: Parent | None = None  # the one for the job that is under way
        self._numbers = itertools.count(1)
        self._replaced_early: list[float] = []  # how long each had taken to start

    def prepare(self, job: Job) -> None:
        """Does what comes before the view is readied for any job. Raises CannotFork."""
        kind = job.parent_key if job.warm and is_collected_first(job) else None
        for other, parent in list(self._parents.items()):
            # Another session would undo what this one has set up outside the view.
            if other != kind and isinstance(parent, CollectingParent) and parent.keeps_session:
                self.dismiss(parent)
        if job.warm:
            _check(job)
        if kind and not self._kept(kind, job):
            collecting = CollectingParent(self._state, job, self._name())
            self._add(
                kind, collecting, lambda: collecting.collect(job.for_its_parent(), self._slot)
            )
        self._collected = self._parents.get(kind)

    def parent_for(self, job: Job) -> Parent:
        """Call it in the view, with the job as it is there. Raises CannotFork."""
        restriction = self._slot.restriction
        if not (parent := self._collected):
            kind = kind_of(job.for_its_parent(), self._state, restriction)
            if not (parent := self._kept(kind, job)):
                new = parent = ImportingParent(self._state, job, self._name(), kind)
                self._add(kind, new, lambda: new.start(job.for_its_parent(), restriction))
        if parent.restriction != restriction:
            self.dismiss(parent)
            raise CannotFork("the view has changed since its parent started")
        parent.check(job)
        return parent

    def dismiss(self, parent: Parent) -> None:
        for kind in [kind for kind, kept in self._parents.items() if kept is parent]:
            self._parents.pop(kind).close()

    def close(self) -> None:
        for parent in list(self._parents.values()):
            self.dismiss(parent)

    def _name(self) -> str:
        return f"parent-{next(self._numbers)}"

    def _kept(self, kind: Hashable, job: Job) -> Parent | None:
        """The parent of this kind, unless there is none that should serve on."""
        if kind in self._refusals:
            raise CannotFork(self._refusals[kind])
        if not (parent := self._parents.pop(kind, None)):
            return None
        if _wants_variety(job, self._state) and self._has_served_enough(parent):
            parent.close()
            return None
        self._parents[kind] = parent
        return parent

    def _has_served_enough(self, parent: Parent) -> bool:
        early = self._replaced_early
        if parent.forks >= 2 ** len(early) and sum(early) + parent.cost <= SECONDS_FOR_VARIETY:
            early.append(parent.cost)
            return True
        return parent.seconds_served >= SERVICE_PER_START * parent.cost

    def _add(self, kind: Hashable, parent: Parent, start: Callable[[], None]) -> None:
        if len(self._parents) >= MAX_PARENTS:  # those that served one job make way first
            self.dismiss(min(self._parents.values(), key=lambda kept: kept.forks > 1))
        try:
            start()
        except BaseException as error:
            parent.close(at_once=not isinstance(error, CannotFork))
            if isinstance(error, CannotFork):
                self._refusals[kind] = str(error)
            raise
        self._parents[kind] = parent


def _wants_variety(job: Job, state: WatcherState) -> bool:
    """Whether a job stands for the program as it is, and is not one guess of a search."""
    asked = job.surroundings
    is_pinned = launch.variable(launch.HASH_SEED, job, state.inherited) not in (None, "", "random")
    return not (asked.is_guess or asked.test_order or is_pinned)


def _check(job: Job) -> None:
    if system() != "linux":
        raise CannotFork("only on Linux is it safe to fork an interpreter")
    if need := job.surroundings.needs_a_fresh_interpreter:
        raise CannotFork(f"{need} must be set before the interpreter starts")
    if is_collected_first(job):
        check_tests(job)
