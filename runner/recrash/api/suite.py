"""The search for tests that depend on order, as the investigations use it."""

import math
from dataclasses import replace

from recrash.api.session import Session
from recrash.api.stored_attempts import stored_suite_attempts, stored_test_totals
from recrash.campaign.arm import Arm
from recrash.factors import TEST_ORDER
from recrash.investigate.order import OrderRuns, OrderSearch, explanation_of
from recrash.model.attempt import Attempt
from recrash.model.bug import Bug
from recrash.model.crash import Signed
from recrash.model.errors import OutOfTime
from recrash.model.explanation import Explanation
from recrash.model.repro import Repro


def has_open_order(repro: Repro) -> bool:
    return repro.steps[-1].runs_pytest and TEST_ORDER.name not in repro.factors


class SuiteInvestigation:
    """`base` is an arm of the whole suite. If it names a test, only that one is followed."""

    def __init__(self, session: Session, base: Arm, log: Signed | None = None) -> None:
        self.test = base.repro.test
        self._session, self._base = session, base
        self._reported = log and Bug(report=log.crash, takes_lookalikes=True)
        runs = OrderRuns(session.campaign, base)
        self.search = OrderSearch(runs, session.options.attempts, self._is_wanted)

    def _is_wanted(self, attempt: Attempt) -> bool:
        return not self._reported or self._session.campaign.bugs.shows(self._reported, attempt)

    def run(self, describes: bool = True) -> list[Explanation]:
        """One for each dependent test. They are stored too. After Ctrl-C, those so far."""
        session, search, campaign = self._session, self.search, self._session.campaign
        try:
            search.start(scales_budget=not session.config.budget)
            self.test = self.test and search.node_id(self.test)
            if search.suite and search.suite.tests:
                self._recall()
                search.run_for(self.test) if self.test else search.run()
                if describes:
                    search.describe()
        except OutOfTime:
            if not campaign.attempts:
                raise OutOfTime("the budget ended before an attempt had finished") from None
        except KeyboardInterrupt:
            session.interrupted = True
        if not session.config.budget:
            campaign.set_budget(math.inf)
        found = [
            explanation_of(search, test) for test, each in search.examined.items() if each.found
        ]
        for each in reversed(found):
            signature = each.signature.id if each.signature else None
            campaign.recorder.found(self._base.repro, signature, each, "explain")
        campaign.bugs.forget()
        return found

    def _recall(self) -> None:
        campaign = self._session.campaign
        series = campaign.vary(self._base, self._base.repro).series
        for attempt in stored_suite_attempts(campaign.reader, series, self.test):
            self.search.seen.add(attempt, is_usual=False)
        self.search.seen.stored += stored_test_totals(campaign.reader, series)

    def alone(self, test: str) -> Repro:
        repro = self._base.repro
        return replace(repro, test=test, factors={**repro.factors, TEST_ORDER.name: (test,)})


def with_explained_order(session: Session, repro: Repro) -> Repro | None:
    """The repro of one test under the recipe that `explain` last found for it."""
    stored = session.campaign.reader.findings(
        Explanation, "explain", repro.plain_name or repro.name
    )
    recipes = (found.recipe for _, found in stored if found.test == repro.test and found.recipe)
    return next((recipe.applied_to(repro) for recipe in recipes), None)


def with_failing_order(session: Session, repro: Repro) -> Repro:
    """The repro of one test with just the tests that make it fail, if such are found."""
    base = session.campaign.arm(repro, warm=False)
    suite = SuiteInvestigation(session, base)
    found = suite.run(describes=False)
    session.campaign.release(base)
    if session.interrupted:
        raise KeyboardInterrupt
    if found and found[0].recipe:
        return found[0].recipe.applied_to(repro)
    examined = suite.search.examined.get(suite.test or "")
    if examined and examined.failed_alone:
        return suite.alone(examined.test)
    return replace(repro, test=suite.test)
