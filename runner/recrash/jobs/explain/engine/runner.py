"""Turns an experiment's requests into real attempts."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterator
from dataclasses import astuple, dataclass, replace
from typing import Protocol

from recrash.campaign import Arm, Campaign
from recrash.campaign.width import Width
from recrash.factors import RANDOM_SEED, TEST_ORDER
from recrash.factors.surroundings import merged
from recrash.jobs.explain.engine.treatment import Order, Treatment
from recrash.model.attempt import Attempt
from recrash.model.errors import CannotRun
from recrash.model.job import OWN_SEED, Prepared, Surroundings
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.model.stored import Role
from recrash.model.text import one_line, setting_text
from recrash.workspace.data import data_folders
from recrash.workspace.files import with_substitutes

_TEST_LIMIT = 8  # times an idle limit: a test that sleeps is far commoner than a script that does


@dataclass(frozen=True)
class Request:
    """One attempt that an experiment asks for."""

    treatment: Treatment
    limit: float | None  # seconds
    idle_limit: float | None = None  # seconds without any sign of work
    is_fork: bool = False
    is_seeded: bool = False
    skips_exit: bool = False
    is_alone: bool = False
    is_first: bool = False  # it lists the files that it reads, its tests, and what it holds
    imports: Order = ()  # of every file of the suite
    asleep: float = 0.0  # the share of its time for which it is known to need no CPU


class Runner(Protocol):
    """Makes attempts, and keeps the time. Tests put a simulated program in its place."""

    repro: Repro
    prepared: Prepared
    redactor: Redactor
    is_local: bool

    @property
    def jobs(self) -> int:
        """How many attempts that keep a CPU busy can run at once."""

    @property
    def time_left(self) -> float: ...

    def now(self) -> float: ...

    def set_budget(self, seconds: float) -> None: ...

    def say(self, text: str) -> None: ...

    def has_room(self) -> bool:
        """Tell whether another attempt should start beside those that are under way."""

    def start(self, request: Request) -> bool:
        """Start an attempt. Return False if it must wait, as it or another has to run alone."""

    def collect(self) -> Iterator[tuple[Request, Attempt]]:
        """Wait a moment, and yield the attempts that have finished."""

    def cancel(self, requests: Collection[Request]) -> None:
        """End these requests' attempts that are under way. They are not counted."""


class CampaignRunner:
    """The real runner. Each distinct request becomes an arm of the campaign."""

    def __init__(self, campaign: Campaign, base: Arm, may_widen: bool) -> None:
        self.repro, self.is_local = base.repro, campaign.is_local
        self.prepared, self.redactor = base.prepared, campaign.redactor
        self.say, self.set_budget = campaign.progress.say, campaign.set_budget
        self._campaign, self._base = campaign, base
        self._width = Width(campaign.jobs, may_widen and campaign.is_local)
        self._arms: dict[Request, Arm] = {}
        self._ids: dict[object, str] = {}
        self._under_way: list[Arm] = []
        self._requests: dict[Arm, Request] = {}

    @property
    def jobs(self) -> int:
        return self._campaign.jobs_for(self.repro)

    @property
    def time_left(self) -> float:
        return self._campaign.time_left

    def now(self) -> float:
        return time.monotonic()

    def has_room(self) -> bool:
        return self._width.has_room([self._requests[arm].asleep for arm in self._under_way])

    def start(self, request: Request) -> bool:
        if request not in self._arms:
            self._arms[request] = self._arm(request)
            self._requests[self._arms[request]] = request
        has_started = self._campaign.try_to_start(self._arms[request])
        self._under_way += [self._arms[request]] * has_started
        return has_started

    def collect(self) -> Iterator[tuple[Request, Attempt]]:
        self._campaign.progress.update(list(dict.fromkeys(self._under_way)), {})
        self._width.adjust(is_full=not self.has_room())
        for arm, attempt in self._campaign.collect():
            self._under_way.remove(arm)
            self._width.add(attempt)
            yield self._requests[arm], attempt
        if edited := next((arm for arm in self._under_way if arm.stopped), None):
            raise CannotRun(edited.tally.last_error or "the program was edited")

    def cancel(self, requests: Collection[Request]) -> None:
        self._campaign.cancel([self._arms[each] for each in requests])
        self._under_way = [arm for arm in self._under_way if self._requests[arm] not in requests]

    def _arm(self, request: Request) -> Arm:
        treatment = request.treatment
        role = Role.EXPERIMENT if treatment.is_only_settings else Role.CONTROL
        arm = self._campaign.vary(self._base, self._repro(request), warm=request.is_fork, role=role)
        arm.asks = self._asks(request)
        arm.judges_results = treatment.is_plain
        if treatment.inputs or treatment.edit:
            hidden = treatment.inputs.substitutes if treatment.inputs else {}
            edited = {file.path: file.new for file in treatment.edit}
            prepared = with_substitutes(arm.prepared, {**hidden, **edited})
            # With one id for each edit, its guesses are forks of one parent.
            id = self._ids.setdefault((treatment.inputs, treatment.edit), prepared.id)
            arm.prepared = replace(prepared, id=id)
        return arm

    def _repro(self, request: Request) -> Repro:
        repro, treatment = self.repro, request.treatment
        words = (
            TEST_ORDER.phrase(setting)
            if name == TEST_ORDER.name
            else f"{name}={one_line(setting_text(setting), 200)}"
            for name, setting in treatment.settings.items()
        )
        return replace(
            repro,
            variant=", ".join(filter(None, (repro.variant, *words))) or None,
            steps=(*repro.steps[:-1], treatment.last_step or repro.steps[-1]),
            test=treatment.test,
            factors={**repro.factors, **treatment.settings},
            timeout=request.limit,
        )

    def _asks(self, request: Request) -> Surroundings:
        treatment, idle = request.treatment, request.idle_limit
        runs_tests = self.repro.steps[-1].runs_tests
        split = {"split": astuple(treatment.split)[:5]} if treatment.split else {}
        asks = Surroundings(
            hooks={**split, **dict(treatment.watch)},
            alone=request.is_alone,
            # So that only the order of the tests tells, and not what another attempt left.
            fresh_view=runs_tests and TEST_ORDER.name not in self.repro.factors,
            skips_exit=request.skips_exit,
            is_guess=request.is_fork,
            idle_limit=None if runs_tests else idle,
            test_limit=idle * _TEST_LIMIT if idle and runs_tests else None,
            state_probe=treatment.state,
            order_ends_on=treatment.ends_on and treatment.ends_on.value,
            # pytest lists a folder anew for each of its files that it is given.
            collects_as_usual=bool(request.imports)
            and treatment.order[: len(request.imports)] == request.imports,
        )
        if request.is_first and not treatment.watch:
            reads = self.is_local and not runs_tests
            folders = data_folders(self.repro) if reads else ()
            asks = replace(asks, watch_reads=reads, data_folders=folders)
            asks = replace(asks, watch_usage=True, lists_suite=runs_tests)
        return merged(RANDOM_SEED.surroundings(OWN_SEED), asks) if request.is_seeded else asks
