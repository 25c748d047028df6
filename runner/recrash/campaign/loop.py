"""The loop that every command's attempts go through."""

import contextlib
import itertools
import os
import random
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from recrash.campaign.arm import Arm
from recrash.campaign.interference import OverlapCheck, Split
from recrash.campaign.known_bugs import KnownBugs
from recrash.campaign.order import Order, next_arm
from recrash.campaign.outcomes import OutcomeRecorder
from recrash.campaign.progress import Progress
from recrash.campaign.results import ResultJudge
from recrash.campaign.rules import UNLIMITED, Rule, within
from recrash.campaign.servers import ServerRules
from recrash.campaign.wrappers import Unwrapped, Wrappers
from recrash.envs import Preparer
from recrash.executors import Executor
from recrash.factors import surroundings_for
from recrash.factors.surroundings import merged
from recrash.model.attempt import Attempt, AttemptAtAWrapper, Outcome
from recrash.model.crash import Crash
from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.job import Job, Substitute, Surroundings
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.model.stored import Role
from recrash.model.text import counted
from recrash.signature import Signer
from recrash.store import Reader, Recorder
from recrash.workspace.files import with_substitutes
from recrash.workspace.provenance import SourceGuard, provenance_of

T = TypeVar("T")

_TICK = 0.2
_LEAST_HANG_SECONDS = 1.0
_SECONDS_ALONE = 60.0  # for lone attempts beyond those that were asked for


@dataclass(slots=True)
class _UnderWay:
    arm: Arm
    number: int
    alone: bool
    is_isolated: bool  # it has one of a cluster's machines to itself
    overlapped: bool
    surroundings: Surroundings
    began: float = field(default_factory=time.monotonic)


class _Disturbed(Exception):
    """Raised when overlapping attempts interfered, once they have been moved out of the tally."""


class Campaign:
    """Starts, counts and stores every attempt of one command, within its budget."""

    def __init__(
        self,
        *,
        executor: Executor,
        preparer: Preparer,
        recorder: Recorder,
        reader: Reader,
        signer: Signer,
        progress: Progress,
        budget: float | None = None,
        warm: bool = False,
        redactor: Redactor,
        stdin: bytes = b"",
        may_overlap: Callable[[Repro], bool] = lambda _: True,
        servers: ServerRules | None = None,
    ) -> None:
        self.servers = servers or ServerRules()
        self.signer = signer
        self.bugs = KnownBugs(reader, signer)
        self._outcomes = OutcomeRecorder(recorder, reader, signer, redactor, self.bugs)
        self.results = ResultJudge(self._relabel)
        self.progress = progress
        self.recorder = recorder
        self.reader = reader
        self.warm = warm
        self.stdin = stdin
        self.attempts = 0  # passes and failures, over all arms
        self._executor = executor
        self.redactor = redactor
        self._may_overlap = may_overlap
        self._checks_overlap = False
        self._seen_alone: dict[str, set[str]] = defaultdict(set)  # signatures, by repro
        self._apart: set[str] = set()  # the repros whose attempts are made one at a time
        self._preparer = preparer
        self.wrappers = Wrappers(preparer.new_folder)
        self._deadline = time.monotonic() + budget if budget else float("inf")
        self._tickets = itertools.count()
        self._under_way: dict[int, _UnderWay] = {}
        self._commits: dict[str, str | None] = {}
        self._random = random.Random()
        self._held: Arm | None = None  # next to start, once it can be alone

    @property
    def jobs(self) -> int:
        return max(1, self._executor.slots)

    def jobs_for(self, repro: Repro) -> int:
        """Return how many of this repro's attempts can run at once."""
        return self.jobs if self._may_overlap(repro) and not self.servers.takes_turns(repro) else 1

    @property
    def is_local(self) -> bool:
        return not self._executor.is_cluster

    @property
    def time_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes for an investigation's answer about how its attempts were made."""
        note = "Attempts that overlapped failed in a way that lone ones did not, so all were alone."
        wrappers = dict.fromkeys(f"{each}." for each in self.wrappers.notes.values())
        others = map(self.redactor.hide, (*self.servers.notes(), *wrappers))
        return (*[note] * bool(self._apart), *others)

    def set_budget(self, seconds: float) -> None:
        """End the budget `seconds` from this moment.

        This serves a command whose default budget depends on what its first attempts showed.
        """
        self._deadline = time.monotonic() + seconds

    def arm(
        self,
        repro: Repro,
        *,
        warm: bool | None = None,
        role: Role = Role.EXPERIMENT,
        series: int | None = None,
        substitutes: Mapping[str, Substitute] | None = None,
        again: bool = False,
    ) -> Arm:
        """Build the repro's environment, run its setup, and return an arm for it.

        `again` says that an earlier arm has run this setup. Raises CannotRun or OutOfTime.
        """
        if not self.time_left:
            raise OutOfTime("the budget ended before it was prepared")
        try:
            prepared = self._preparer.prepare(repro, self._deadline, again)
        except CannotRun as error:
            error.problem = self.redactor.hide_printed(error.problem)
            error.args = (error.problem, error.cure, error.place)
            raise error from None
        series = series or self.recorder.add_series(role, self.redactor.hide_in_repro(repro))
        known = self.reader.context(series).provenance.modules  # of a run that is resumed
        sources = SourceGuard(repro, provenance_of(repro, self._commits, known))
        access = self.servers.access(series, repro)
        prepared = replace(prepared, stdin=self.stdin, server_access=access)
        if substitutes:  # keep the id, which is new already and by which a cluster knows it
            prepared = replace(with_substitutes(prepared, substitutes), id=prepared.id)
        arm = Arm(prepared, series, self.warm if warm is None else warm, sources, role)
        if self._checks_overlap and role is not Role.CONFIRMATION:
            arm.overlap = OverlapCheck(self._seen_alone[repro.name], self.jobs)
        self._record_provenance(arm)
        return arm

    def vary(
        self, arm: Arm, repro: Repro, *, warm: bool = False, role: Role = Role.EXPERIMENT
    ) -> Arm:
        """Return an arm that shares another's environment and stage.

        `repro` may differ only in how it is attempted. `setup` does not run again, and releasing
        either arm releases both.
        """
        series = self.recorder.add_series(role, self.redactor.hide_in_repro(repro))
        varied = Arm(replace(arm.prepared, repro=repro), series, warm, arm.sources, role)
        self._record_provenance(varied)
        return varied

    def control(self, arm: Arm, asks: Surroundings) -> Arm:
        """Return an arm for uncounted attempts at the same repro, alone or in fresh views."""
        control = self.vary(arm, arm.repro, warm=arm.warm, role=Role.CONTROL)
        control.asks, control.judges_results = asks, False
        return control

    def merge(self, control: Arm, into: Arm) -> None:
        """Move a control's attempts into another arm, where they are counted."""
        for attempt in self.recorder.move_attempts(control.series, into.series):
            into.settle(into.start())
            into.count(self.reader.attempt(attempt).attempt)

    def is_apart(self, arm: Arm) -> bool:
        """Tell whether an arm's attempts run one at a time because overlapping ones interfered."""
        return not self._apart.isdisjoint((arm.repro.name, ""))

    def retry_without_overlap(self, work: Callable[[], T], together: bool = True) -> T:
        """Call `work`, and call it again if its failures turn out to need the overlap of attempts.

        From then on that repro's attempts are made one at a time, or with `together` those of every
        repro. The check covers the arms that `work` makes.
        """
        self._checks_overlap = True
        try:
            while True:
                try:
                    return work()
                except _Disturbed:
                    self._apart.update([""] if together else [])
        finally:
            self._checks_overlap = False

    def release(self, arm: Arm) -> None:
        """Free the disk space of an arm that will not be sampled again."""
        self._preparer.release(arm.prepared)

    def sample(
        self,
        rules: Mapping[Arm, Rule],
        *,
        order: Order = Order.INTERLEAVED,
        cancel_surplus: bool = False,
        on_attempt: Callable[[Arm, Attempt], None] | None = None,
    ) -> bool:
        """Make attempts until no arm's rule wants more. Return False if the budget ended first.

        When a rule is satisfied, the attempts under way are still awaited and counted: dropping
        them would favour whichever outcome is quicker. `cancel_surplus` drops only those that
        started after the last one to finish, which is as if they had never started.
        """
        arms = list(rules)
        wanted = {arm: rule(arm.tally) for arm, rule in rules.items()}
        try:
            while self.time_left:
                self._fill(wanted, order)
                if not self._under_way:
                    self._settle_overlap(arms)
                    return True
                self.progress.update(arms, wanted)
                with contextlib.suppress(Unwrapped):
                    for arm, attempt in self.collect():
                        if on_attempt and not _is_only_a_reference(attempt):
                            on_attempt(arm, attempt)
                        wanted[arm] = rules[arm](arm.tally)
                if cancel_surplus:
                    self._cancel(lambda work: _is_surplus(work, wanted[work.arm]))
            return all(arm.tally.attempts >= count for arm, count in wanted.items())
        except KeyboardInterrupt:
            self.keep_stacks_of_hang()
            raise
        finally:
            self.cancel_all()

    def try_to_start(self, arm: Arm) -> bool:
        """Start one attempt for `collect` to return, and tell whether it could start.

        It cannot start beside another if either must be alone.
        """
        # An attempt that must be alone is the only one under way, so look no further.
        only = next(iter(self._under_way.values())) if len(self._under_way) == 1 else None
        surroundings = merged(surroundings_for(arm.repro.factors), arm.asks)
        # A factor asks for a machine to itself. A check of overlap asks for every machine,
        # since attempts may meet in a database or on a shared disk.
        is_isolated = surroundings.alone and self._executor.is_cluster
        alone = arm.asks.alone or self._runs_alone(arm) or (surroundings.alone and not is_isolated)
        if (only and only.alone) or (alone and self._under_way):
            return False
        if only and not only.is_isolated:
            only.overlapped = True
        self._unwrap(arm)
        seeks_tests = self.is_local and self.wrappers.is_open(arm.prepared)
        seed, number = self._random.getrandbits(62), arm.start()
        if arm.teardown and arm.teardown.skips(number):
            surroundings = replace(surroundings, skips_exit=True)
        job = Job(arm.prepared, seed, surroundings, arm.warm, seeks_tests=seeks_tests)
        ticket = next(self._tickets)
        overlapped = bool(self._under_way) and not is_isolated
        self._under_way[ticket] = _UnderWay(
            arm, number, alone, is_isolated, overlapped, surroundings
        )
        self._executor.submit(ticket, job)
        return True

    def collect(self) -> Iterator[tuple[Arm, Attempt]]:
        """Wait briefly for attempts to finish, and yield each once it is counted and stored.

        Raises Unwrapped if an arm's command turns out to be a wrapper around a test runner.
        """
        unwrapped = set()
        for ticket, unsigned in self._executor.collect(min(_TICK, self.time_left)):
            work = self._under_way.pop(ticket)
            self.wrappers.take(work.arm.prepared, work.surroundings, unsigned)
            if isinstance(unsigned, AttemptAtAWrapper):
                unwrapped.add(work.arm.prepared.id)
                work.arm.cancel(work.number)
            elif not self._was_edited(work, unsigned):
                attempt = self._count(work, unsigned)
                self._set_aside_skipped_teardowns(work, attempt)
                self._set_apart_if_disturbed(work.arm)
                yield work.arm, attempt
        if unwrapped:
            self._cancel(lambda work: work.arm.prepared.id in unwrapped)
            raise Unwrapped

    def past_any_wrapper(self, arm: Arm, work: Callable[[], T]) -> T:
        """Call `work`, and call it again if its attempts show the arm's command to be a wrapper."""
        try:
            return work()
        except Unwrapped:
            self._unwrap(arm)
            return work()

    def _unwrap(self, arm: Arm) -> None:
        """Make an arm bypass its wrapper, if an attempt has shown that it can."""
        if (prepared := self.wrappers.applied_to(arm.prepared)) is not arm.prepared:
            self.redactor.learn(prepared.repro)
            arm.prepared = prepared
            self._record_provenance(arm)

    def cancel_all(self) -> None:
        self._cancel(lambda _: True)

    def cancel(self, arms: Collection[Arm]) -> None:
        """End these arms' attempts that are under way."""
        self._cancel(lambda work: work.arm in arms)

    def keep_stacks_of_hang(self) -> None:
        """Store the stacks of the oldest attempt that has taken twice as long as is usual."""
        for ticket, work in self._under_way.items():
            usual = work.arm.tally.seconds / max(work.arm.tally.attempts, 1)
            if time.monotonic() - work.began > max(_LEAST_HANG_SECONDS, 2 * usual):
                self.progress.say("reading the stacks of the attempt that was still running")
                attempt = self._executor.interrupt(ticket)
                if attempt and attempt.outcome is Outcome.CANCELLED:
                    self._outcomes.record_interrupted(work.arm.series, work.number, attempt)
                return

    def _fill(self, wanted: Mapping[Arm, int], order: Order) -> None:
        """Start attempts until the executor is full, no more are wanted, or one has to wait."""
        while len(self._under_way) < max(1, self._executor.capacity):
            waiting = [arm for arm, n in wanted.items() if arm.started < n and not arm.broken]
            if not waiting:
                return
            arm = self._held if self._held in waiting else next_arm(order, waiting, wanted)
            self._held = None if self.try_to_start(arm) else arm
            if self._held:
                return

    def _runs_alone(self, arm: Arm) -> bool:
        if self.is_apart(arm) or not self._may_overlap(arm.repro):
            return True
        if self.servers.takes_turns(arm.repro):
            return True
        # A shared path that is not there yet cannot be the same in two views.
        if not arm.tally.attempts and not all(map(os.path.exists, arm.repro.share)):
            return True
        return bool(self._checks_overlap and arm.overlap and arm.overlap.suspects())

    def _settle_overlap(self, arms: Sequence[Arm]) -> None:
        """Make the lone attempts that overlap checks still need once the rules are satisfied."""
        for arm in arms if self._checks_overlap else ():
            if arm.role is Role.MEASUREMENT and arm.servers.reached:
                continue  # a server gets no more attempts than were asked for
            if (check := arm.overlap) and check.suspects(at_the_end=True) and not arm.broken:
                self._try_alone(arm, check)

    def _try_alone(self, arm: Arm, check: OverlapCheck) -> None:
        def is_open() -> bool:
            return bool(check.suspects(at_the_end=True)) and not check.blames_overlap

        def count(_: Arm, attempt: Attempt) -> None:
            if not attempt.reason:
                check.add(attempt)

        self.progress.say(f"trying {arm.repro.label} with nothing else running")
        rule = within(_SECONDS_ALONE, lambda _: UNLIMITED if is_open() else 0)
        self.sample({self.control(arm, Surroundings(alone=True)): rule}, on_attempt=count)
        self._set_apart_if_disturbed(arm)
        check.give_up()

    def _set_aside_skipped_teardowns(self, work: _UnderWay, attempt: Attempt) -> None:
        arm, has_skipped = work.arm, work.surroundings.skips_exit
        if arm.teardown and (numbers := arm.teardown.add(work.number, attempt, has_skipped)):
            aside = self.control(arm, arm.asks).series
            self.recorder.move_attempts(arm.series, aside, numbers=set(numbers))
            arm.restore(self.reader.series(arm.series))

    def _set_apart_if_disturbed(self, arm: Arm) -> None:
        """Stop counting an arm's overlapped attempts, if they have got in each other's way.

        Those that passed go too, so that the rate of the rest is unbiased.
        """
        if not (self._checks_overlap and arm.overlap and arm.overlap.blames_overlap):
            return
        apart = self.vary(arm, arm.repro, warm=arm.warm, role=Role.OVERLAP)
        self.recorder.move_attempts(arm.series, apart.series, only_overlapped=True)
        arm.overlap, arm.leftovers = None, Split()
        self.results.forget_overlapped(arm)
        arm.restore(self.reader.series(arm.series))
        self._apart.add(arm.repro.name)
        raise _Disturbed

    def _was_edited(self, work: _UnderWay, attempt: Attempt) -> bool:
        """Tell whether the arm's program has been edited, and if so drop this attempt.

        Attempts at two programs must not be counted as one. An experiment raises CannotRun, while
        an arm in any other role just stops.
        """
        arm, known = work.arm, work.arm.sources.provenance
        if not arm.stopped and (path := arm.sources.edited(attempt.modules)):
            made = counted(arm.tally.attempts, "attempt")
            problem = f"{os.path.relpath(path)} was edited while it ran, after {made}"
            error = CannotRun(problem, "Run it again, to measure the program as it is now.")
            if arm.role is Role.EXPERIMENT:
                arm.cancel(work.number)
                raise error
            arm.stopped, arm.tally.last_error = True, str(error)
        if arm.stopped:
            arm.cancel(work.number)
        elif arm.sources.provenance is not known:
            self._record_provenance(arm)
        return arm.stopped

    def _record_provenance(self, arm: Arm) -> None:
        provenance = arm.sources.provenance
        variables = self.redactor.hide_variables(provenance.variables)
        environment = arm.prepared.environment
        self.recorder.describe(arm.series, environment, replace(provenance, variables=variables))

    def _count(self, work: _UnderWay, attempt: Attempt) -> Attempt:
        arm, expect = work.arm, work.arm.repro.expect
        modules = arm.sources.among_known(attempt.modules)
        attempt = replace(attempt, overlapped=work.overlapped, modules=modules)
        arm.settle(work.number)
        attempt = self.servers.judged(arm.prepared, attempt)
        attempt = self.results.judged(arm, work.number, attempt)
        attempt, is_expected = self._outcomes.record(
            arm.repro, arm.series, work.number, attempt, arm.unknown
        )
        is_described = expect.types or expect.message or expect.signatures
        if is_expected and is_described and attempt.signature:
            self._seen_alone[arm.repro.name].add(attempt.signature.id)  # the user vouches for it
        if not _is_only_a_reference(attempt):
            arm.count(attempt)
        arm.servers.add(attempt)
        self.attempts += bool(attempt.result) or attempt.outcome in (Outcome.PASSED, Outcome.FAILED)
        return attempt

    def _relabel(self, arm: Arm, numbers: Sequence[int], crash: Crash | None) -> None:
        self._outcomes.relabel(arm.repro, arm.series, numbers, crash)
        arm.restore(self.reader.series(arm.series))

    def _cancel(self, chosen: Callable[[_UnderWay], bool]) -> None:
        for ticket, work in list(self._under_way.items()):
            if chosen(work):
                del self._under_way[ticket]
                work.arm.cancel(work.number)
                self._executor.cancel(ticket)


def _is_only_a_reference(attempt: Attempt) -> bool:
    """Tell whether an attempt only supplied the result that the next is compared with."""
    return attempt.outcome is Outcome.CANCELLED and attempt.result is not None


def _is_surplus(work: _UnderWay, wanted: int) -> bool:
    return work.arm.tally.attempts >= wanted and work.number > work.arm.highest_finished
