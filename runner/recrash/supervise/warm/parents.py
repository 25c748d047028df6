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

# Forks share their parent's hash seed and addresses, so parents are replaced for variety. To bound
# the cost, each serves for this many times as long as it took to start.
SERVICE_PER_START = 20
# A short run would then see only one parent. So a slot's first parents serve 1, 2, 4, ... forks,
# until their starts have taken this many seconds in all.
SECONDS_FOR_VARIETY = 1.5


class Parents:
    """The warm parents of one job slot, at most one of each kind."""

    def __init__(self, state: WatcherState, slot: SlotView) -> None:
        self._state, self._slot = state, slot
        self._parents: dict[Hashable, Parent] = {}  # the most recently used last
        self._refusals: dict[Hashable, str] = {}
        self._collected: Parent | None = None  # the one for the job that is under way
        self._numbers = itertools.count(1)
        self._replaced_early: list[float] = []  # how long each had taken to start

    def prepare(self, job: Job) -> None:
        """Dismiss conflicting parents, and start a collecting parent if the job needs one.

        Call it for every job, before the view is prepared. Raises CannotFork.
        """
        kind = job.parent_key if job.warm and is_collected_first(job) else None
        for other, parent in list(self._parents.items()):
            # Another session would undo what this one has set up outside the view.
            if other != kind and isinstance(parent, CollectingParent) and parent.keeps_session:
                self.dismiss(parent)
        if job.warm:
            _check(job)
        if kind and not self._reusable_parent(kind, job):
            collecting = CollectingParent(self._state, job, self._name())
            self._add(
                kind, collecting, lambda: collecting.collect(job.for_its_parent(), self._slot)
            )
        self._collected = self._parents.get(kind)

    def parent_for(self, job: Job) -> Parent:
        """Return the parent that will fork for a job, starting one if necessary.

        Call it inside the view, with the job as the view sees it. Raises CannotFork.
        """
        restriction = self._slot.restriction
        if not (parent := self._collected):
            kind = kind_of(job.for_its_parent(), self._state, restriction)
            if not (parent := self._reusable_parent(kind, job)):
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

    def _reusable_parent(self, kind: Hashable, job: Job) -> Parent | None:
        """Return the running parent of this kind, or None if there is none or it is retired."""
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
    """Tell whether a job should see varied hash seeds and addresses.

    It should if it runs the program as it is: not as a search's guess, in a given test order or
    with a pinned hash seed.
    """
    asked = job.surroundings
    is_pinned = launch.variable(launch.HASH_SEED, job, state.inherited) not in (None, "", "random")
    return not (asked.is_guess or asked.test_order or is_pinned)


def _check(job: Job) -> None:
    """Raise CannotFork if no warm parent could serve this job."""
    if system() != "linux":
        raise CannotFork("only on Linux is it safe to fork an interpreter")
    if need := job.surroundings.needs_a_fresh_interpreter:
        raise CannotFork(f"{need} must be set before the interpreter starts")
    if is_collected_first(job):
        check_tests(job)
