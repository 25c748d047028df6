"""For one test, the fewest earlier tests that change its outcome."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from recrash.factors import TEST_ORDER
from recrash.investigate.explain.confirm import Comparer, Finding
from recrash.investigate.explain.observations import Observations, share
from recrash.investigate.order.runs import Order, TestRuns, is_timeout
from recrash.model.attempt import Attempt, Outcome, TestOutcome
from recrash.model.order import IMPORT_ENTRY, file_of
from recrash.signature import Signer
from recrash.stats.shift import Sample
from recrash.stats.subsets import Rates, needed_subset

_PARTS = 32  # of an order, after each of which the test is run
_PARTS_IF_SLOW = 6
_SLOW = 5.0  # seconds
_MOST_REPEATS = 6  # enough for a polluter that pollutes half the time
_ALONE_IF_IN_DOUBT = 12
MOST_NAMED = 6  # earlier tests. Where more are needed, the search for the fewest ends.
_AS_GOOD_AS_NEVER = 0.05  # of the rate with all the earlier tests


class DependenceKind(StrEnum):
    VICTIM = "victim"
    BRITTLE = "brittle"
    TWICE = "twice"


@dataclass(slots=True)
class Dependence:
    """A confirmed one."""

    kind: DependenceKind
    earlier: Order  # what decides the outcome
    order: Order  # in which it does so
    finding: Finding
    example: Attempt  # that failed

    @property
    def needs_many(self) -> bool:
        return len(self.earlier) > MOST_NAMED

    @property
    def outcome(self) -> Outcome:
        """The test's, in `order`."""
        return Outcome.PASSED if self.kind is DependenceKind.BRITTLE else Outcome.FAILED


class DependenceSearch:
    def __init__(self, runs: TestRuns, comparer: Comparer, signer: Signer) -> None:
        self.runs, self.test = runs, runs.test
        self.found: list[Dependence] = []
        self.tried: set[Order] = set()
        self._imports = runs.runs.imports
        self._comparer, self._signer = comparer, signer
        self._alone_seconds = 0.0
        self._changes_itself = False

    @property
    def _alone(self) -> list[bool]:
        """Whether it failed, each time that it was the first test of its process."""
        made = (*self.runs.made_with((self.test,)), *self.runs.made_with((self.test, self.test)))
        return [seen[0] is Outcome.FAILED for seen in map(self._outcomes, made) if seen]

    @property
    def other_outcome(self) -> Outcome:
        """The one that it does not usually have alone."""
        return Outcome.PASSED if 2 * sum(self._alone) > len(self._alone) else Outcome.FAILED

    @property
    def alone(self) -> Sample:
        """How often it had the other outcome alone."""
        failed = self.other_outcome is Outcome.FAILED
        return Sample(self._alone.count(failed), len(self._alone))

    @property
    def failed_alone(self) -> bool:
        return any(self._alone)

    @property
    def is_solved(self) -> bool:
        """Whether other tests have been found to decide it."""
        return any(each.kind is not DependenceKind.TWICE for each in self.found)

    @property
    def is_open(self) -> bool:
        """Whether other tests might yet be found to decide it."""
        return bool(self._alone) and not self.is_solved and share(self.alone) < 0.35

    def run_alone(self, may_hang: bool) -> None:
        """Twice in each process, which answers two questions at once."""
        twice = (self.test, self.test)
        made = self.runs.repeat(twice, max(2, min(4, self.runs.jobs)))
        if len(set(map(self._outcomes, made))) > 1:
            made += self.runs.repeat(twice, _ALONE_IF_IN_DOUBT - len(made))
        outcomes = [each for each in map(self._outcomes, made) if each]
        self._changes_itself = any(len(set(each)) > 1 for each in outcomes)
        ended = [a.seconds - sum(t.stuck_for or 0 for t in a.tests) for a in made]
        self._alone_seconds = max(ended, default=0)
        if may_hang or any(map(is_timeout, made)):
            limit = math.ceil(2 + 4 * self._alone_seconds)
            self.runs.hang_limit = min(limit, self.runs.runs.repro.timeout or limit)
        if outcomes.count((Outcome.PASSED, Outcome.FAILED)) > 2 * sum(self._alone):
            self.try_twice(())

    def try_twice(self, setup: Order) -> None:
        once = (*setup, self.test)
        if not any(each.kind is DependenceKind.TWICE for each in self.found):
            self._confirm(DependenceKind.TWICE, (self.test,), (*once, self.test), once)

    def try_after(self, earlier: Order) -> None:
        """For tests that were seen to change its outcome, or that changed another test's."""
        order = (*earlier, self.test)
        if self.is_open and self.runs.with_forks(lambda: self._is_reproduced(order, 2)):
            self.runs.forks_first(lambda: self._conclude(self._fewest(earlier, ())))

    def try_each(self, others: Order) -> None:
        """Finds a test that does it alone, even if the next would undo that."""
        if self.is_open and (single := self._located(others, len(others), 2)):
            self.try_after(single)

    def follow(self, earlier: Order) -> None:
        """From an order in which it had the other outcome, after all files had been imported."""
        if not self.is_open or earlier in self.tried:
            return
        self.tried.add(earlier)
        parts = _PARTS if self._alone_seconds < _SLOW else _PARTS_IF_SLOW
        suspects = self._located(earlier, parts, 3)
        if len(suspects) == 1:
            self.try_after(suspects)
        self._look_again_alone()
        whole = (*self._imports, *earlier)
        # Where it is flaky alone, an order that fails only now and then may add nothing to that.
        tries = 2 if self.alone.failures else _MOST_REPEATS
        if self.is_open and self._is_reproduced((*whole, self.test), tries):
            self.runs.forks_first(lambda: self._conclude(self._fewest(whole, suspects)))

    def _look_again_alone(self) -> None:
        """It may be flaky by itself."""
        while self.is_open and len(self._alone) < _ALONE_IF_IN_DOUBT:
            if any(attempt.reason for attempt in self.runs.repeat((self.test,), 4)):
                return

    def _outcomes(self, attempt: Attempt) -> tuple[Outcome, ...]:
        ran = (t for t in attempt.tests if t.id == self.test and t.outcome != TestOutcome.SKIPPED)
        return tuple(Outcome(result.outcome) for result in ran)

    def _located(self, tests: Order, parts: int, tries: int) -> Order:
        """The part after which it first changes, when it runs after every part. Only a guess."""
        if self._changes_itself and len(tests) > 1:
            return ()
        located: Order = ()
        while len(tests) > 1:
            size = math.ceil(len(tests) / parts)
            split = [tests[start : start + size] for start in range(0, len(tests), size)]
            imports = self._imports if self.runs.runs.can_fork else ()  # so one parent serves all
            order = (*imports, *(test for part in split for test in (*part, self.test)))
            places: list[int] = []
            for _ in range(tries):
                seen = map(self._outcomes, self.runs.until(self.other_outcome, order))
                if places := [s.index(self.other_outcome) for s in seen if self.other_outcome in s]:
                    break
            if not places or places[0] >= len(split):
                return located
            tests = located = split[places[0]]
        return tests

    def _is_reproduced(self, order: Order, tries: int) -> bool:
        """More often than alone. It makes enough attempts to tell steady from not."""
        runs, width = self.runs, min(2, self.runs.jobs)

        def seen() -> Sample:
            return runs.tally(order, self.other_outcome)

        while seen().attempts < 2 or (seen().failures < 2 and seen().attempts < 3 * tries):
            if not runs.repeat(order, width) or (not seen().failures and seen().attempts >= tries):
                return False
        return seen().failures >= 2 and share(seen()) > 2 * share(self.alone)

    def _fewest(self, entries: Order, suspects: Order) -> Order:
        """Searched again until nothing more goes, since a miss by chance keeps an entry in."""
        before = len(entries) + 1
        while 1 < len(entries) < before:
            before, seen = len(entries), self.runs.tally((*entries, self.test), self.other_outcome)
            rate = 0.9 if seen.failures == seen.attempts else 0.7 * share(seen)
            rates = Rates(rate, share(self.alone), _AS_GOOD_AS_NEVER)
            places = range(len(entries) - 1, -1, -1)  # the latest is the likeliest
            imports = [n for n in places if entries[n].startswith(IMPORT_ENTRY)]
            tests = sorted(
                set(places).difference(imports), key=lambda n: (entries[n] not in suspects, -n)
            )
            sampler = _EarlierEntries(self.runs, entries, self.other_outcome)
            # With the same imports, all are forks of one parent. Otherwise fewer are quicker.
            groups = [tests, imports] if self.runs.is_forking else [imports, tests]
            kept = needed_subset(frozenset(places), groups, sampler, rates, MOST_NAMED)
            if not kept and seen.failures == seen.attempts:
                return self._if_steady(sampler.shortest_that_did())
            entries = tuple(entries[n] for n in sorted(kept)) if kept else entries
            if len(entries) > 1 and not self._is_reproduced((*entries, self.test), _MOST_REPEATS):
                return ()
        return self._as_imports(entries) if len(entries) <= MOST_NAMED else ()

    def _if_steady(self, entries: Order) -> Order:
        """Many tests may each add a little, as to a cache. Chance would not do so every time."""
        order = (*entries, self.test)
        self.runs.repeat(order, _MOST_REPEATS)
        return entries if share(self.runs.tally(order, self.other_outcome)) == 1 else ()

    def _as_imports(self, entries: Order) -> Order:
        """A test may matter only because its file is imported for it."""
        for entry in entries:
            if entry.startswith(IMPORT_ENTRY) or file_of(entry) == file_of(self.test):
                continue
            rest = (other for other in entries if other != entry)
            fewer = tuple(dict.fromkeys((IMPORT_ENTRY + file_of(entry), *rest)))
            if self._is_reproduced((*fewer, self.test), 2):
                entries = fewer
        return entries

    def _conclude(self, earlier: Order) -> bool:
        """Whether the search is over."""
        if share(self.runs.tally((*earlier, self.test), self.other_outcome)) < 1:
            self._look_again_alone()
        if not self.is_open:
            return True
        is_brittle = self.other_outcome is Outcome.PASSED
        kind = DependenceKind.BRITTLE if is_brittle else DependenceKind.VICTIM
        is_confirmed = earlier and self._confirm(kind, earlier, (*earlier, self.test), (self.test,))
        twice = (*earlier, self.test, self.test)
        if is_confirmed and is_brittle and any(a.crash for a in self.runs.repeat(twice, 1)):
            self.try_twice(earlier)
        return bool(is_confirmed)

    def _confirm(self, kind: DependenceKind, earlier: Order, order: Order, usual: Order) -> bool:
        high, low = (usual, order) if kind is DependenceKind.BRITTLE else (order, usual)
        self.runs.say(f"confirming the order for {self.test}")
        failed = [a for a in self.runs.made_with(high) or self.runs.repeat(high, 2) if a.signature]
        observed = Observations(self.runs, self._signer)
        observed.followed = {attempt.signature.id for attempt in failed if attempt.signature}
        finding = (
            self._comparer.compare(observed, TEST_ORDER, high, low, {}, True) if failed else None
        )
        if finding:
            self.found.append(Dependence(kind, earlier, order, finding, failed[0]))
        return bool(finding)


class _EarlierEntries:
    """Attempts subsets of an order's entries, which are given by their places."""

    def __init__(self, runs: TestRuns, entries: Order, outcome: Outcome) -> None:
        self._runs, self._entries, self._outcome = runs, entries, outcome
        self._attempted = {frozenset(range(len(entries)))}

    def shortest_that_did(self) -> Order:
        """The fewest entries that gave the outcome in every attempt."""
        steady = (subset for subset in self._attempted if share(self.tally(subset)) == 1)
        return self._order(min(steady, key=len, default=frozenset()))[:-1]

    def _order(self, subset: frozenset[int]) -> Order:
        return (*(self._entries[place] for place in sorted(subset)), self._runs.test)

    def tally(self, subset: frozenset[int]) -> Sample:
        return self._runs.tally(self._order(subset), self._outcome)

    def width(self, subset: frozenset[int]) -> int:
        return self._runs.jobs

    def attempt(self, subsets: Sequence[frozenset[int]]) -> None:
        self._attempted.update(subsets)
        self._runs.run([(self._order(subset), None) for subset in subsets])
