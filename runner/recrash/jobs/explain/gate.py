"""Tries to break the tests that a branch has changed, within one budget for them all."""

import contextlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from recrash.factors import TEST_ORDER
from recrash.jobs.explain.changes import Changes
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.findings import Standing
from recrash.jobs.explain.engine.treatment import Settings, Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.jobs.explain.screening import Screening
from recrash.jobs.explain.suite import Suite, alone
from recrash.model.attempt import TestOutcome
from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.order import file_of, function_of
from recrash.model.text import counted, one_line

# Seconds. By default, ten quick tests are done within two minutes.
_FOR_TEN, _FOR_ONE, _SHORTEST_TURN = 100.0, 40.0, 7.5
_ATTEMPTS_IN_A_TURN = 12  # fresh ones: fewer would only be the first look
# Shares of the time that is left.
_FOR_THE_FIRST_RUN, _FOR_SCREENING, _FOR_ORDERS, _FOR_A_LEAD = 0.5, 0.15, 0.1, 0.6
_FOR_TURNS = (1 - _FOR_SCREENING) * (1 - _FOR_ORDERS)


class Gate:
    """Runs the changed tests together, and then gives each a turn, the suspects first.

    The default budget has a turn for every function. Its other parameters get what is left over.

    `case_for` opens a test's case, and `search` goes on with it until the runner's budget ends.
    """

    def __init__(
        self,
        experiment: Experiment,
        suite: Suite,
        factors: Collection[str],
        case_for: Callable[[Treatment], Case],
        search: Callable[[Case], None],
    ) -> None:
        self.tests: list[str] = []
        self._experiment, self._runner, self._suite = experiment, experiment.runner, suite
        self._factors, self._case_for, self._search = factors, case_for, search
        self._is_budget_given = self._runner.time_left < math.inf
        self._ends = self._ends_with_a_lead = math.inf
        self._shortest_turn = _SHORTEST_TURN
        self._screening: Screening | None = None
        self._suspects: dict[str, list[Settings]] = {}
        self._waiting: set[str] = set()  # the functions that have had no turn
        self._explained: set[str] = set()  # the functions that have a cause
        self._left_out: dict[str, str] = {}  # with the reason
        self._on_turn: str | None = None  # the test whose turn it is, until that has been extended
        self._outcomes: dict[str, set[TestOutcome]] = defaultdict(set)
        experiment.listeners.append(self._extend_for_a_lead)

    def run(self, changes: Changes) -> None:
        if not changes.names:
            return
        listing = self._suite.list_only(next(iter(changes.names)))
        root = os.path.join(self._experiment.repro.cwd or "", listing.root)
        self.tests = [test for test in listing.tests if changes.includes(test, root)]
        if not self.tests:
            return
        self._waiting = set(map(function_of, self.tests))
        files = set(map(file_of, self.tests))
        near = tuple(test for test in listing.tests if file_of(test) in files)
        self._suite.keep_to(replace(listing, tests=near, files=tuple(sorted(files))))
        self._set_deadline(min(_FOR_TEN, _FOR_ONE * len(self.tests)))
        self._screen()
        self._run_files(near)
        # A case that is skipped or broken here must not use up its function's one turn.
        ranked = sorted(self.tests, key=lambda t: TestOutcome.PASSED not in self._outcomes[t])
        suspects_first = sorted(ranked, key=lambda test: not self._has_a_lead(test))
        unfinished = self._take_turns(_one_of_each_first(suspects_first))
        self._take_turns(unfinished)  # with what the quicker ones have left

    def notes(self, cases: Mapping[Treatment, Case]) -> Iterator[str]:
        """Yield notes on the changed tests that failed with no cause, or that had no turn."""
        opened = {case.base.test: case for case in cases.values() if case.first_trials}
        searched = {function_of(test) for test in (*opened, *self._left_out) if test}
        rest = [test for test in self.tests if test not in opened and test not in self._left_out]
        if missed := [test for test in rest if function_of(test) not in searched]:
            yield (
                f"There was no time to search {len(missed)} of the changed tests, such as"
                f" {missed[0]}. --budget gives longer."
            )
        for test, case in opened.items():
            if case.examples and not case.findings:
                failures = sum(bool(trial.failure) for trial in case.baseline)
                yield (
                    f"{test} failed, and no cause was confirmed. With nothing changed it failed"
                    f" {failures}/{len(case.baseline)}. Give it to --test."
                )
        for test, reason in self._left_out.items():
            yield f"Left out: {reason}" if test in reason else f"{test} was left out: {reason}"
        if rest and self._screening and (runs := self._screening.runs):
            yield (
                f"The changed tests ran together {counted(runs, 'time')}, under various settings."
                f" {len(opened)} of them had a search of their own, in"
                f" {len(searched)} of {counted(len({*map(function_of, self.tests)}), 'function')}."
            )

    def _set_deadline(self, seconds: float) -> None:
        """Set the gate's deadline this long from now, or keep the end of the user's budget."""
        if not self._is_budget_given:
            self._runner.set_budget(seconds)
        now, left = self._runner.now(), self._runner.time_left
        self._ends = now + left
        self._ends_with_a_lead = now + (left if self._is_budget_given else max(left, _FOR_TEN))

    @contextlib.contextmanager
    def _time_limit(self, part: float) -> Iterator[None]:
        """Limit a block to this part of the time left, and cancel its unfinished attempts."""
        with contextlib.suppress(OutOfTime), self._experiment.budget.share(part):
            yield
        self._experiment.cancel(lambda _: True)

    def _screen(self) -> None:
        """Run the changed tests together, and allow as much time as their turns then need."""
        experiment, limits, began = self._experiment, self._experiment.limits, self._runner.now()
        start_up = seconds = limits.usual[None]  # so far, that of collecting every test
        if self.tests[1:]:
            self._screening = Screening(experiment, self.tests)
            # If they cannot be run, each test's turn says why.
            with self._time_limit(_FOR_THE_FIRST_RUN), contextlib.suppress(CannotRun):
                self._screening.run_unchanged()
            seconds = limits.usual[None] = self._screening.seconds or self._runner.now() - began
            limits.tests_in_suite = len(self.tests)
        attempt = min(start_up + seconds / len(self.tests), seconds)
        self._shortest_turn = max(_SHORTEST_TURN, _ATTEMPTS_IN_A_TURN * attempt / experiment.jobs)
        for_turns = len(self._waiting) * self._shortest_turn
        self._set_deadline(max(self._time_left(), for_turns / _FOR_TURNS))
        if self._screening and self._screening.runs:
            with self._time_limit(_FOR_SCREENING):
                self._screening.vary(self._factors)
            failed = self._screening.failing_settings()
            self._suspects = {test: failed[test] for test in failed if self._has_a_lead(test)}

    def _run_files(self, tests: tuple[str, ...]) -> None:
        """Run the tests of the changed files in their usual order, and in reverse."""
        experiment = self._experiment
        experiment.say("running the changed files")
        orders = [(*experiment.imports, *order) for order in (tests, tests[::-1]) if tests[1:]]
        with self._time_limit(_FOR_ORDERS):
            experiment.run([Treatment().setting(TEST_ORDER, each) for each in orders], fresh=True)

    def _take_turns(self, tests: list[str]) -> list[str]:
        """Give each test a share of the time, and return those that ran out with no answer.

        Those that have both passed and failed come first.
        """
        unfinished = []
        for number, test in enumerate(tests):
            if function_of(test) in self._explained:
                continue
            left, is_first = self._time_left(), function_of(test) in self._waiting
            # By default each function gets its turn, unless a cause has settled the outcome.
            if is_first and not (self._is_budget_given or self._explained):
                left = max(left, self._shortest_turn)  # the turns before may have overrun
            elif left < self._shortest_turn / 2 and (number or not is_first):
                break
            self._waiting.discard(function_of(test))
            share = max(self._shortest_turn, left / (len(tests) - number))
            self._runner.set_budget(min(left, share))
            case, self._on_turn = self._case_for(alone(test)), test
            case.first_guesses += self._suspects.pop(test, [])
            try:
                self._search(case)
                case.is_out_of_time = False
            except OutOfTime:
                unfinished += [test] * (case.standing <= Standing.ASIDE)
            except CannotRun as error:
                if case.first_trials:
                    raise
                self._left_out[test] = one_line(error.problem, 300)
            self._experiment.cancel(lambda each: not each.is_only_settings)
            if case.standing > Standing.ASIDE:
                self._explained.add(function_of(test))
        self._on_turn = None
        return sorted(unfinished, key=lambda test: not self._has_a_lead(test))

    def _time_left(self) -> float:
        return max(0.0, self._ends - self._runner.now())

    def _has_a_lead(self, test: str) -> bool:
        """Tell whether a test has both passed and failed.

        One that only ever fails may just be broken, which the usual run of the tests shows.
        """
        return self._outcomes[test] >= {TestOutcome.PASSED, TestOutcome.FAILED}

    def _extend_for_a_lead(self, trial: Trial) -> None:
        for result in trial.attempt.tests:
            self._outcomes[result.id].add(result.outcome)
        if self._on_turn and self._has_a_lead(self._on_turn):
            self._on_turn, self._ends = None, max(self._ends, self._ends_with_a_lead)
            longer = _FOR_A_LEAD * self._time_left()
            self._runner.set_budget(max(self._runner.time_left, longer))


def _one_of_each_first(tests: list[str]) -> list[str]:
    """Order the tests so that each function has one turn before any has a second.

    Otherwise one function with many parameters could take all the turns.
    """
    seen: Counter[str] = Counter()
    ranks = {}
    for test in tests:
        ranks[test] = seen[function_of(test)]
        seen[function_of(test)] += 1
    return sorted(tests, key=ranks.__getitem__)
