"""Runs every treatment, and owns the outcomes, the budget and the error allowance."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from random import Random

from recrash.campaign.results import DistinctResults, result_crash
from recrash.capture.deadlocks import is_deadlock
from recrash.factors import RANDOM_SEED, allows_warm
from recrash.jobs.explain.engine.budget import Budget
from recrash.jobs.explain.engine.limits import TimeLimits, delay_of, stall_of, was_stopped
from recrash.jobs.explain.engine.runner import Request, Runner
from recrash.jobs.explain.engine.treatment import Order, Treatment
from recrash.jobs.explain.engine.trial import Question, Trial
from recrash.model.attempt import Attempt, Outcome
from recrash.model.errors import CannotRun
from recrash.signature import Signer
from recrash.stats.contrast import share_of_error

FALSE_CAUSES = 0.02  # the chance that a run confirms anything that has no effect
_TOO_QUICK_TO_FORK = 0.08  # seconds for a fresh attempt
_A_MOMENT = 0.5  # seconds that are worth spending on a better count
# Seconds of idleness for the first attempts, when nothing says yet how long a good one takes.
_FIRST_IDLE_LIMITS = (2.0, 6.0, 30.0)
_BUSY_LIMIT_MULTIPLE = 15  # times the idle limit, for an attempt that is at work

Report = Callable[[Trial], None]


class Experiment:
    """Every trial of one run of `explain`, and the means to make more."""

    def __init__(self, runner: Runner, signer: Signer, seed: int = 0) -> None:
        self.runner, self.signer, self.say = runner, signer, runner.say
        self.repro = runner.repro
        self.budget = Budget(runner)
        self.limits = TimeLimits(runner.repro.timeout)
        self.listeners: list[Report] = []
        self.results = DistinctResults(self.repro.result.tolerance if self.repro.result else 0)
        self.imports: Order = ()  # of every file of a suite
        self.is_apart = False  # its attempts clash, so they are made one at a time
        self.seeds_guesses = False  # so that a failure which a draw brought on can be had again
        self.may_fork = self.may_skip_exit = True
        self.forks_with_variables = False  # worth it only where one setting is repeated
        self.not_forked: set[str] = set()  # factors under which forks would mislead
        self._random = Random(seed)
        self._trials: dict[Treatment, list[Trial]] = defaultdict(list)
        self._under_way: list[tuple[Request, Report]] = []
        self._waiting: deque[tuple[Request, Report]] = deque()
        self._fork_seconds: dict[str | None, float] = {}
        self._allows_warm: dict[object, bool] = {}  # by a treatment's settings
        self._confirmations = 0
        self._has_deadlocked = False  # if so, idle attempts get the shortest idle limit

    @property
    def jobs(self) -> int:
        return 1 if self.is_apart else self.runner.jobs

    def width(self, treatment: Treatment) -> int:
        """Return how many attempts with this treatment can be made at once."""
        return 1 if treatment.surroundings.alone else self.jobs

    def trials_of(self, treatment: Treatment) -> list[Trial]:
        """Return the treatment's trials so far, without forks if those were found to mislead."""
        trials = self._trials.get(treatment, [])
        return trials if self._trusts_forks(treatment) else _fresh(trials)

    def fresh_trials_of(self, treatment: Treatment) -> list[Trial]:
        return _fresh(self.trials_of(treatment))

    def begun(self, treatment: Treatment) -> int:
        """Count the treatment's attempts, including those that are waiting or under way."""
        asked = (*self._under_way, *self._waiting)
        return len(self.trials_of(treatment)) + sum(
            each.treatment == treatment for each, _ in asked
        )

    def cost(self, treatment: Treatment, fresh: bool = False) -> float:
        """Estimate how many seconds of one worker an attempt takes."""
        asked, seconds = treatment.surroundings, self.limits.seconds(treatment)
        if not fresh and self.forks(treatment):
            usual = self.limits.usual.get(treatment.test, seconds)
            seconds -= usual - self._fork_seconds.get(treatment.test, usual / 2)
        made = [trial.attempt.seconds for trial in self.trials_of(treatment) if not fresh]
        slowdown = max([1, *(factor.slowdown for factor in treatment.factors)])
        seconds = made[-1] if made else seconds * slowdown + min(delay_of(treatment), 4) / 4
        return max(seconds, 0.001) * (self.jobs if asked.alone else 1)

    def affordable(self, treatment: Treatment, most: int, fresh: bool = False) -> int:
        """Return how many attempts, up to `most`, are cheap enough to make for a better count.

        Together they take about `_A_MOMENT`, or half as long as a fresh attempt if that is longer.
        """
        moment = max(_A_MOMENT, self.limits.seconds(treatment) / 2)
        return min(most, int(moment * self.jobs / self.cost(treatment, fresh)))

    def evidence_needed(self) -> float:
        """Take the next share of the error allowance, and return the e-value that keeps to it."""
        self._confirmations += 1
        return 1 / share_of_error(FALSE_CAUSES, self._confirmations)

    def run(
        self,
        treatments: Sequence[Treatment],
        fresh: bool = False,
        until: Callable[[list[Trial]], bool] = lambda _: False,
    ) -> list[Trial]:
        """Make one attempt for each entry, in random order. Raise OutOfTime or ShareSpent.

        They are forks where they can be, unless `fresh`. No more are started once `until` holds.
        """
        shuffled = self._random.sample(treatments, len(treatments))
        return self._run([self._request(each, fresh) for each in shuffled], until)

    def first_that(self, treatments: Sequence[Treatment], question: Question) -> Treatment | None:
        """Return the first treatment whose fresh attempt answers yes. Later ones may not be run."""

        def earliest(_: object = None) -> Treatment | None:
            open_ones = (t for t in treatments if all(map(question, self.fresh_trials_of(t))))
            return next(open_ones, None)

        def is_settled(_: object = None) -> bool:
            return not (best := earliest()) or bool(self.fresh_trials_of(best))

        untried = [each for each in treatments if not self.fresh_trials_of(each)]
        self._run([self._request(each, fresh=True) for each in untried], is_settled)
        return earliest()

    def at_least(self, treatment: Treatment, attempts: int, fresh: bool = False) -> list[Trial]:
        """Return the treatment's trials, after making more if it has fewer than `attempts`."""
        trials = self.fresh_trials_of if fresh else self.trials_of
        self.run([treatment] * (attempts - len(trials(treatment))), fresh)
        return trials(treatment)

    def alone(self, treatment: Treatment) -> list[Trial]:
        """Make one fresh attempt with nothing else running."""
        return self._run([replace(self._request(treatment, fresh=True), is_alone=True)])

    def within(self, treatment: Treatment, seconds: float) -> Trial:
        """Make one fresh attempt with this time limit. The experiment does not keep its trial."""
        return self.run_each_within([treatment], seconds)[0]

    def run_each_within(self, treatments: Sequence[Treatment], seconds: float) -> list[Trial]:
        """Do as `within` for each treatment, and return the trials in the same order."""
        limit = min(seconds, self.limits.timeout)
        asked = Request(Treatment(), limit, is_alone=self.is_apart, is_first=True)
        made = self._run([replace(asked, treatment=each) for each in treatments])
        return sorted(made, key=lambda trial: treatments.index(trial.treatment))

    def stream(
        self, choose: Callable[[], Treatment | None], report: Report, until: Callable[[], bool]
    ) -> None:
        """Keep the workers busy with guesses until `until` holds, or there are none left.

        Guesses that are under way by then go on, and are reported during later work.
        """

        def next_guess() -> tuple[Request, Report] | None:
            if self._waiting:
                return self._waiting.popleft()
            treatment = choose()
            return (self._request(treatment, False, is_guess=True), report) if treatment else None

        self._work_until(next_guess, self._waiting.appendleft, until)

    def cancel(self, is_chosen: Callable[[Treatment], bool]) -> None:
        """Drop the chosen attempts that are waiting or under way, to free their workers."""
        self.runner.cancel([each for each, _ in self._under_way if is_chosen(each.treatment)])
        self._under_way = [each for each in self._under_way if not is_chosen(each[0].treatment)]
        self._waiting = deque(each for each in self._waiting if not is_chosen(each[0].treatment))

    def first_attempts(
        self,
        treatments: Sequence[Treatment],
        is_hang: Callable[[Trial], bool] = lambda _: False,
    ) -> list[Trial]:
        """Make a case's first attempts, and learn from them how long an attempt takes.

        Raises CannotRun if the program cannot be run.

        The limit grows until an attempt ends by itself, or `is_hang` vouches for one that did not.
        """
        full = self.limits.timeout
        for idle in (*(idle for idle in _FIRST_IDLE_LIMITS if 4 * idle < full), None):
            is_suite = self.repro.steps[-1].runs_tests  # whose tests each have a limit
            limit = full if is_suite or not idle else min(full, idle * _BUSY_LIMIT_MULTIPLE)
            requests = [
                Request(
                    each,
                    limit if limit < math.inf else None,
                    idle,
                    is_alone=self.is_apart,
                    is_first=True,
                )
                for each in treatments
            ]
            made = self._run(requests)
            plain = [trial for trial in made if not trial.treatment.watch]
            stopped = [t for t in made if idle and was_stopped(requests[0], t.attempt)]
            if error := next((t.error for t in plain if t.error and t not in stopped), None):
                raise CannotRun(error, None, self.repro.label)
            if len(stopped) < len(made) or any(is_hang(t) or is_deadlock(t.attempt) for t in plain):
                break
        ended = [trial for trial in made if trial not in stopped] or made
        timed = [trial for trial in plain if trial in ended] or ended
        self.limits.usual.setdefault(treatments[0].test, min(map(_seconds_at_work, timed)))
        kept = (t for t in made if t in ended or t.treatment.watch or t.attempt.tests)
        return [self.add(each.treatment, each.attempt) for each in kept]

    def add(self, treatment: Treatment, attempt: Attempt, is_seeded: bool = False) -> Trial:
        """Keep an attempt of this run or of an earlier one as a trial, and tell the listeners."""
        self._has_deadlocked |= is_deadlock(attempt)
        result = None
        if attempt.result:
            attempt, result = self._judged(attempt)
        if attempt.outcome is Outcome.PASSED and treatment.pairs:
            attempt = replace(attempt, output="")
        trial = Trial(treatment, attempt, is_seeded, result)
        self._trials[treatment].append(trial)
        if attempt.warm and len(treatment.order) < 2:
            before = self._fork_seconds.get(treatment.test, math.inf)
            self._fork_seconds[treatment.test] = min(before, attempt.seconds)
        for listener in self.listeners:
            listener(trial)
        return trial

    def count_as(self, treatment: Treatment, trial: Trial) -> None:
        """Count a trial for an equivalent treatment too, which spares an attempt."""
        self._trials[treatment].append(trial)

    def forks(self, treatment: Treatment) -> bool:
        """Tell whether guesses with this treatment are made as forks."""
        if treatment.pairs not in self._allows_warm:
            settings = {**self.repro.factors, **treatment.settings}
            self._allows_warm[treatment.pairs] = allows_warm(settings)
        return (
            self._trusts_forks(treatment)
            and self.limits.seconds(treatment) > _TOO_QUICK_TO_FORK
            and (self.forks_with_variables or self._allows_warm[treatment.pairs])
            and not treatment.last_step
            and (not treatment.split or treatment.split.allows_fork)
        )

    def _trusts_forks(self, treatment: Treatment) -> bool:
        return self.may_fork and not any(name in self.not_forked for name, _ in treatment.pairs)

    def _request(self, treatment: Treatment, fresh: bool, is_guess: bool = False) -> Request:
        factors, stall = treatment.factors, stall_of(treatment)
        # The baseline, and only that, is always fresh and unseeded.
        is_fork = not (fresh or treatment.is_plain) and self.forks(treatment)
        is_seeded = is_guess and self.seeds_guesses and not treatment.is_plain
        return Request(
            treatment,
            self.limits.limit(treatment),
            _FIRST_IDLE_LIMITS[0] if self._has_deadlocked else None,
            is_fork=is_fork,
            is_seeded=is_seeded and not any(f is RANDOM_SEED or f.fragile for f in factors),
            skips_exit=is_fork and self.may_skip_exit and not any(f.acts_at_exit for f in factors),
            is_alone=self.is_apart,
            imports=self.imports if treatment.order else (),
            asleep=round(stall / (stall + self.limits.seconds(treatment)), 1) if stall else 0.0,
        )

    def _run(
        self, requests: Sequence[Request], until: Callable[[list[Trial]], bool] = lambda _: False
    ) -> list[Trial]:
        made: list[Trial] = []
        pending = deque((request, made.append) for request in requests)

        def next_request() -> tuple[Request, Report] | None:
            return pending.popleft() if pending else None

        def is_over() -> bool:
            return len(made) == len(requests) or until(made)

        self._work_until(next_request, pending.appendleft, is_over)
        return list(made)

    def _work_until(
        self,
        take: Callable[[], tuple[Request, Report] | None],
        put_back: Callable[[tuple[Request, Report]], None],
        is_over: Callable[[], bool],
    ) -> None:
        """Start requests and report their outcomes, until `is_over` holds or none is left."""
        while not is_over():
            self.budget.check()
            while self.runner.has_room() and (asked := take()):
                if not self.runner.start(asked[0]):
                    put_back(asked)
                    break
                self._under_way.append(asked)
            if not self._under_way or is_over():
                return
            for request, attempt in self.runner.collect():
                asked = next(each for each in self._under_way if each[0] == request)
                self._under_way.remove(asked)
                if request.is_first:
                    asked[1](Trial(request.treatment, attempt))  # `first_attempts` keeps these
                elif self.limits.is_cut_short(request, attempt):
                    limit = self.limits.limit(request.treatment)
                    put_back((replace(request, limit=limit, idle_limit=None), asked[1]))
                else:
                    asked[1](self.add(request.treatment, attempt, request.is_seeded))

    def _judged(self, attempt: Attempt) -> tuple[Attempt, int]:
        """Fail the attempt if its result differs from the first, and number that result."""
        assert attempt.result
        group = self.results.add(attempt.result, 0)
        number = next(n for n, each in enumerate(self.results.groups) if each is group)
        bare = replace(attempt, result=replace(attempt.result, numbers=None), reason=None)
        if not number:
            return replace(bare, outcome=Outcome.PASSED, crash=None, signature=None), number
        signed = self.signer.sign(result_crash(attempt.result))
        failed = replace(bare, crash=signed.crash, signature=signed.signature)
        return replace(failed, outcome=Outcome.FAILED), number


def _fresh(trials: Iterable[Trial]) -> list[Trial]:
    return [trial for trial in trials if not trial.attempt.warm]


def _seconds_at_work(trial: Trial) -> float:
    """Return the trial's duration, less the time for which a test was stuck."""
    return trial.attempt.seconds - max([0, *(t.stuck_for or 0 for t in trial.attempt.tests)])
