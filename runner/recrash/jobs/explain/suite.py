"""Runs a suite of tests as a whole, to find out which of its tests to follow."""

import difflib
import itertools
import os
from collections.abc import Iterator
from random import Random

from recrash.campaign.interference import clash_note, looks_like_contention
from recrash.factors import TEST_ORDER
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.limits import is_timeout
from recrash.jobs.explain.engine.orders import SeenSuite
from recrash.jobs.explain.engine.overlap import clashes
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.jobs.explain.strategies.new_orders import orders_for_any
from recrash.model.attempt import Suite as Listing
from recrash.model.errors import BadInput, CannotRun
from recrash.model.order import IMPORT_ENTRY, ids_by_name
from recrash.model.text import one_line

_RUNS = 6  # of the suite, to see which tests are flaky
_MOST_HUNTS = 26
_SHARE = 0.5  # of the time that is left, for runs of the whole suite
_AS_IT_IS = Treatment()


def alone(test: str) -> Treatment:
    """Return the treatment that runs one test by itself."""
    return Treatment(test=test).setting(TEST_ORDER, (test,))


def _no_tests(output: str) -> CannotRun:
    problem = f"no tests were collected: {one_line(output[-300:], 300)}"
    return CannotRun(problem, "Give a command that runs pytest, unittest or Django's tests.")


class Suite:
    """The runs of a whole suite, in its own order and in others."""

    def __init__(self, experiment: Experiment) -> None:
        self.seen: SeenSuite | None = None
        self.first_trials: list[Trial] = []
        self.notes: list[str] = []
        self.hunted = 0
        self._experiment = experiment

    def run_first(self) -> None:
        """Run the suite to find out which tests there are, and how long they take."""
        experiment = self._experiment
        experiment.say("running the suite")
        made = experiment.first_attempts(
            [_AS_IT_IS] * min(experiment.jobs, _RUNS), is_hang=self._has_hung
        )
        self.first_trials = made
        listing = next((trial.attempt.suite for trial in made if trial.attempt.suite), None)
        if listing and listing.tests:
            self.keep_to(listing)
            experiment.limits.tests_in_suite = max(1, min(len(t.attempt.tests) for t in made))
            for trial in made:
                self._add(trial)

    def list_only(self, file: str) -> Listing:
        """Collect the tests without running any.

        `file` can be any file. It only serves to make an order that holds no test.
        """
        self._experiment.say("collecting the tests")
        no_test = _AS_IT_IS.setting(TEST_ORDER, (IMPORT_ENTRY + file,))
        attempt = self._experiment.first_attempts([no_test])[-1].attempt
        broken = [each.id for each in attempt.tests if each.phase == "collection"]
        self.notes += [f"{one_line(each, 300)} could not be collected." for each in broken[:5]]
        if not attempt.suite:
            raise _no_tests(attempt.output)
        return attempt.suite

    def keep_to(self, listing: Listing) -> None:
        """Treat these tests as the whole suite."""
        self.seen = SeenSuite(listing)
        self._experiment.imports = tuple(IMPORT_ENTRY + file for file in listing.files)
        self._experiment.listeners.append(self._add)

    def measure(self, runs: int | None, test: str | None = None) -> None:
        """Run the suite some more times, and leave out runs that got in each other's way.

        Where only `test` matters, a lone run of the whole suite is made only if that test's failure
        looks like a clash. Its own case checks for the other kinds.
        """
        experiment = self._experiment
        with experiment.budget.share(_SHARE):
            for _ in range(2):
                if not test or self._looks_like_a_clash(test):
                    self._leave_out_clashes()
                experiment.run([_AS_IT_IS] * ((runs or _RUNS) - len(self.usual)), fresh=True)

    def _looks_like_a_clash(self, test: str) -> bool:
        assert self.seen
        return any(looks_like_contention(each.crash) for each in self.seen.examples[test])

    @property
    def usual(self) -> list[Trial]:
        """The runs in the suite's own order."""
        made = self._experiment.trials_of(_AS_IT_IS)
        return [t for t in made if not (self._experiment.is_apart and t.attempt.overlapped)]

    def hunt(self) -> Iterator[None]:
        """Run the suite in other orders, and yield after each batch."""
        assert self.seen
        experiment, seen = self._experiment, self.seen
        orders = orders_for_any(seen.without_fatal(seen.listing.tests), Random(0))
        pending = itertools.islice(orders, _MOST_HUNTS)
        last_at = experiment.runner.time_left * (1 - _SHARE)
        while experiment.runner.time_left > last_at and (
            batch := list(itertools.islice(pending, experiment.jobs))
        ):
            experiment.say(f"trying other orders: {self.hunted} so far")
            # All files are imported first, as when the suite is run.
            whole = ((*experiment.imports, *seen.without_fatal(order)) for order in batch)
            experiment.run([_AS_IT_IS.setting(TEST_ORDER, order) for order in whole])
            self.hunted += len(batch)
            yield

    def node_id(self, typed: str) -> str:
        """Return the id of a test that was typed from the working folder, or by its dotted name."""
        if not self.seen:
            raise _no_tests(self.first_trials[0].attempt.output)
        listing = self.seen.listing
        path, separator, name = typed.strip().partition("::")
        start = os.path.join(self._experiment.repro.cwd or "", listing.root)
        forms = (typed.strip(), os.path.relpath(path or os.curdir, start) + separator + name)
        if known := next((form for form in forms if form in listing.tests), None):
            return known
        if len(named := ids_by_name(listing.tests)(typed.strip())) == 1:
            return named[0]
        near = named[:3] or [test for test in listing.tests if (name or path) in test][:3]
        near = near or difflib.get_close_matches(typed, listing.tests, 3)
        cure = f"Did you mean {' or '.join(near)}?" if near else None
        listed = f"Their ids have this form: {listing.tests[0]}"
        raise BadInput("is not one of the tests that the command runs", cure or listed, typed)

    def _add(self, trial: Trial) -> None:
        treatment = trial.treatment
        is_whole = treatment.setting(TEST_ORDER, None) == _AS_IT_IS
        if self.seen and is_whole:
            self.seen.add(trial.attempt, is_usual=treatment == _AS_IT_IS)

    def _leave_out_clashes(self) -> None:
        assert self.seen
        experiment = self._experiment
        made = [trial.attempt for trial in self.usual]
        if not experiment.is_apart and (found := clashes(experiment, _AS_IT_IS, made)):
            self.notes.append(clash_note(found))
            self.seen.forget()
            for trial in self.usual:
                self._add(trial)

    def _has_hung(self, trial: Trial) -> bool:
        """Tell whether a test that was stopped had hung, by checking that it is quick alone."""
        stuck = next((t for t in trial.attempt.tests if t.stuck_for and "::" in t.id), None)
        if not (stuck and stuck.stuck_for):
            return False
        by_itself = self._experiment.within(alone(stuck.id), stuck.stuck_for / 3)
        return not (by_itself.attempt.reason or is_timeout(by_itself.attempt))
