"""Makes attempts at a suite, or at some of its tests in a given order."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from recrash.campaign.arm import Arm
from recrash.campaign.loop import Campaign
from recrash.campaign.loop import Order as Turns
from recrash.campaign.rules import unless_refused
from recrash.factors import TEST_ORDER
from recrash.investigate.explain.observations import Settings
from recrash.model.attempt import Attempt, Outcome
from recrash.model.crash import Kind
from recrash.model.errors import OutOfTime
from recrash.model.job import StateProbe, Surroundings
from recrash.model.repro import Repro, Step
from recrash.stats.shift import Sample

T = TypeVar("T")
Order = tuple[str, ...]  # as in the factor `test_order`

_SHORT = 8  # entries of an order that is worth a short time limit


@dataclass(frozen=True)
class Request:
    order: Order = ()  # with none, the command chooses
    test: str | None = None  # whose outcome is the attempt's
    limit: float | None = None  # seconds; by default, ample for the order
    test_limit: float | None = None  # seconds, for each test
    probe: StateProbe | None = None
    last_step: Step | None = None  # in place of the repro's
    lists_suite: bool = False
    ends_on: Outcome | None = None  # the first time that `test` has it
    forked: bool = False  # from a pytest that has collected the order's files


def is_timeout(attempt: Attempt) -> bool:
    crashes = (attempt.crash, *(test.crash for test in attempt.tests[-64:]))
    return any(crash and crash.kind is Kind.TIMEOUT for crash in crashes)


class OrderRuns:
    """Every attempt starts from the user's files as they are, so that only its order tells."""

    def __init__(self, campaign: Campaign, base: Arm) -> None:
        self.campaign, self.repro = campaign, base.repro
        self.environment = base.prepared.environment
        self.say = campaign.progress.say
        self.budget = campaign.time_left
        self.suite_seconds = 0.0
        self.suite_size = 1
        self.imports: Order = ()  # of all the suite's files
        self.can_fork = True  # until a fork has been refused
        self.is_apart = False  # its attempts clash, so they are made one at a time
        self._base = base
        self._arms: dict[Request, Arm] = {}

    @property
    def jobs(self) -> int:
        return 1 if self.is_apart else self.campaign.jobs_for(self.repro)

    @property
    def spent(self) -> float:
        return 1 - self.campaign.time_left / self.budget if self.budget < math.inf else 0

    def attempt(
        self, requests: Sequence[Request], report: Callable[[Request, Attempt], None]
    ) -> None:
        """One for each, in random order. Raises OutOfTime."""
        counts = Counter(requests)
        asked = {self._arm(request): request for request in counts}
        for arm in asked if self.is_apart else ():
            arm.asks = replace(arm.asks, alone=True)
        rules = {arm: unless_refused(arm.tally.attempts + counts[r]) for arm, r in asked.items()}

        def on_attempt(arm: Arm, made: Attempt) -> None:
            self.can_fork &= made.warm or not arm.warm
            report(asked[arm], made)

        if not self.campaign.sample(rules, order=Turns.SHUFFLED, on_attempt=on_attempt):
            raise OutOfTime

    def made(self, requests: Sequence[Request]) -> list[tuple[Request, Attempt]]:
        made: list[tuple[Request, Attempt]] = []
        self.attempt(requests, lambda request, attempt: made.append((request, attempt)))
        return made

    def repro_for(self, request: Request) -> Repro:
        repro = self.repro
        ample = 10 + 4 * self.suite_seconds * max(1, len(request.order) / self.suite_size)
        order = {TEST_ORDER.name: request.order} if request.order else {}
        what = TEST_ORDER.phrase(request.order) if request.order else None
        return replace(
            repro,
            variant=", ".join(filter(None, (repro.variant, what))) or None,
            steps=(*repro.steps[:-1], request.last_step or repro.steps[-1]),
            test=request.test,
            factors={**repro.factors, **order},
            timeout=request.limit or min(ample, repro.timeout or math.inf),
        )

    def _arm(self, request: Request) -> Arm:
        if request not in self._arms or self._arms[request].tally.errors_in_a_row:
            arm = self._arms[request] = self.campaign.vary(
                self._base, self.repro_for(request), warm=request.forked
            )
            arm.asks = Surroundings(
                fresh_view=True,
                lists_suite=request.lists_suite,
                # pytest lists a folder anew for each of its files that it is given.
                collects_as_usual=bool(self.imports)
                and request.order[: len(self.imports)] == self.imports,
                test_limit=request.test_limit,
                state_probe=request.probe,
                order_ends_on=request.ends_on and request.ends_on.value,
            )
        return self._arms[request]


class TestRuns:
    """The attempts that one test decides. It is also a sampler for `Observations`."""

    __test__ = False

    def __init__(self, runs: OrderRuns, test: str) -> None:
        self.runs, self.test, self.say = runs, test, runs.say
        self.hang_limit: float | None = None  # set where the test is known to hang
        self._made: dict[tuple[Order, StateProbe | None], list[Attempt]] = defaultdict(list)
        self.is_forking = False

    @property
    def jobs(self) -> int:
        return self.runs.jobs

    @property
    def spent(self) -> float:
        return self.runs.spent

    def made_with(self, order: Order, probe: StateProbe | None = None) -> list[Attempt]:
        return [made for made in self._made[order, probe] if self.is_forking or not made.warm]

    def with_forks(self, search: Callable[[], T]) -> T:
        self.is_forking = self.runs.can_fork
        try:
            return search()
        finally:
            self.is_forking = False

    def forks_first(self, search: Callable[[], T]) -> T:
        """Searches with forks, and again without them if they led to nothing."""
        if not self.runs.can_fork:
            return search()
        found = self.with_forks(search)
        has_forked = any(made.warm for each in self._made.values() for made in each)
        return search() if has_forked and not found else found

    def until(self, outcome: Outcome, order: Order) -> list[Attempt]:
        """A guess at an order that repeats the test. It ends once the test has this outcome."""
        request = Request(order, self.test, ends_on=outcome, forked=self.runs.can_fork)
        return [attempt for _, attempt in self.runs.made([request])]

    def tally(self, order: Order, outcome: Outcome, probe: StateProbe | None = None) -> Sample:
        """How often it had this outcome. An attempt in which it did not run counts as a miss."""
        made = self.made_with(order, probe)
        return Sample(sum(attempt.outcome is outcome for attempt in made), len(made))

    def run(
        self, asked: Sequence[tuple[Order, StateProbe | None]], fresh: bool = False
    ) -> list[Attempt]:
        made: list[Attempt] = []
        self._run(asked, fresh, lambda _, attempt: made.append(attempt))
        return made

    def repeat(self, order: Order, times: int, probe: StateProbe | None = None) -> list[Attempt]:
        return self.run([(order, probe)] * times)

    def attempt(
        self, orders: Sequence[Settings], fresh: bool, report: Callable[[Settings, Attempt], None]
    ) -> None:
        given = [settings[TEST_ORDER.name] for settings in orders]
        asked = [(order, None) for order in given if isinstance(order, tuple)]
        self._run(asked, fresh, lambda order, attempt: report({TEST_ORDER.name: order}, attempt))

    def limit_for(self, order: Order) -> float | None:
        return self.hang_limit if len(order) <= _SHORT else None

    def _run(
        self,
        asked: Sequence[tuple[Order, StateProbe | None]],
        fresh: bool,
        report: Callable[[Order, Attempt], None],
    ) -> None:
        """A short limit may end while other tests are still running. Then it is raised."""
        cut_short: list[tuple[Order, StateProbe | None]] = []

        def on_attempt(request: Request, attempt: Attempt) -> None:
            last = attempt.tests[-1] if attempt.tests else None
            waited = last.stuck_for or 0 if last and last.id == self.test else 0
            is_unfinished = attempt.seconds >= (request.limit or math.inf) > 2 * waited
            if is_unfinished and (request.limit or 0) < (self.runs.repro.timeout or math.inf):
                return cut_short.append((request.order, request.probe))
            self._made[request.order, request.probe].append(attempt)
            return report(request.order, attempt)

        forks = self.is_forking and self.runs.can_fork and not fresh
        # How it does alone must be seen under many hash seeds.
        requests = [
            Request(o, self.test, self.limit_for(o), probe=probe, forked=forks and len(set(o)) > 1)
            for o, probe in asked
        ]
        self.runs.attempt(requests, on_attempt)
        if cut_short:
            self.hang_limit = min(3 * (self.hang_limit or 0), self.runs.repro.timeout or math.inf)
            self._run(cut_short, fresh, report)
