"""Makes the attempts of a real investigation: settings become arms of a campaign."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from recrash.campaign import Arm, Campaign, Order
from recrash.campaign.rules import unless_refused
from recrash.factors import BY_NAME, FACTORS, Factor, allows_warm
from recrash.factors.surroundings import merged
from recrash.investigate.explain.observations import Key, Settings, key
from recrash.investigate.substituting import Substituting
from recrash.model.attempt import Attempt
from recrash.model.crash import Kind
from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.explanation import NotTried
from recrash.model.job import OWN_SEED, Surroundings
from recrash.model.repro import Repro, Step
from recrash.model.stored import Role
from recrash.model.text import one_line, setting_text
from recrash.workspace.data import data_folders

Report = Callable[[Settings, Attempt], None]

_QUICK_BUDGET = 40.0  # with start-up and the report, under 45 s until places are looked for
_SLOW = 2.0  # seconds for an attempt, from which forks are tried and fewer attempts are made
_FOR_PLACES = 0.4  # of the budget, on top of it
_QUICK = 0.6  # seconds for an attempt
_TOO_QUICK_TO_FORK = 0.08  # seconds for an attempt
_ATTEMPTS_IF_SLOW = 100  # one after another
_FEWEST_ATTEMPTS = 30
_LONGEST_BUDGET = 1800.0
# An attempt may hang, and nothing says yet how long a good one takes.
_FIRST_LIMITS = (2.0, 2.0, 20.0, 90.0)
_BENEFIT_OF_THE_DOUBT = 3  # times the limit, before an attempt that overran counts as hung


@dataclass(frozen=True)
class Probe:
    """Settings, and hooks that report what they see."""

    settings: Key
    hooks: tuple[tuple[str, object], ...]
    slowdown: float = 2


class RealSampler:
    def __init__(self, campaign: Campaign, base: Arm, repro: Repro, budget: float | None) -> None:
        self.say = campaign.progress.say
        self.forks = campaign.warm  # for attempts that need not be fresh
        # In the guesses that do not set it, this factor gets each attempt's own seed.
        self.seeded: Factor | None = None
        self.only_test: str | None = None  # of a pytest command that runs just one
        self.loads_hooks = True  # until `not_tried` has shown otherwise
        self.results = campaign.results
        self.first_attempts: list[Attempt] = []  # with what they read, and their usage in detail
        self._campaign = campaign
        self._repro = repro
        self._base = base
        self._arms: dict[tuple[Key, float, bool, bool], Arm] = {}
        self._began = time.monotonic()
        self._given_budget = budget is not None
        self._budget = campaign.time_left
        self._usual = 0.0  # the longest that an attempt has taken with nothing set
        self._overran = self._is_extended = False
        self._forks_with: dict[frozenset[str], bool] = {}  # by the names of a guess's factors
        self._hangs_are_real = False
        self._is_apart = False

    @property
    def jobs(self) -> int:
        return 1 if self._is_apart else self._campaign.jobs_for(self._repro)

    @property
    def spent(self) -> float:
        return 1 - self._campaign.time_left / self._budget if self._budget else 1

    def start(self, report: Report) -> None:
        """Finds out how long an attempt takes, and from that the budget and the time limit."""
        full = self._repro.timeout or math.inf
        limits = [limit if 2 * limit < full else full for limit in _FIRST_LIMITS] + [full]
        made: list[Attempt] = []
        for limit in limits[: max(2, limits.index(full) + 1)]:
            self.say("making the first attempts")
            batch = self._watched(limit, max(2, self.jobs))
            if reasons := [attempt.reason for attempt in batch if attempt.reason]:
                raise CannotRun(reasons[0] or "no attempt could be made", None, self._repro.label)
            made += [attempt for attempt in batch if limit == full or not _hung(attempt)]
            if not all(map(_hung, made)):
                break
        self.first_attempts = made
        for attempt in made:
            report({}, attempt)
        timed = [attempt for attempt in made if not _hung(attempt)] or made
        self._usual = max(attempt.seconds for attempt in timed)
        if not self._given_budget:
            self._scale_budget(min(attempt.seconds for attempt in timed))
        if self._repro.result:
            self.forks = False  # they share a hash seed, and so would agree
        elif self.is_slow and not self.forks and allows_warm(self._repro.factors):
            self.forks = not self._repro.steps[-1].runs_pytest and self._are_forks_quicker({})

    def set_apart(self) -> None:
        """From now on, makes one attempt at a time."""
        self._is_apart = True
        self.first_attempts = self.watch(2)

    def is_sighted(self, hook: str) -> bool:
        """Whether this hook reports anything, or compiled code runs, into which it cannot see."""
        if any(attempt.has_native_code for attempt in self.first_attempts):
            return True
        made = self.probe([Probe(key({}), ((hook, True),), 4)], fresh=True)
        return any(attempt.sightings or attempt.reason or _hung(attempt) for _, attempt in made)

    def watch(self, count: int) -> list[Attempt]:
        """More like the first attempts."""
        return self._watched(self.time_limit({}), count)

    def _watched(self, limit: float, count: int) -> list[Attempt]:
        arm = self._variant({}, limit)
        folders = data_folders(self._repro)
        arm.asks = Surroundings(watch_reads=self.is_local, data_folders=folders, watch_usage=True)
        return self._aside(arm, count)

    @property
    def is_local(self) -> bool:
        return self._campaign.is_local

    def substituting(self) -> Substituting:
        limited = replace(self._repro, timeout=self.time_limit({}))
        return Substituting(self._campaign, self._base, limited, self._can_fork({}), self._is_apart)

    @property
    def is_slow(self) -> bool:
        return self._usual > _SLOW

    def try_forks_for(self, settings: Settings, are_faithful: Callable[[], bool]) -> bool:
        """Whether guesses that set just these factors are forks from now on."""
        if (names := frozenset(settings)) not in self._forks_with:
            forks_anyway = self._can_fork(settings)
            is_allowed = not self._repro.result and allows_warm({**self._repro.factors, **settings})
            self._forks_with[names] = True  # for the trial
            self._forks_with[names] = (
                is_allowed
                and self._usual > _TOO_QUICK_TO_FORK
                and (forks_anyway or self._are_forks_quicker(settings))
                and are_faithful()
            )
        return self._forks_with[names]

    def _are_forks_quicker(self, settings: Settings) -> bool:
        step = self._repro.steps[-1]
        is_python = not step.command or "python" in step.command[0]
        if not (self.only_test if step.runs_pytest else is_python):
            return False
        self.say("trying forks")
        made = self._aside(
            self._variant(settings, self.time_limit(settings), True, Role.CONTROL), self.jobs
        )
        return any(a.warm and not a.reason and a.seconds < 0.7 * self._usual for a in made)

    def _scale_budget(self, seconds: float) -> None:
        if seconds < _QUICK:
            self._budget = _QUICK_BUDGET
            self._campaign.set_budget(self._budget - (time.monotonic() - self._began))
        else:
            wanted = min(_ATTEMPTS_IF_SLOW * seconds, _LONGEST_BUDGET)
            self._budget = max(wanted, _FEWEST_ATTEMPTS * seconds)
            self._campaign.set_budget(self._budget)

    def extend_budget(self) -> None:
        """A default one, once there is a cause whose line is worth looking for."""
        if not (self._given_budget or self._is_extended):
            self._is_extended = True
            more = _FOR_PLACES * self._budget
            self._budget += more
            self._campaign.set_budget(self._campaign.time_left + more)

    def sets(self, factor: Factor) -> bool:
        return factor.name in self._repro.factors

    def unchanged_series(self) -> int:
        """A new one of the repro as it is. After `start`, it knows the modules that are loaded."""
        return self._campaign.vary(self._base, self._repro).series

    def not_tried(self) -> Iterator[NotTried]:
        hooks_load = not all(step.command for step in self._repro.steps) or self._probe_hooks()
        self.loads_hooks = hooks_load
        for factor in (factor for factor in FACTORS if factor.tries or factor.draw):
            if factor.name in self._repro.factors:
                yield NotTried(factor.name, None, "the repro sets it")
            elif factor.needs_python and not hooks_load:
                yield NotTried(factor.name, None, "the command starts no Python that loads hooks")
            elif not hooks_load and factor.never_installed:
                yield from self._not_installed(factor)

    def _not_installed(self, factor: Factor) -> Iterator[NotTried]:
        """Other programs do not object to a name that they do not know, so Python is asked."""
        for setting in factor.tries:
            probe = replace(self._repro, steps=(Step(code="pass"),), factors={factor.name: setting})
            for attempt in self._aside(self._campaign.vary(self._base, probe), 1):
                if attempt.reason:
                    yield NotTried(factor.name, setting, f"{setting} is not installed")

    def _probe_hooks(self) -> bool:
        """Only an interpreter that loads hooks objects to a setting that is not installed."""
        name, missing = next((f.name, f.never_installed) for f in FACTORS if f.never_installed)
        made = self._aside(self._arm({name: missing}, fresh=True), 1)
        return any(missing in f"{attempt.reason} {attempt.output}" for attempt in made)

    def attempt(self, orders: Sequence[Settings], fresh: bool, report: Report) -> None:
        """The limit is explain's own, so the first attempts to overrun it are made again."""
        arms = [self._arm(settings, fresh) for settings in orders]
        ordered = dict(zip(arms, orders, strict=True))
        overdue: list[Settings] = []

        def on_attempt(arm: Arm, attempt: Attempt) -> None:
            settings = ordered[arm]
            if not _hung(attempt):
                self._allow_for(attempt.seconds, settings)
            elif not self._overran and arm.repro.timeout != self._repro.timeout:
                return overdue.append(settings)
            else:
                self._hangs_are_real = True
            return report(settings, attempt)

        self._sample(Counter(arms), on_attempt)
        if overdue:
            self._overran = True
            self.attempt(overdue, fresh, report)

    def _allow_for(self, seconds: float, settings: Settings) -> None:
        if seconds > 0.6 * self._own_limit(settings):
            self._usual = max(1.5 * self._usual, seconds / 5)

    def _own_limit(self, settings: Settings) -> float:
        slowdown = max((BY_NAME[name].slowdown for name in settings), default=1)
        delays = (
            delay(value) for name, value in settings.items() if (delay := BY_NAME[name].delay)
        )
        return math.ceil(2 * (1.2 + sum(delays) + self._usual * (3 + 2 * slowdown))) / 2

    def time_limit(self, settings: Settings) -> float:
        """Shorter than the repro's, or one hang could take the whole budget."""
        in_doubt = self._overran and not self._hangs_are_real
        limit = self._own_limit(settings) * (_BENEFIT_OF_THE_DOUBT if in_doubt else 1)
        return min(limit, self._repro.timeout or limit)

    def _can_fork(self, settings: Settings) -> bool:
        is_allowed = self.forks and allows_warm({**self._repro.factors, **settings})
        return is_allowed or self._forks_with.get(frozenset(settings), False)

    def probe(self, probes: Sequence[Probe], fresh: bool = False) -> list[tuple[Probe, Attempt]]:
        """One attempt for each. No repro can ask for their hooks, so they are set apart."""
        arms = {}
        for probe, times in Counter(probes).items():
            settings = dict(probe.settings)
            limit = min(probe.slowdown * self.time_limit(settings), self._repro.timeout or math.inf)
            arm = self._variant(
                settings, limit, not fresh and self._can_fork(settings), Role.CONTROL
            )
            arm.asks = replace(arm.asks, hooks=dict(probe.hooks))
            arms[arm] = probe, times
        made: list[tuple[Probe, Attempt]] = []
        counts = {arm: times for arm, (_, times) in arms.items()}
        self._sample(counts, lambda arm, attempt: made.append((arms[arm][0], attempt)))
        return made

    def _arm(self, settings: Settings, fresh: bool) -> Arm:
        warm = not fresh and self._can_fork(settings)
        is_seeded = bool(self.seeded and settings and not (fresh or self.seeded.name in settings))
        identity = (key(settings), self.time_limit(settings), warm, is_seeded)
        if identity not in self._arms or self._arms[identity].tally.errors_in_a_row:
            arm = self._arms[identity] = self._variant(settings, *identity[1:3])
            if self.seeded and is_seeded:
                arm.asks = merged(arm.asks, self.seeded.surroundings(OWN_SEED))
        return self._arms[identity]

    def _variant(
        self, settings: Settings, limit: float, warm: bool = False, role: Role = Role.EXPERIMENT
    ) -> Arm:
        repro = self._repro
        words = [
            repro.variant,
            *(f"{name}={one_line(setting_text(value), 200)}" for name, value in settings.items()),
        ]
        varied = replace(
            repro,
            variant=", ".join(filter(None, words)) or None,
            factors={**repro.factors, **settings},
            timeout=limit if limit < math.inf else None,
        )
        arm = self._campaign.vary(self._base, varied, warm=warm, role=role)
        if warm and self._forks_with.get(frozenset(settings)) and (test := self.only_test):
            arm.prepared = replace(arm.prepared, repro=replace(varied, test=test))
            arm.asks = Surroundings(test_order=(test,), fresh_view=True)
        return arm

    def _aside(self, arm: Arm, count: int) -> list[Attempt]:
        """Attempts that the observed is not told of."""
        made: list[Attempt] = []
        self._sample({arm: count}, lambda _, attempt: made.append(attempt))
        return made

    def _sample(self, counts: dict[Arm, int], on_attempt: Callable[[Arm, Attempt], None]) -> None:
        for arm in counts if self._is_apart else ():
            arm.asks = replace(arm.asks, alone=True)
        rules = {arm: unless_refused(arm.tally.attempts + more) for arm, more in counts.items()}
        if not self._campaign.sample(rules, order=Order.SHUFFLED, on_attempt=on_attempt):
            raise OutOfTime


def _hung(attempt: Attempt) -> bool:
    return attempt.crash is not None and attempt.crash.kind is Kind.TIMEOUT
