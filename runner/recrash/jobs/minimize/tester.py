"""Judges drafts by having the campaign attempt them.

Every cut is tested against the input's own rate, so that small losses cannot add up.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from recrash.campaign import Arm, Campaign, Rule, Tally
from recrash.factors import allows_warm
from recrash.jobs.minimize.draft import Draft
from recrash.jobs.minimize.followed_bug import FollowedBug, commonest_bug
from recrash.jobs.minimize.guard import guard_of
from recrash.jobs.minimize.reducer import OutOfRoom
from recrash.jobs.minimize.subject import Subject, encoded
from recrash.model.attempt import Attempt, Outcome
from recrash.model.crash import Kind, Signature
from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.minimization import Measured
from recrash.model.repro import FactorSetting, Repro
from recrash.model.text import counted, minor_version
from recrash.stats.decay import DecayTest
from recrash.stats.intervals import anytime_interval, attempts_to_rule_out
from recrash.stats.shift import Sample
from recrash.workspace.folders import remove_tree

_LOOK_FOR_A_FAILURE = attempts_to_rule_out(0.01)
_FAILURES_TO_MEASURE, _IF_ALL_FAIL, _MOST_TO_MEASURE = 20, 8, 600
_FAILURES_TO_CONFIRM = 20  # about what a confirmation of a flake takes
_FIRST_SHARE, _LAST_SHARE = 0.3, 0.3  # a budget's largest shares to measure, and to confirm
_SUSPICIOUS = 0.1  # a streak less likely than this at the input's rate is checked
_LEAST_MEMORY = 2**30
_MOST_TRIES_FOR_A_PASS = 30


@dataclass(slots=True)
class _Evidence:
    failures: int = 0  # of the bug
    attempts: int = 0
    is_rejected: bool = False  # it cannot be built, or fails in a way that the input never did
    signature: Signature | None = None
    symptoms: set[str] = field(default_factory=set)  # the ids that a confirmation saw
    seen: list[Attempt] = field(default_factory=list)  # kept only for the input


class DraftTester:
    def __init__(
        self, campaign: Campaign, subject: Subject, folder: Path, most_attempts: int | None
    ) -> None:
        self.warm = campaign.warm and allows_warm(subject.repro.factors)
        self.python: str | None = None  # the input's version
        self._campaign = campaign
        self._subject = subject
        self._folder = folder
        self._most = most_attempts or math.inf
        self._budget = campaign.time_left
        self._bug: FollowedBug | None = None
        self._input = _Evidence()
        self._evidence: dict[Draft, _Evidence] = {}
        self._confirmation: tuple[Draft, _Evidence] | None = None
        self._first_wait = 0.0
        self._streak = 0  # attempts at kept drafts since one of them last passed
        self._raised: float | None = None
        self._best_lines = subject.original.lines

    @property
    def width(self) -> int:
        """The number of drafts that are worth trying at once.

        A flake needs several attempts at each draft, and those fill the pool by themselves.
        """
        return max(1, round(self._campaign.jobs * self._reference**2))

    @property
    def failing_statement(self) -> int | None:
        return self._bug.statement if self._bug else None

    @property
    def ran_out_of_attempts(self) -> bool:
        return self._campaign.attempts + self._attempts_to_confirm + 1 > self._most

    @property
    def before(self) -> Measured:
        return _measured(self._input, self.warm)

    def after(self, draft: Draft) -> Measured | None:
        confirmed, evidence = self._confirmation or (None, _Evidence())
        return _measured(evidence, False) if confirmed == draft and evidence.attempts else None

    @property
    def confirmed_symptoms(self) -> tuple[str, ...]:
        return tuple(sorted(self._confirmation[1].symptoms)) if self._confirmation else ()

    def measure_anew(self) -> bool:
        self._input = _Evidence()
        return self.measure_input()

    def measure_input(self, failures: int = _FAILURES_TO_MEASURE) -> bool:
        """Attempt the input, and return whether it showed a failure to follow. Raises CannotRun."""
        campaign, began = self._campaign, time.monotonic()
        campaign.progress.say("measuring how often the input fails")
        arm = self._arm(self._subject.original, 0, self.warm)
        self.python = arm.prepared.environment.version
        room = self._most - campaign.attempts

        def count(_: Arm, attempt: Attempt) -> None:
            self._first_wait = self._first_wait or time.monotonic() - began
            self._count_input(attempt)

        def wanted(tally: Tally) -> int:
            found, made = self._input.failures, self._input.attempts
            if not found:
                hopeless = tally.failures == tally.attempts >= _IF_ALL_FAIL
                return 0 if hopeless else int(min(room, _LOOK_FOR_A_FAILURE))
            goal = _IF_ALL_FAIL if found == made and failures == _FAILURES_TO_MEASURE else failures
            spent = max((time.monotonic() - began) / self._budget, tally.attempts / room)
            if spent >= _FIRST_SHARE or made >= _MOST_TO_MEASURE:
                return 0
            return int(min(room, tally.attempts + goal - found))

        campaign.sample({arm: wanted}, on_attempt=count)
        campaign.release(arm)
        if arm.broken:
            raise CannotRun(f"{arm.repro.label} cannot be run: {arm.tally.last_error}")
        if self._input.signature and self._input.failures:
            self._bug = FollowedBug(
                campaign, self._subject, self._input.signature, self._input.seen
            )
        return self._input.failures > 0

    def keeps(self, drafts: Sequence[Draft], standard: DecayTest) -> list[bool]:
        evidence = {draft: self._evidence.setdefault(draft, _Evidence()) for draft in drafts}
        made = counted(self._campaign.attempts, "attempt")
        self._campaign.progress.say(f"{counted(self._best_lines, 'line')} after {made}")
        while True:
            self._settle(evidence, standard, self.warm, self._room_to_shrink)
            verdicts = [self._verdict(each, standard) for each in evidence.values()]
            if True not in verdicts:
                if None in verdicts:
                    raise OutOfRoom
                break
            best = drafts[verdicts.index(True)]
            if self._can_still_pass(best):
                self._best_lines = best.lines
                self._raise_rate_if_certain(best)
                break
            evidence[best].is_rejected = True
        return list(map(bool, verdicts))

    def confirms(self, draft: Draft, standard: DecayTest) -> bool | None:
        self._campaign.progress.say(f"confirming {counted(draft.lines, 'line')} on fresh attempts")
        self._raised = None
        self._confirmation = draft, (evidence := _Evidence())
        self._settle({draft: evidence}, standard, False, self._room, is_final=True)
        return self._verdict(evidence, standard)

    def remeasure_input(self) -> None:
        was_warm, earlier = self.warm, self._input
        if was_warm:
            self.warm, self._input, self._evidence = (
                False,
                _Evidence(signature=earlier.signature),
                {},
            )
        if not self.measure_input(self._input.failures + _FAILURES_TO_MEASURE):
            self.warm, self._input = was_warm, earlier
            if not self._room():
                raise OutOfRoom
            cure = "It may be the fork that fails. Minimise it without --warm."
            raise CannotRun("the input fails in warm attempts, but did not in fresh ones", cure)

    @property
    def _reference(self) -> float:
        return self._raised or Sample(self._input.failures, self._input.attempts).estimate

    def _can_still_pass(self, draft: Draft) -> bool:
        """Tell whether a draft can pass where the input can. One that cannot has lost the bug."""
        kept, tries = self._evidence[draft], self._tries_for_a_pass
        is_calm = self._calming == self._subject.repro.factors
        if not tries or (is_calm and kept.failures < kept.attempts):
            return True
        tally = self._calmed(draft, lambda t: tries if t.failures == t.attempts else 0)
        if tally.failures == tally.attempts < tries and not self._room_to_shrink():
            raise OutOfRoom
        return tally.failures < tally.attempts

    @property
    def _calming(self) -> Mapping[str, FactorSetting]:
        return self._bug.calming if self._bug else {}

    @cached_property
    def _tries_for_a_pass(self) -> int:
        """The number of attempts within which a draft must pass once, or zero if it need not.

        It must pass if the input was seen to, and either a calming setting is known or the script
        raises its own error.
        """
        original, failing = self._subject.original, self.failing_statement
        seen: _Evidence | Tally = self._input
        if self._calming != self._subject.repro.factors:
            seen = self._calmed(original, lambda _: _IF_ALL_FAIL)
        elif failing is None or not guard_of(original, failing):
            return 0
        if seen.failures == seen.attempts:
            return 0
        rate = (seen.failures + 1) / (seen.attempts + 2)
        return min(_MOST_TRIES_FOR_A_PASS, attempts_to_rule_out(1 - rate) + 2)

    def _calmed(self, draft: Draft, rule: Rule) -> Tally:
        warm = self.warm and allows_warm(self._calming)
        arm = self._arm(draft, 0, warm, hurried=True, calmed=True)
        room = int(min(self._room_to_shrink(), _MOST_TO_MEASURE))
        self._campaign.sample({arm: lambda tally: min(room, rule(tally))})
        self._campaign.release(arm)
        return arm.tally

    def _raise_rate_if_certain(self, best: Draft) -> None:
        """Raise the reference rate if a cut has made a flake fail every time.

        After that, one pass is enough to reject a draft.
        """
        kept, certain = self._evidence[best], Sample(_IF_ALL_FAIL, _IF_ALL_FAIL).estimate
        self._streak = self._streak + kept.attempts if kept.failures == kept.attempts else 0
        is_unlikely = self._reference < certain and self._reference**self._streak < _SUSPICIOUS
        if not is_unlikely or self._room_to_shrink() < _IF_ALL_FAIL:
            return
        self._streak, check = 0, _Evidence()
        arm = self._arm(best, 0, self.warm, hurried=True)
        self._campaign.sample(
            {arm: lambda _: _IF_ALL_FAIL if check.failures == check.attempts else 0},
            on_attempt=lambda _, attempt: self._count(best, check, attempt, is_final=True),
        )
        self._campaign.release(arm)
        if check.failures == check.attempts == _IF_ALL_FAIL:
            self._raised = certain

    def _room(self) -> float:
        return self._most - self._campaign.attempts if self._campaign.time_left else 0

    def _room_to_shrink(self) -> float:
        each = max(self._first_wait, self._slowest) / self._campaign.jobs
        seconds_to_confirm = min(self._attempts_to_confirm * each, _LAST_SHARE * self._budget)
        if self._campaign.time_left < seconds_to_confirm:
            return 0
        return max(0, self._room() - self._attempts_to_confirm)

    @property
    def _attempts_to_confirm(self) -> float:
        return min(_FAILURES_TO_CONFIRM / self._reference, _LAST_SHARE * self._most)

    @property
    def _slowest(self) -> float:
        return max((attempt.seconds for attempt in self._input.seen), default=0)

    def _verdict(self, evidence: _Evidence, standard: DecayTest) -> bool | None:
        if evidence.is_rejected:
            return False
        return standard.verdict(self._reference, evidence.failures, evidence.attempts)

    def _settle(
        self,
        evidence: dict[Draft, _Evidence],
        standard: DecayTest,
        warm: bool,
        room: Callable[[], float],
        is_final: bool = False,
    ) -> None:
        """Make attempts until the first draft that is not rejected is accepted, if room allows."""
        arms: dict[Draft, Arm] = {}
        while True:
            more = self._still_needed(evidence, standard, int(min(room(), _MOST_TO_MEASURE)))
            if not more:
                break
            for slot, draft in enumerate(evidence):
                try:
                    if draft in more and draft not in arms:
                        arms[draft] = self._arm(draft, slot, warm, hurried=not is_final)
                except OutOfTime:
                    break
                except CannotRun:
                    evidence[draft].is_rejected = True
            owners = {arm: draft for draft, arm in arms.items() if draft in more}
            goals = {arm: arm.tally.attempts + more[draft] for arm, draft in owners.items()}
            self._sample(
                goals, {arm: (draft, evidence[draft]) for arm, draft in owners.items()}, is_final
            )
        for arm in arms.values():
            self._campaign.release(arm)

    def _still_needed(
        self, evidence: dict[Draft, _Evidence], standard: DecayTest, room: int
    ) -> dict[Draft, int]:
        more = {}
        for draft, each in evidence.items():
            verdict = self._verdict(each, standard)
            if verdict or room <= 0:
                break
            if verdict is None:
                needed = standard.fewest_more(self._reference, each.failures, each.attempts)
                more[draft] = min(room, max(needed, self._campaign.jobs // self.width))
                room -= more[draft]
        return more

    def _sample(
        self, goals: dict[Arm, int], owners: dict[Arm, tuple[Draft, _Evidence]], is_final: bool
    ) -> None:
        def rule(arm: Arm) -> Callable[[Tally], int]:
            return lambda _: 0 if owners[arm][1].is_rejected else goals[arm]

        self._campaign.sample(
            {arm: rule(arm) for arm in goals},
            on_attempt=lambda arm, attempt: self._count(*owners[arm], attempt, is_final),
        )
        for arm, (_, evidence) in owners.items():
            evidence.is_rejected |= arm.broken

    def _count(self, draft: Draft, evidence: _Evidence, attempt: Attempt, is_final: bool) -> None:
        if attempt.outcome not in (Outcome.PASSED, Outcome.FAILED):
            return
        evidence.attempts += 1
        if attempt.crash and self._bug and self._bug.shows_in(attempt, draft):
            evidence.failures += 1
            if is_final:
                signature = self._bug.signature_in_result(attempt.crash)
                evidence.signature = evidence.signature or signature
                evidence.symptoms.add(signature.id)
        elif attempt.crash and not (is_final or evidence.failures):
            # A hang rejects the draft. So does any other failure, unless the input has others too.
            strays = sum(bool(each.crash) for each in self._input.seen) - self._input.failures
            evidence.is_rejected = not strays or attempt.crash.kind is Kind.TIMEOUT

    def _count_input(self, attempt: Attempt) -> None:
        if attempt.outcome not in (Outcome.PASSED, Outcome.FAILED):
            return
        known, bugs = self._input, self._campaign.bugs
        known.seen.append(replace(attempt, output="", threads=()))
        known.attempts += 1
        chosen = known.signature if self._bug else None
        signature, known.failures = commonest_bug(bugs, self._subject.repro, known.seen, chosen)
        known.signature = signature or known.signature

    def _arm(
        self, draft: Draft, slot: int, warm: bool, hurried: bool = False, calmed: bool = False
    ) -> Arm:
        repro, substitutes = self._subject.substitute(draft) or (self._on_disk(draft, slot), {})
        repro = self.pinned(repro)
        if calmed:
            repro = replace(repro, factors=self._calming)
        repro = self._with_tight_limits(repro) if hurried else repro
        return self._campaign.arm(
            repro, warm=warm, substitutes=substitutes, again=self._input.attempts > 0
        )

    def _on_disk(self, draft: Draft, slot: int) -> Repro:
        """Write a draft to disk, and return the repro that has it as a file or as inline code."""
        script = self._folder / str(slot) / self._subject.name
        try:
            script.parent.mkdir(exist_ok=True)
            script.write_bytes(encoded(draft.source))
            script.chmod(0o700)
            # Two drafts of one size, written in one second, would share their bytecode.
            remove_tree(script.with_name("__pycache__"))
        except OSError as error:
            cure = "Set TMPDIR to a folder with room."
            raise CannotRun(f"cannot write a draft: {error}", cure) from error
        return self._subject.repro_of(draft, script)

    def pinned(self, repro: Repro) -> Repro:
        """Return the repro with the input's Python pinned, if its last package has been cut.

        Otherwise it would fall back on whatever is installed here.
        """
        lost_all = self._subject.repro.packages and not (repro.packages or repro.requirements)
        if lost_all and self.python and (not repro.python or "/" in repro.python):
            return replace(repro, python=minor_version(self.python))
        return repro

    def _with_tight_limits(self, repro: Repro) -> Repro:
        """Return the repro with tight limits on time and memory.

        A cut can leave a loop with no way out.
        """
        peak = max((attempt.peak_memory or 0 for attempt in self._input.seen), default=0)
        # A warm parent must make its imports within the timeout too.
        timeout = 2 + 4 * max(self._slowest, self._first_wait if self.warm else 0)
        return replace(
            repro,
            timeout=min(repro.timeout or math.inf, timeout),
            memory=repro.memory or max(_LEAST_MEMORY, 4 * peak),
        )


def _measured(evidence: _Evidence, warm: bool) -> Measured:
    failures, attempts = evidence.failures, evidence.attempts
    return Measured(
        evidence.signature, failures, attempts, anytime_interval(failures, attempts), warm
    )
