"""The loop that every command's attempts go through."""

import itertools
import os
import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache

from recrash.campaign.arm import Arm
from recrash.campaign.expectation import is_expected_crash
from recrash.campaign.provenance import provenance_of
from recrash.campaign.rules import Rule
from recrash.envs import Workshop
from recrash.executors import Executor
from recrash.factors import surroundings_for
from recrash.model.attempt import Attempt
from recrash.model.errors import OutOfTime
from recrash.model.job import Environment, Job
from recrash.model.repro import Expect, Repro
from recrash.model.secrets import Secrets, hide_by_name
from recrash.model.stored import Role
from recrash.signature import Signer
from recrash.store import Reader, Recorder

_TICK = 0.2


class Progress:
    """Hears how a run is going. This one says nothing."""

    def say(self, text: str) -> None:
        """What is being done now."""

    def update(self, arms: Sequence[Arm], wanted: Mapping[Arm, int]) -> None:
        """Called often while attempts are made."""


class Order(Enum):
    INTERLEAVED = "interleaved"  # so that a change in machine load falls on all arms alike
    IN_TURN = "in turn"
    LEAST_SETTLED = "least settled"
    SHUFFLED = "shuffled"  # every order is equally likely, which a test between arms relies on


@dataclass(frozen=True, slots=True)
class _UnderWay:
    arm: Arm
    number: int
    alone: bool


class Campaign:
    def __init__(
        self,
        *,
        executor: Executor,
        workshop: Workshop,
        recorder: Recorder,
        reader: Reader,
        signer: Signer,
        progress: Progress,
        budget: float | None = None,
        warm: bool = False,
        private: Mapping[str, str] | None = None,  # more for `Secrets` to hide
    ) -> None:
        self.signer = signer
        self._sign = lru_cache(maxsize=32)(signer.sign)  # most crashes repeat exactly
        self.progress = progress
        self.recorder = recorder
        self.reader = reader
        self.warm = warm
        self.attempts = 0  # passes and failures, over all arms
        self._executor = executor
        self._private = private or {}
        self._workshop = workshop
        self._deadline = time.monotonic() + budget if budget else float("inf")
        self._tickets = itertools.count()
        self._under_way: dict[int, _UnderWay] = {}
        self._commits: dict[str, str | None] = {}
        self._random = random.Random()
        self._held: Arm | None = None  # next to start, once it can be alone

    @property
    def jobs(self) -> int:
        return self._executor.capacity

    @property
    def time_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def set_budget(self, seconds: float) -> None:
        """From now on. For a command whose default depends on what its first attempts showed."""
        self._deadline = time.monotonic() + seconds

    def arm(
        self,
        repro: Repro,
        *,
        warm: bool | None = None,
        role: Role = Role.EXPERIMENT,
        series: int | None = None,
    ) -> Arm:
        """Builds the repro's environment and runs its setup. Raises CannotRun, or OutOfTime."""
        if not self.time_left:
            raise OutOfTime("the budget ended before it was prepared")
        prepared = self._workshop.prepare(repro, self._deadline)
        secrets = Secrets(os.environ, repro.env, self._private)
        series = series or self.recorder.add_series(role, without_secrets(repro))
        provenance = provenance_of(repro, self._commits)
        self.recorder.describe(series, *secrets.hide((prepared.environment, provenance)))
        return Arm(prepared, series, self.warm if warm is None else warm, secrets)

    def vary(self, arm: Arm, repro: Repro, *, warm: bool = False) -> Arm:
        """An arm on another's environment and stage, for a repro that differs only in how it is
        attempted. `setup` does not run again, and releasing either arm releases both."""
        series = self.recorder.add_series(Role.EXPERIMENT, without_secrets(repro))
        context = self.reader.context(arm.series)
        self.recorder.describe(series, context.environment or Environment(""), context.provenance)
        return Arm(replace(arm.prepared, repro=repro), series, warm, arm.secrets)

    def is_expected(self, expect: Expect, attempt: Attempt) -> bool:
        """Whether it failed in the way that `expect` describes."""
        pasted, crash = expect.pasted, attempt.crash
        # A paste may lack the stack that the live signature is named after.
        if pasted and crash and self.signer.reproduces(pasted, crash):
            expect = replace(expect, signatures=())
        return is_expected_crash(expect, attempt, self.reader.current_id)

    def release(self, arm: Arm) -> None:
        """Frees the disk space of an arm that will not be sampled again."""
        self._workshop.release(arm.prepared)

    def sample(
        self,
        rules: Mapping[Arm, Rule],
        *,
        order: Order = Order.INTERLEAVED,
        cancel_surplus: bool = False,
        on_attempt: Callable[[Arm, Attempt], None] | None = None,
    ) -> bool:
        """Adds to each arm's tally until no rule wants more. False if the budget ended first.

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
                    return True
                self.progress.update(arms, wanted)
                for ticket, unsigned in self._executor.collect(min(_TICK, self.time_left)):
                    arm, attempt = self._count(ticket, unsigned)
                    if on_attempt:
                        on_attempt(arm, attempt)
                    wanted[arm] = rules[arm](arm.tally)
                if cancel_surplus:
                    self._cancel(lambda work: _is_surplus(work, wanted[work.arm]))
            return all(arm.tally.attempts >= count for arm, count in wanted.items())
        finally:
            self._cancel(lambda _: True)

    def _fill(self, wanted: Mapping[Arm, int], order: Order) -> None:
        while len(self._under_way) < max(1, self._executor.capacity):
            waiting = [arm for arm, n in wanted.items() if arm.started < n and not arm.broken]
            # One that is alone is the only one under way.
            only = next(iter(self._under_way.values())) if len(self._under_way) == 1 else None
            if not waiting or (only and only.alone):
                return
            arm = self._held if self._held in waiting else self._next(waiting, wanted, order)
            surroundings = surroundings_for(arm.repro.factors)
            self._held = arm if surroundings.alone and self._under_way else None
            if self._held:
                return
            job = Job(arm.prepared, self._random.getrandbits(62), surroundings, arm.warm)
            ticket = next(self._tickets)
            self._under_way[ticket] = _UnderWay(arm, arm.start(), job.surroundings.alone)
            self._executor.submit(ticket, job)

    def _next(self, waiting: list[Arm], wanted: Mapping[Arm, int], order: Order) -> Arm:
        if order is Order.SHUFFLED:
            return self._random.choices(waiting, [wanted[a] - a.started for a in waiting])[0]
        return min(waiting, key=_PRIORITY[order])

    def _count(self, ticket: int, attempt: Attempt) -> tuple[Arm, Attempt]:
        work = self._under_way.pop(ticket)
        arm = work.arm
        if arm.secrets:
            attempt = arm.secrets.hide(attempt)
        unmatched = False
        if attempt.crash:
            signed = self._sign(attempt.crash)
            attempt = replace(attempt, crash=signed.crash, signature=signed.signature)
            unmatched = not self.is_expected(arm.repro.expect, attempt)
        before = arm.tally.attempts
        arm.finish(work.number, attempt)
        self.attempts += arm.tally.attempts - before
        self.recorder.add_attempt(
            arm.series, work.number, attempt, unmatched=unmatched, unknown=arm.unknown
        )
        return arm, attempt

    def _cancel(self, chosen: Callable[[_UnderWay], bool]) -> None:
        for ticket, work in list(self._under_way.items()):
            if chosen(work):
                del self._under_way[ticket]
                work.arm.cancel(work.number)
                self._executor.cancel(ticket)


def without_secrets(repro: Repro) -> Repro:
    return Secrets(os.environ, repro.env).hide(replace(repro, env=hide_by_name(repro.env)))


def _is_surplus(work: _UnderWay, wanted: int) -> bool:
    return work.arm.tally.attempts >= wanted and work.number > work.arm.highest_finished


def _certainty(arm: Arm) -> tuple[bool, float]:
    """Whether it has had any attempt, then the negated variance of its rate's estimate."""
    rate = (arm.tally.failures + 1) / (arm.tally.attempts + 2)
    return arm.started > 0, -rate * (1 - rate) / (arm.started + 3)


_PRIORITY: dict[Order, Callable[[Arm], tuple[float, ...]]] = {
    Order.INTERLEAVED: lambda arm: (arm.started,),
    Order.IN_TURN: lambda _: (),
    Order.LEAST_SETTLED: _certainty,
}
