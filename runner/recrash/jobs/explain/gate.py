"""Tries to break the tests that a branch has changed, within one budget for them all."""

import contextlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from recrash.factors import TEST_ORDER
from recrash.jobs.explain.changes import Changes
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.findings import Standing
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.jobs.explain.suite import Suite, alone
from recrash.model.attempt import TestOutcome
from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.order import file_of
from recrash.model.text import one_line

# Seconds. By default, ten quick tests are done within two minutes.
_FOR_ALL, _FOR_ONE = 100.0, 40.0
_SHORTEST_TURN = 12  # times what it takes to start the runner: less would only be the first look
_FOR_ORDERS = 0.2  # of the budget, for the runs of the changed files
_FOR_A_LEAD = 0.6  # of the time that is left, for a test that has both passed and failed


class Gate:
    """Gives each changed test a turn. One that both passes and fails gets longer.

    `case_for` opens a test's case, and `search` goes on with it until the runner's budget ends.
    """

    def __init__(
        self,
        experiment: Experiment,
        suite: Suite,
        case_for: Callable[[Treatment], Case],
        search: Callable[[Case], None],
    ) -> None:
        self.tests: list[str] = []
        self._experiment, self._runner, self._suite = experiment, experiment.runner, suite
        self._case_for, self._search = case_for, search
        self._ends = self._ends_with_a_lead = math.inf
        self._left_out: dict[str, str] = {}  # with the reason
        self._on_turn: str | None = None  # the test whose turn it is, until that has been extended
        self._outcomes: dict[str, set[TestOutcome]] = defaultdict(set)
        experiment.listeners.append(self._extend_for_a_lead)

    def run(self, changes: Changes) -> None:
        if not changes.names:
            return
        listing = self._suite.list_only(next(iter(changes.names)))
        root = os.path.join(self._experiment.repro.cwd or "", listing.root)
        self.tests = _one_of_each_first([t for t in listing.tests if changes.includes(t, root)])
        if not self.tests:
            return
        budget = most = self._runner.time_left
        if budget == math.inf:
            budget, most = min(_FOR_ALL, _FOR_ONE * len(self.tests)), _FOR_ALL
            self._runner.set_budget(budget)
        self._ends, self._ends_with_a_lead = (self._runner.now() + each for each in (budget, most))
        files = set(map(file_of, self.tests))
        near = tuple(test for test in listing.tests if file_of(test) in files)
        self._suite.keep_to(replace(listing, tests=near, files=tuple(sorted(files))))
        self._run_files(near)
        unfinished = self._take_turns(self.tests)
        self._take_turns(unfinished)  # with what the quicker ones have left

    def notes(self, cases: Mapping[Treatment, Case]) -> Iterator[str]:
        """Yield notes on the changed tests that failed with no cause, or that had no turn."""
        opened = {case.base.test: case for case in cases.values() if case.first_trials}
        for test, case in opened.items():
            if case.examples and not case.findings:
                failures = sum(bool(trial.failure) for trial in case.baseline)
                yield (
                    f"{test} failed, and no cause was confirmed. With nothing changed it failed"
                    f" {failures}/{len(case.baseline)}. Give it to --test."
                )
        for test, reason in self._left_out.items():
            yield f"Left out: {reason}" if test in reason else f"{test} was left out: {reason}"
        if missed := [t for t in self.tests if t not in opened and t not in self._left_out]:
            yield (
                f"There was no time for {len(missed)} of the changed tests, such as"
                f" {missed[0]}. --budget gives longer."
            )

    def _run_files(self, tests: tuple[str, ...]) -> None:
        """Run the tests of the changed files in their usual order, and in reverse."""
        experiment = self._experiment
        experiment.say("running the changed files")
        orders = [(*experiment.imports, *order) for order in (tests, tests[::-1]) if tests[1:]]
        with contextlib.suppress(OutOfTime), experiment.budget.share(_FOR_ORDERS):
            experiment.run([Treatment().setting(TEST_ORDER, each) for each in orders], fresh=True)

    def _take_turns(self, tests: list[str]) -> list[str]:
        """Give each test a share of the time, and return those that ran out with no answer.

        Those that have both passed and failed come first.
        """
        shortest = _SHORTEST_TURN * self._experiment.limits.usual[None] / self._experiment.jobs
        unfinished = []
        for number, test in enumerate(tests):
            if (left := self._time_left()) < shortest / 2 and (number or tests is not self.tests):
                break
            self._runner.set_budget(min(left, max(shortest, left / (len(tests) - number))))
            case, self._on_turn = self._case_for(alone(test)), test
            try:
                self._search(case)
                case.is_out_of_time = False
            except OutOfTime:
                unfinished += [test] * (case.standing <= Standing.ASIDE)
            except CannotRun as error:
                if case.first_trials:
                    raise
                self._left_out[test] = one_line(error.problem, 300)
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
            self._on_turn, self._ends = None, self._ends_with_a_lead
            longer = _FOR_A_LEAD * self._time_left()
            self._runner.set_budget(max(self._runner.time_left, longer))


def _one_of_each_first(tests: list[str]) -> list[str]:
    """Order the tests so that each function has one turn before any has a second.

    Otherwise one function with many parameters could take all the turns.
    """
    seen: Counter[str] = Counter()
    ranks = {}
    for test in tests:
        ranks[test] = seen[test.partition("[")[0]]
        seen[test.partition("[")[0]] += 1
    return sorted(tests, key=ranks.__getitem__)
