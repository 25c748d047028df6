"""A simulated program and machine, on which the real engine and all its strategies run."""

import heapq
import itertools
import math
import random
from dataclasses import replace

from recrash.factors import surroundings_for
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.limits import is_timeout
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.investigation import Brief, Investigation
from recrash.model.attempt import (
    Attempt,
    Outcome,
    Place,
    Sighting,
    Suite,
    TestOutcome,
    TestResult,
    Usage,
    ViewKind,
    Write,
)
from recrash.model.crash import Crash, Kind, PythonFrame, Signature
from recrash.model.job import Environment, Prepared, hook_seed
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro, Step
from recrash.signature import Signer

EVERYTHING = tuple(Use)
LINES = tuple(f"app.py:{number}" for number in range(1, 7))
TESTS = tuple(f"test_it.py::test_{number}" for number in range(6))


class World:
    """One execution, as a simulated program sees it."""

    def __init__(self, machine, request, seeds):
        treatment = request.treatment
        self.hooks = surroundings_for(treatment.settings).hooks
        self.settings = {n: s for n, s in treatment.settings.items() if s != "idle"}  # a placebo
        self.get = self.settings.get
        self.time, self.executions = machine.clock, machine.executions
        self.is_fork = request.is_fork
        self.is_alone = request.is_alone or surroundings_for(self.settings).alone
        self.test, self.earlier = None, ()
        self._machine, self._pins = machine, {**seeds, **self.settings}

    def chance(self, rate):
        return self._machine.random.random() < rate

    def unlucky(self, factor, rate):
        """True for that share of a factor's values, and at that rate if it is not pinned."""
        if factor not in self._pins:
            return self.chance(rate)
        return random.Random(f"{self._machine.seed} {factor} {self._pins[factor]}").random() < rate

    def is_paused_at(self, line):
        return line in self.get("pause", ()) and "0ms" not in self.get("pause")


class Machine:
    """Stands for the runner. A program returns True, or a name, to fail. A test may "hang".

    It raises OSError for a setting that cannot be applied.
    """

    is_local = True

    def __init__(self, program, seed, budget, jobs, seconds, uses, is_suite, tests=TESTS, growth=0):
        step = Step(module="pytest") if is_suite else Step(script="app.py")
        self.repro = Repro("simulated", (step,), cwd="/simulated", timeout=300)
        self.prepared, self.redactor = Prepared(self.repro, Environment("python")), Redactor()
        self.program, self.seed, self.jobs, self.uses = program, seed, jobs, uses
        self.random, self._tests = random.Random(seed), tests
        self.clock, self.executions, self.requests, self.said = 0.0, 0, [], []
        self._seconds, self._deadline, self._is_suite = seconds, budget or math.inf, is_suite
        self._usage = tuple(Usage(n / 40, n * growth, 3, 1) for n in range(40 if growth else 0))
        self._under_way, self._tickets = [], itertools.count()
        self._parents = [self.random.randrange(1, 2**32) for _ in range(jobs)]

    @property
    def time_left(self):
        return max(0, self._deadline - self.clock)

    def now(self):
        return self.clock

    def set_budget(self, seconds):
        self._deadline = self.clock + seconds

    def say(self, text):
        self.said.append(text)

    def has_room(self):
        return len(self._under_way) < self.jobs

    def start(self, request):
        asked = surroundings_for(request.treatment.settings)
        is_alone = request.is_alone or asked.alone
        if self._under_way and (is_alone or self._under_way[0][-1]):
            return False
        seconds = self._seconds * (1 + asked.rehearsals) * (1 + asked.busy_neighbours / 2)
        seconds *= self.random.uniform(0.9, 1.1) / (20 if request.is_fork else 1)
        attempt = self._attempt(request, asked.copies)
        if is_timeout(attempt):
            stopped_at = min(filter(None, (request.limit, request.idle_limit)))
            *ended, stuck = attempt.tests
            tests = (*ended, replace(stuck, stuck_for=stopped_at - seconds))
            attempt, seconds = replace(attempt, tests=tests), stopped_at
        attempt = replace(attempt, seconds=seconds, overlapped=self.jobs > 1 and not is_alone)
        self.requests.append(request)
        ticket = next(self._tickets)
        heapq.heappush(self._under_way, (self.clock + seconds, ticket, request, attempt, is_alone))
        return True

    def collect(self):
        self.clock, _, request, attempt, _ = heapq.heappop(self._under_way)
        yield request, attempt

    def cancel(self, requests):
        self._under_way = sorted(each for each in self._under_way if each[2] not in requests)

    def _attempt(self, request, copies):
        treatment, seed = request.treatment, self.random.getrandbits(62)
        hash_seed = self.random.choice(self._parents) if request.is_fork else seed % 2**32
        given = treatment.settings.get("hash_seed")
        seeds = {"hash_seed": given if isinstance(given, int) else hash_seed}
        seeds |= {"random_seed": hook_seed(seed)} if request.is_seeded else {}
        self.executions += 1
        blank = Attempt(
            Outcome.PASSED,
            seed=seed,
            hash_seed=seeds["hash_seed"],
            warm=request.is_fork,
            view=ViewKind.OVERLAY,
            writes=(Write("/simulated/log", "created"),) * (Use.WRITES in self.uses),
            has_native_code=Use.NATIVE in self.uses,
            usage=self._usage,
            sightings=tuple(self._sightings(treatment)),
        )
        try:
            worlds = [World(self, request, seeds) for _ in range(copies)]
            if self._is_suite:
                return self._suite(blank, treatment, worlds[0])
            return replace(blank, **_ending(next(filter(None, map(self.program, worlds)), None)))
        except OSError as error:
            return Attempt(Outcome.ERROR, reason=str(error))

    def _suite(self, blank, treatment, world):
        named = treatment.last_step.args if treatment.last_step else treatment.order or self._tests
        order, results = [each for each in named if "::" in each], []
        for number, world.test in enumerate(order):
            world.earlier = order[:number]
            ending = _ending(self.program(world))
            results.append(
                TestResult(world.test, **{**ending, "outcome": TestOutcome(ending["outcome"])})
            )
            if ending.get("signature") == Signature("hang", "hang"):
                break
        blank = replace(blank, suite=Suite(self._tests, ("test_it.py",), (), ".", ()))
        if not results:
            return blank
        counted = [each for each in results if treatment.test in (None, each.id)]
        last = counted[-1] if treatment.test else next((r for r in counted if r.crash), counted[0])
        return replace(
            blank,
            outcome=Outcome(last.outcome),
            crash=last.crash,
            signature=last.signature,
            tests=tuple(results),
        )

    def _sightings(self, treatment):
        def at(kind, line, **more):
            place = Place("app.py", int(line.partition(":")[2]), "work", "pass")
            return Sighting(kind, place, line, **more)

        hooks = dict(treatment.watch)
        if "uses" in hooks:
            yield from (at(kind, LINES[0]) for kind in ("survey began", "survey ended"))
            yield from (at("use", LINES[0], value=use.name.lower()) for use in self.uses)
        if "outline" in hooks:
            yield from (at("ran", line, who="1/0", rank=1, amount=1) for line in LINES[:2])
        if "survey" in hooks and Use.THREADS in self.uses:
            yield from (at("line", line, who=f"1/{n}") for line in LINES for n in range(2))
            yield from (at("suspect", line) for line in LINES[:2])
        for entry in treatment.settings.get("pause", ()) if "witness" in hooks else ():
            if entry in LINES:
                yield at("paused", entry)
                yield at("shared", entry, rank=3, value="table", other=at("", LINES[-1]).place)
        if treatment.split:
            yield from (at("site", line) for line in LINES[:3])


def _ending(name):
    if not name:
        return {"outcome": Outcome.PASSED}
    name = "ghost" if name is True else name
    file = name.partition(":")[0] + ".py"  # "cache:KeyError" is raised in cache.py
    kind = Kind.TIMEOUT if name == "hang" else Kind.EXCEPTION
    crash = Crash(kind, type=name, python_stack=(PythonFrame("work", file),))
    return {"outcome": Outcome.FAILED, "crash": crash, "signature": Signature(name, name)}


def investigate(
    program, seed, budget=None, *, jobs=2, seconds=0.05, uses=EVERYTHING, is_suite=False, **asked
):
    """Returns the explanation, and the machine that made its attempts."""
    more = {name: asked.pop(name) for name in ("tests", "growth") if name in asked}
    machine = Machine(program, seed, budget, jobs, seconds, uses, is_suite, **more)
    if like := asked.pop("like", None):
        asked["report"] = Crash(Kind.EXCEPTION, type=like)
    investigation = Investigation(Experiment(machine, Signer(), seed), Brief(**asked))
    investigation.run()
    return investigation.conclusion(), machine


def simulate(*arguments, **keywords):
    return investigate(*arguments, **keywords)[0]
