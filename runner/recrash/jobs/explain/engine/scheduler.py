"""The one loop that chooses what to try next.

Each strategy gets a share of the time in proportion to its promise, so none can shut another out.
A treatment that seems to change the outcome is repeated at once, and followed if it stands out.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from recrash.factors import BY_NAME
from recrash.jobs.explain.engine import leads
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Lead, Standing
from recrash.jobs.explain.engine.follow import follow
from recrash.jobs.explain.engine.strategy import Guess, Hypothesis, Inquiry, Strategy
from recrash.jobs.explain.engine.survey import TIMING
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial

_IF_SUSPECTED = 10  # times the promise of a strategy that the failure points at
_IF_NOT_SEEN = 0.25  # times that of one which is open only because the survey was cut short
_SHARE_FOR_AN_INQUIRY = 0.75  # of the time that is left
_HEAD_START, _HEAD_START_ATTEMPTS = 8.0, 20  # seconds or attempts, before the last resorts
_FOR_A_FAILURE = 30.0  # seconds, at most, of extra search after a finding that fails nothing


@dataclass(eq=False)
class _Queue:
    """One strategy's hypotheses, and what it has had so far."""

    strategy: Strategy
    hypotheses: Iterator[Hypothesis] = field(default_factory=lambda: iter(()))
    head: Hypothesis | None = None
    cost: float = 0.0  # of the head
    promise: float = 0.0
    is_put_off: bool = False
    why: str = ""
    spent: float = 0.0  # seconds of one worker
    guesses: int = 0


class Scheduler:
    """Searches one case, until it has the answer or nothing is left to try.

    Guesses come from `strategies`. A lead is followed with the whole `table`, because a guess at
    one factor can show another, such as the seed that it happened to have.
    """

    def __init__(self, case: Case, strategies: list[Strategy], table: Sequence[Strategy]) -> None:
        self._case, self._experiment = case, case.experiment
        self._queues = [_Queue(strategy) for strategy in strategies]
        self._by_factor = {each.factor: each for each in reversed(table) if each.factor}
        self._ranked_for: object = None
        self._charged: dict[Treatment, tuple[_Queue, float]] = {}
        self._repeats: deque[Treatment] = deque()
        self._standing_out: list[Treatment] = []
        self._inquiry: tuple[_Queue, Inquiry] | None = None
        self._began, self._ends = case.experiment.runner.now(), math.inf
        attempts = _HEAD_START_ATTEMPTS * case.experiment.limits.seconds(case.base)
        half = case.experiment.runner.time_left / 2
        self._head_start_ends = self._began + min(max(_HEAD_START, attempts), half)

    def run(self) -> None:
        """Search until there is an answer or nothing is left to try. Raise OutOfTime."""
        for trial in list(self._case.trials):
            self._judge(trial.treatment)  # of a run that this one goes on from
        while not self._is_over():
            self._experiment.stream(self._choose, self._on_trial, self._must_pause)
            if self._case.is_about_results:  # results differ under any guess, so none is a lead
                self._standing_out.clear()
                self._repeats.clear()
            if self._standing_out:
                self._follow(self._standing_out.pop(0))
            elif self._inquiry:
                self._inquire(*self._inquiry)
            elif not (self._repeats or self._next_queue()):
                break
        for queue in (queue for queue in self._queues if queue.strategy.says_more):
            self._finish(queue)

    def _finish(self, queue: _Queue) -> None:
        """Make a strategy's remaining inquiries, for as long as it is suspected."""
        for each in queue.strategy.hypotheses(self._case):
            if not queue.strategy.is_suspected(self._case):
                break
            if isinstance(each, Inquiry) and self._is_open(each):
                self._inquire(queue, each)

    def _follow(self, treatment: Treatment) -> None:
        """Repeat a treatment that stands out, and follow it if it still does.

        A run of luck often ends with the next few guesses, which cost far less than a lead.
        """
        case = self._case
        if lead := leads.judge(case, treatment).lead:
            leads.is_steady(case, lead)
        if lead := leads.judge(case, treatment).lead:
            follow(case, lead, self._by_factor)
        else:
            self._judge(treatment)

    def _is_over(self) -> bool:
        now, standing = self._experiment.runner.now(), self._case.standing
        if standing is Standing.VAGUE and self._ends == math.inf:
            spent = now - self._began
            has_failure = any(each.symptoms for each in self._case.findings.values())
            self._ends = now + spent * (1 if has_failure else 4)
            if not self._case.is_known and self._case.survey.may(*TIMING):
                self._ends = max(self._ends, self._head_start_ends)
            self._ends = min(self._ends, math.inf if has_failure else now + _FOR_A_FAILURE)
        return standing is Standing.FINAL or (now >= self._ends and not self._standing_out)

    def _must_pause(self) -> bool:
        return bool(self._standing_out or self._inquiry) or self._is_over()

    def _choose(self) -> Treatment | None:
        if self._must_pause():
            return None
        if self._repeats:
            return self._repeats.popleft()
        if not (queue := self._next_queue()):
            return None
        head, queue.head = queue.head, None
        self._experiment.say(queue.why)
        if isinstance(head, Inquiry):
            self._inquiry = queue, head
            return None
        assert head
        queue.spent, queue.guesses = queue.spent + queue.cost, queue.guesses + 1
        self._charged[head.treatment] = queue, queue.cost
        return head.treatment

    def _next_queue(self) -> _Queue | None:
        """Return the queue that has had the least of its share, and whose head is still open."""
        self._rank()
        while waiting := self._waiting():
            queue = min(waiting, key=lambda each: (each.spent + each.cost) / each.promise)
            if queue.head and self._is_open(queue.head):
                return queue
            queue.head = None
        return None

    def _waiting(self) -> list[_Queue]:
        """Return the queues of the strategies that have something to try."""
        waiting = [q for q in self._queues if q.promise and (q.head or self._advance(q))]
        if self._experiment.runner.now() >= self._head_start_ends:
            return waiting
        return [queue for queue in waiting if not queue.is_put_off] or waiting

    def _rank(self) -> None:
        """Weigh and restart every strategy, if more has been learned about the failure."""
        case = self._case
        news = (case.followed, len(case.samples), case.news, tuple(case.findings.values()))
        if news == self._ranked_for:
            return
        self._ranked_for = news
        for queue in self._queues:
            strategy, factor = queue.strategy, BY_NAME.get(queue.strategy.factor or "")
            is_suspected = strategy.is_suspected(case) or bool(factor and case.is_hinted(factor))
            is_suspected |= any(strategy.factor in f.better_factors for f in case.findings.values())
            queue.promise = strategy.promise * (_IF_SUSPECTED if is_suspected else 1)
            if strategy.needs and case.survey.sightings and not case.survey.why(strategy.needs):
                queue.promise *= 1 if is_suspected else _IF_NOT_SEEN
            queue.is_put_off = strategy.is_last_resort and not is_suspected
            if strategy.of_results != case.is_about_results or not self._could_improve(strategy):
                queue.promise = 0
            why = "the failure points at that" if is_suspected else case.survey.why(strategy.needs)
            queue.why = f"trying {strategy.tries}" + (f", as {why}" if why else "")
            queue.hypotheses, queue.head = strategy.hypotheses(case), None

    def _could_improve(self, strategy: Strategy) -> bool:
        """Tell whether a strategy could give a better answer than the steady findings so far."""
        steady = (each for each in self._case.findings.values() if each.is_steady)
        better = [each.better_factors for each in steady if each.better_factors]
        return not better or any(strategy.factor in names for names in better)

    def _advance(self, queue: _Queue) -> Hypothesis | None:
        """Make the queue's next open hypothesis its head, and return it."""
        if queue.guesses < queue.strategy.most_guesses:
            queue.head = next(filter(self._is_open, queue.hypotheses), None)
        if queue.head:
            queue.cost = self._cost(queue.head)
        return queue.head

    def _cost(self, hypothesis: Hypothesis) -> float:
        if isinstance(hypothesis, Inquiry):
            return hypothesis.cost
        return self._experiment.cost(hypothesis.treatment)

    def _is_open(self, hypothesis: Hypothesis) -> bool:
        case = self._case
        if not isinstance(hypothesis, Guess):
            return (hypothesis.key or hypothesis.name) not in case.dead_ends
        treatment = hypothesis.treatment
        is_due = self._experiment.begun(treatment) < hypothesis.times
        return is_due and treatment not in case.dead_ends and case.can_try(case.changes(treatment))

    def _on_trial(self, trial: Trial) -> None:
        if charged := self._charged.pop(trial.treatment, None):
            queue, expected = charged
            queue.spent += self._experiment.cost(trial.treatment) - expected
        self._judge(trial.treatment)
        # A treatment that failed and then passed is worth trying with the failure's seeds.
        if not trial.failure and any(t.treatment == trial.treatment for t in self._case.samples):
            self._case.news += not trial.treatment.is_plain

    def _judge(self, treatment: Treatment) -> None:
        verdict = leads.judge(self._case, treatment)
        if verdict.lead and treatment not in self._standing_out:
            self._standing_out.append(treatment)
        elif verdict.is_worth_repeating and treatment not in self._repeats:
            self._repeats.append(treatment)

    def _is_wanted(self, strategy: Strategy) -> bool:
        has_more_to_say = strategy.says_more and strategy.is_suspected(self._case)
        return has_more_to_say or self._case.standing is not Standing.FINAL

    def _inquire(self, queue: _Queue, inquiry: Inquiry) -> None:
        experiment, self._inquiry = self._experiment, None
        self._case.dead_ends.add(inquiry.key or inquiry.name)
        experiment.say(inquiry.name)
        began = experiment.runner.now()
        found: Iterator[Lead] | None = None
        while self._is_wanted(queue.strategy):
            lead = None
            with experiment.budget.share(_SHARE_FOR_AN_INQUIRY):
                found = found or iter(inquiry.run() or ())
                lead = next(found, None)
            experiment.cancel(lambda each: bool(each.watch))  # nothing waits for these any more
            if not lead:
                break
            follow(self._case, lead, self._by_factor)
        queue.spent += (experiment.runner.now() - began) * experiment.jobs
