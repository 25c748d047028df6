"""The course of one run of `explain`: which cases it opens, and in which order."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from recrash.factors import TEST_ORDER
from recrash.jobs.explain import like, opening
from recrash.jobs.explain.changes import Changes
from recrash.jobs.explain.conclusion import conclude, conclude_for_suite
from recrash.jobs.explain.earlier_runs import EarlierRuns
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.findings import Standing
from recrash.jobs.explain.engine.overlap import set_apart_if_clashing
from recrash.jobs.explain.engine.scheduler import Scheduler
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.jobs.explain.gate import Gate
from recrash.jobs.explain.strategies import STRATEGIES
from recrash.jobs.explain.suite import Suite, alone
from recrash.model.bug import Bug
from recrash.model.ci_job import CiJob, FailedTest
from recrash.model.crash import Crash
from recrash.model.errors import BadInput, CannotRun, OutOfTime
from recrash.model.explanation import Explanation
from recrash.model.repro import Repro
from recrash.model.text import counted, one_line
from recrash.signature import is_same_bug

_MOST_TESTS_IN_FULL = 3  # each takes a budget of its own
_ALWAYS_FAILING_EXAMINED = 10  # before a hunt has shown which of them can pass


@dataclass(frozen=True)
class Brief:
    """What the user asks of an investigation."""

    report: Crash | None = None  # the failure of a pasted log
    attempts: int | None = None  # for the baseline and the recipe
    factors: Collection[str] = ()  # to try. With none, all are.
    is_described: bool = True  # a dependence on order gets its leaked state and a command
    wants_a_patch: bool = False
    job: CiJob | None = None  # that the report is from
    changes: Changes | None = None  # only the tests among these are followed


def has_open_order(repro: Repro) -> bool:
    """Tell whether the repro runs tests, and leaves their order free to be varied."""
    return repro.steps[-1].runs_tests and TEST_ORDER.name not in repro.factors


class Investigation:
    """Explains one repro. After Ctrl-C or the end of the budget, it concludes from what it has."""

    def __init__(
        self,
        experiment: Experiment,
        brief: Brief,
        earlier_runs: Callable[[], EarlierRuns] | None = None,
    ) -> None:
        self.cases: dict[Treatment, Case] = {}
        self.suite = Suite(experiment)
        self.repro = experiment.repro  # as it is attempted, which may be without its wrapper
        self.test = experiment.repro.test
        self.report = brief.report  # once a test of the job is chosen, that test's failure
        self.was_interrupted = False
        self._experiment, self._brief, self._earlier_runs = experiment, brief, earlier_runs
        self._in_full: set[Treatment] = set()  # the cases that were searched beyond their order
        self._gate = (
            Gate(experiment, self.suite, brief.factors, self._case, self._search)
            if brief.changes
            else None
        )

    def run(self) -> None:
        try:
            if self._gate and self._brief.changes:
                self._gate.run(self._brief.changes)
            elif has_open_order(self._experiment.repro):
                self._explain_suite()
            else:
                self._search(self._case(Treatment(test=self.test)))
        except OutOfTime:
            if not (self.suite.first_trials or any(c.first_trials for c in self.cases.values())):
                raise OutOfTime("the budget ended before an attempt had finished") from None
        except KeyboardInterrupt:
            self.was_interrupted = True
        self._experiment.budget.lift()

    @property
    def diff(self) -> bytes:
        """The proven patch, with the files' own bytes. Empty if there is none."""
        return b"".join(case.diff for case in self.cases.values())

    def explanations(self) -> list[Explanation]:
        """Return an explanation for each case that has a finding, or that was searched in full."""
        opened = (case for case in self.cases.values() if case.first_trials or not self._gate)
        searched = (c for c in opened if c.findings or c.base in self._in_full)
        return [conclude(case, self.test) for case in searched]

    def conclusion(self) -> Explanation:
        found, seen, notes = self.explanations(), self.suite.seen, list(self.suite.notes)
        if self._gate:
            notes += self._gate.notes(self.cases)
            if len(self._gate.tests) > 1:  # one test's notes would be read as being about all
                found = [each if each.causes else replace(each, notes=()) for each in found]
            answer = conclude_for_suite(self._experiment, self.suite, found, None, ())
            answer = replace(answer, changed_tests=tuple(self._gate.tests))
        elif found and not (seen and len(seen.listing.tests) > 1):
            answer = found[0]
        else:
            answer = conclude_for_suite(
                self._experiment, self.suite, found, self.test, self._flaky()
            )
        if job := self._brief.job:
            workers = {t.worker for each in self.suite.first_trials for t in each.attempt.tests}
            notes += like.described(job, self._experiment.runner.prepared.environment, len(workers))
        return replace(answer, notes=tuple(dict.fromkeys([*answer.notes, *notes])))

    def _explain_suite(self) -> None:
        suite, experiment = self.suite, self._experiment
        suite.run_first()
        experiment.budget.scale_to(experiment.limits.usual[None])
        self.test = self.test and suite.node_id(self.test)
        if not (seen := suite.seen):
            return self._search(self._case(Treatment()), suite.first_trials)
        seen.is_described, tests = self._brief.is_described, seen.listing.tests
        failed = self._choose_from_job(self._brief.job) if self._brief.job else None
        if len(tests) == 1:
            return self._search(self._case(Treatment(test=tests[0])), suite.first_trials)
        if self._earlier_runs:
            self._earlier_runs().add_orders(seen, self.test)
        if self.test:
            seen.may_hunt = True
            suite.measure(self._brief.attempts or 1, self.test)
            if failed and self._brief.job:
                if earlier := like.add_order(seen, self.test, failed):
                    suite.notes.append(f"In the job it ran after {counted(earlier, 'test')}.")
                suite.notes += like.run_with_seed_options(
                    experiment, seen, self._brief.job, self.test
                )
            return self._search(self._case(alone(self.test)))
        return self._explain_every_test()

    def _choose_from_job(self, job: CiJob) -> FailedTest | None:
        """Choose the test to follow, and return its failure in the CI job, if it had one.

        It is the test that was asked for, or else the job's first failed test that does not always
        fail here.
        """
        assert self.suite.seen
        failed = like.failed_here(job, self.suite.seen.listing.tests)
        if job.is_junit and not (failed or self.test):
            problem = f"the command does not run {one_line(job.failed[0].name, 300)}, which failed"
            raise BadInput(problem, "Give the job's command, at the job's commit.", job.path)
        broken = set(self.suite.seen.always_failing())
        self.test = self.test or min(failed, key=broken.__contains__, default=None)
        if chosen := failed.get(self.test or ""):
            own = chosen.crash and self._experiment.signer.sign(chosen.crash).crash
            self.report = own or (self.report if len(job.failed) == 1 else None)
            self.suite.notes += like.other_failures(job, chosen)
        return chosen

    def _explain_every_test(self) -> None:
        """Search the orders of each flaky test, then all factors for a few that remain."""
        suite, factors = self.suite, self._brief.factors
        assert suite.seen
        suite.measure(self._brief.attempts)
        with contextlib.suppress(OutOfTime):
            if not factors or TEST_ORDER.name in factors:
                failing = self._wanted(suite.seen.always_failing())[:_ALWAYS_FAILING_EXAMINED]
                self._search_orders([*self._flaky(), *failing])
                for _ in () if self._wanted(suite.seen.flaky()) else suite.hunt():
                    self._search_orders(self._flaky())
        open_tests = [test for test in self._flaky() if not self._is_explained(test)]
        for test in open_tests[:_MOST_TESTS_IN_FULL]:
            with contextlib.suppress(OutOfTime):
                self._search(self._case(alone(test)))
        if not (open_tests or any(case.findings for case in self.cases.values())):
            self._search(self._case(Treatment()), suite.first_trials)

    def _search_orders(self, tests: Sequence[str]) -> None:
        for test in (test for test in tests if not self._is_explained(test)):
            try:
                self._search(self._case(alone(test)), only=[TEST_ORDER.name])
            except OutOfTime:
                raise
            except CannotRun as error:
                self.suite.notes.append(f"{test} could not be run alone: {error.problem}")
            self.suite.notes += self.cases[alone(test)].notes

    def _is_explained(self, test: str) -> bool:
        case = self.cases.get(alone(test))
        return bool(case and case.standing > Standing.ASIDE)

    def _flaky(self) -> list[str]:
        """Return the tests that both passed and failed, those flaky in the usual order first."""
        if not (seen := self.suite.seen):
            return []
        tests = dict.fromkeys([*seen.flaky(), *seen.changeable()])
        withdrawn = {c.base.test for c in self.cases.values() if c.is_only_failed_by_recrash}
        return self._wanted([t for t in tests if t in seen.listing.tests and t not in withdrawn])

    def _wanted(self, tests: Sequence[str]) -> list[str]:
        """Return the tests that failed as in the pasted log, or all of them if there is no log."""
        seen, signer = self.suite.seen, self._experiment.signer
        if not (seen and self._brief.report):
            return list(tests)
        bug = Bug(report=self._brief.report, takes_lookalikes=True)
        return [
            test
            for test in tests
            if any(
                each.crash
                and each.signature
                and is_same_bug(bug, each.crash, each.signature.id, signer)
                for each in seen.examples[test]
            )
        ]

    def _case(self, base: Treatment) -> Case:
        if base not in self.cases:
            case = self.cases[base] = Case(
                self._experiment, base, self.report, self._brief.attempts
            )
            case.suite = self.suite.seen if base.test else None
            case.is_presumed_sound = bool(self._gate)
            case.first_guesses = like.settings_of(self._brief.job) if self._brief.job else []
        return self.cases[base]

    def _search(self, case: Case, made: Sequence[Trial] = (), only: Collection[str] = ()) -> None:
        """Open a case if need be, and search it. Raise OutOfTime.

        `made` are first attempts that the whole suite has had. `only` limits the search to these
        factors.
        """
        experiment, has_own_budget = self._experiment, not (only or self._gate)
        try:
            if not only:
                self._in_full.add(case.base)
            if has_own_budget:
                experiment.budget.lift()
            if not case.first_trials:
                self._open(
                    case,
                    [
                        experiment.add(case.base, t.attempt) if case.base.test else case.adopt(t)
                        for t in made
                    ],
                )
            if has_own_budget:
                experiment.budget.scale_to(max(experiment.limits.usual.values()))
            if case.suite and case.base.test:
                case.recall(case.suite.examples[case.base.test] * bool(case.base.order))
            opening.measure_baseline(case)
            set_apart_if_clashing(case)
            case.not_tried.clear()
            strategies = opening.applicable(case, STRATEGIES, only or self._brief.factors)
            if not only:
                opening.try_first_guesses(case)
            Scheduler(case, strategies, STRATEGIES).run()
        except OutOfTime:
            case.is_out_of_time = True
            raise

    def _open(self, case: Case, made: Sequence[Trial]) -> None:
        opening.make_first_attempts(case, made)
        if self._earlier_runs:
            earlier = self._earlier_runs()
            if not case.base.order:
                earlier.add_failures(case)
            earlier.resume(case)
