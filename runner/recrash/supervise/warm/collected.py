"""The warm parent for orders of tests: a pytest that has collected their files."""

from dataclasses import replace
from typing import Any

from recrash.model.job import Job, Surroundings
from recrash.model.order import ends_after_a_test, files_of
from recrash.supervise.execution import WatcherState
from recrash.supervise.process.launch import Launch, Plan
from recrash.supervise.warm.parent import CannotFork, Parent, check_system
from recrash.workspace.view.slot import SlotView, is_the_programs

# These may be installed after the collection, which has no forks if it draws a number.
_LATE_HOOKS = ("random_seed", "split")


class _CollectingParent(Parent):
    PARTING_SECONDS = 30.0  # it ends its session, which undoes what the suite set up

    def _command(self, plan: Plan, handed: tuple[int, ...]) -> Launch:
        return replace(plan, serves=handed).begin()

    def _request(self, plan: Plan) -> dict[str, Any]:
        plan.begin()
        return {
            "tests": plan.tests,
            "hooks": {n: s for n, s in plan.hooks.items() if n in _LATE_HOOKS},
        }


class CollectedParent:
    """A job slot's one parent of this kind. It lasts while the jobs collect the same files."""

    def __init__(self, state: WatcherState, slot: SlotView) -> None:
        self._state, self._slot = state, slot
        self.parent: Parent | None = None
        self._made_for: object = None

    def prepare(self, job: Job) -> None:
        """Leaves `parent` as the job needs it, or none. Raises CannotFork.

        A parent may write as it ends, so this comes before the view is reset for the job.
        """
        if not (job.warm and job.surroundings.after_collection):
            return self.dismiss()
        _check(job)
        repro, order = job.prepared.repro, job.surroundings.test_order
        made_for = (job.prepared.id, repro.steps, repro.env, files_of(order), files_of(order[-1:]))
        if made_for != self._made_for or not self.parent or self.parent.service_left <= 0:
            self.dismiss()
            asked = replace(job.surroundings, state_probe=None, hooks={})
            self._start(replace(job, surroundings=asked))
            self._made_for = made_for
        return None

    def _start(self, job: Job) -> None:
        inside, view = self._slot.prepare(job), self._slot.view
        parent = _CollectingParent(self._state, inside, f"{self._state.own_folder}/collected")
        with view.entered():
            parent.start(inside, self._slot.restriction)
        self.parent = parent
        if any(map(is_the_programs, view.writes())):
            raise CannotFork("collecting the tests wrote files, which its forks would lack")

    def dismiss(self) -> None:
        parent, self.parent = self.parent, None
        if parent:
            parent.close()


def _check(job: Job) -> None:
    check_system()
    repro, asked = job.prepared.repro, job.surroundings
    if repro.real_files or not repro.cwd:
        raise CannotFork("it runs on the real files, or in a new folder each time")
    if len(repro.steps) > 1 or repro.steps[0].edits or job.prepared.stdin:
        raise CannotFork("it has several steps, an edit or an input")
    others = replace(
        asked,
        test_order=(),
        collects_as_usual=False,
        order_ends_on=None,
        state_probe=None,
        alone=False,
        hooks={name: each for name, each in asked.hooks.items() if name not in _LATE_HOOKS},
    )
    if others != Surroundings(after_collection=True, fresh_view=True):
        raise CannotFork("a factor must act from the interpreter's start")
    if asked.state_probe and not ends_after_a_test(asked.test_order):
        raise CannotFork("what an import changes is seen only while it is made")
