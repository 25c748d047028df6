"""Reads what earlier runs of a repro left in the store, for an investigation to start from."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from recrash.campaign import Arm, Campaign
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.orders import SeenSuite
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.model.attempt import Attempt, Outcome
from recrash.model.repro import Repro
from recrash.model.stored import Context, Role, Series
from recrash.triage.differences import differences

_MOST_RUNS = 30
_EXAMPLES = 2
_FAILURE_RULE = attrgetter(
    *("fail_if_output", "fail_if_matches", "fail_on_thread_exception", "fail_on_worker_crash"),
    *("result", "memory"),
)
_WHAT_RUNS = attrgetter("steps", "setup", "cwd", "real_files", "share", "servers")


class EarlierRuns:
    """The stored measurements of a repro, and the stored experiments on it.

    Make it after the first attempts, which show the modules that the program loads.
    """

    def __init__(self, campaign: Campaign, base: Arm) -> None:
        self._reader = campaign.reader
        self._ours = self._reader.series(campaign.vary(base, base.repro).series)
        self._now = self._reader.context(self._ours.id)
        # Neither a result's numbers nor the standard input is stored.
        self._is_comparable = not (campaign.stdin or base.repro.result)

    def add_failures(self, case: Case) -> None:
        """Give the case its measured failures, and their rate if the program is unchanged."""
        failures: dict[str, list[Attempt]] = {}
        for each, is_unchanged in self._measurements():
            for signature in each.by_signature.keys() - failures.keys():
                if kept := self._attempts(each, signature):
                    failures[signature] = kept
            if is_unchanged and self._reader.context(each.id).repro.test == case.base.test:
                case.stored_failures.update(
                    {s: n for s, n in each.by_signature.items() if s in failures}
                )
                case.stored_attempts += each.attempts
        case.recall(attempt for kept in failures.values() for attempt in kept)

    def add_orders(self, suite: SeenSuite, test: str | None) -> None:
        """Give the suite a stored order for each way in which `test` has failed.

        With no `test`, the failures of every test count, but only from runs of the unchanged
        program.
        """
        ids: dict[tuple[str, str], int] = {}
        for each, is_unchanged in self._measurements():
            totals = self._reader.suites.totals(each.id) if test or is_unchanged else None
            suite.stored += [totals] if totals and is_unchanged else []
            for id, failures in totals.failures.items() if totals else ():
                for failure in failures if test in (None, id) else ():
                    if failure.attempt:
                        ids.setdefault((id, failure.signature), failure.attempt)
        for attempt in list(dict.fromkeys(ids.values()))[:_MOST_RUNS]:
            suite.add(self._reader.attempt(attempt).attempt, is_usual=False)

    def resume(self, case: Case) -> None:
        """Give the case the guesses that `explain` has already made on the unchanged program."""
        for each in self._reader.experiments(self._ours) if self._is_comparable else ():
            then = self._reader.context(each.id)
            own, all_factors = self._now.repro.factors, then.repro.factors
            treatment = Treatment(frozenset(all_factors.items() - own.items()), then.repro.test)
            is_ours = own.items() <= all_factors.items() and case.holds(treatment)
            if is_ours and self._is_unchanged(each, then, replace(then.repro, factors=own)):
                passed = Attempt(Outcome.PASSED, warm=each.warm)
                attempts = [passed] * (each.attempts - each.failures)
                for signature, times in each.by_signature.items():
                    kept = self._attempts(each, signature)
                    attempts += (kept + kept[:1] * times)[:times]
                for attempt in attempts:
                    case.resume(treatment, attempt)

    def _attempts(self, series: Series, signature: str) -> list[Attempt]:
        ids = self._reader.attempt_ids(series.id, signature, _EXAMPLES)
        return [self._reader.attempt(id).attempt for id in ids]

    def _measurements(self) -> Iterator[tuple[Series, bool]]:
        """Yield earlier measurements, the latest first, each with whether the program is the same.

        A run that had another rule for what fails is left out: its failures and its passes say
        nothing of this one's.
        """
        every = self._reader.earlier(self._ours) if self._is_comparable else []
        earlier = [each for each in every if each.role is Role.MEASUREMENT and not each.not_run]
        for each in sorted(earlier, key=lambda series: -series.run)[:_MOST_RUNS]:
            then = self._reader.context(each.id)
            if _FAILURE_RULE(then.repro) == _FAILURE_RULE(self._now.repro):
                is_same = then.repro.timeout == self._now.repro.timeout and not each.warm
                yield each, is_same and self._is_unchanged(each, then, then.repro)

    def _is_unchanged(self, series: Series, then: Context, repro: Repro) -> bool:
        now = self._now
        if any(part(repro) != part(now.repro) for part in (_FAILURE_RULE, _WHAT_RUNS)):
            return False
        # A commit that left the repro's files and modules alone is no change to it.
        provenance = replace(then.provenance, commit=now.provenance.commit)
        then = replace(then, repro=replace(repro, timeout=now.repro.timeout), provenance=provenance)
        hosts = series.host, self._ours.host
        return repro.factors == now.repro.factors and not differences(then, now, hosts)
