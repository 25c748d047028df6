"""The state through which one test changes another's outcome, and the lines that write it."""

import contextlib
import itertools
import linecache
import os
from collections.abc import Sequence
from dataclasses import dataclass

from recrash.investigate.explain.observations import share
from recrash.investigate.order.dependence import MOST_NAMED, Dependence
from recrash.investigate.order.runs import TestRuns
from recrash.model.attempt import Attempt, Outcome, Place
from recrash.model.errors import OutOfTime
from recrash.model.job import StateProbe
from recrash.model.order import ends_after_a_test
from recrash.stats.shift import Sample, p_higher
from recrash.stats.subsets import Rates, needed_subset
from recrash.workspace.paths import is_within, own_frames

_MOST_TRIES = 8
_MOST_NEEDED = 4
_TRIED_SINGLY = 8
_BY_CHANCE = 0.01
_MOST_TO_CONFIRM = 24


@dataclass(frozen=True)
class Leak:
    names: tuple[str, ...] = ()
    places: tuple[Place, ...] = ()


class LeakSearch:
    """Names only state that takes the effect away when it is put back."""

    def __init__(self, runs: TestRuns, dependence: Dependence) -> None:
        self._runs, self._order, self._outcome = runs, dependence.order, dependence.outcome
        self._needs_many = dependence.needs_many
        self._folder = runs.runs.repro.cwd
        self._undone = Outcome.PASSED if self._outcome is Outcome.FAILED else Outcome.FAILED
        # A file that an import makes and a test removes shows only where that test did not run.
        made = [*runs.made_with(self._order)[:4], *runs.made_with((runs.test,))[:1]]
        written = (write.path for attempt in made for write in attempt.writes)
        self._files = tuple(dict.fromkeys(self._shown(path.rstrip("/")) for path in written))

    def run(self) -> Leak:
        self._runs.say(f"finding what leaks into {self._runs.test}")
        may_fork = ends_after_a_test(self._order)
        return (self._runs.forks_first(self._find) if may_fork else self._find()) or Leak()

    def _find(self) -> Leak | None:
        listing = self._with_effect(StateProbe(self._files))
        changed = [change.name for change in listing.state_changes] if listing else []
        needed = self._needed(changed) if len(changed) > 1 else frozenset(changed)
        if not needed:
            return None
        names = tuple(name for name in changed if name in needed)
        if not self._is_confirmed(needed):
            return None
        traced = self._traced(StateProbe(self._files, traced=names))
        return Leak(names, self._places(traced, names) if traced else ())

    def _traced(self, probe: StateProbe) -> Attempt | None:
        """Tracing is slow, so of many tests that each add to the state, only the last few run."""
        with contextlib.suppress(OutOfTime):
            if not self._needs_many:
                return self._with_effect(probe)
            return next(iter(self._runs.repeat(self._order[-MOST_NAMED:], 1, probe)), None)
        return None

    def tally(self, subset: frozenset[str]) -> Sample:
        return self._runs.tally(self._order, self._undone, self._restoring(subset))

    def width(self, subset: frozenset[str]) -> int:
        return self._runs.jobs

    def attempt(self, subsets: Sequence[frozenset[str]]) -> None:
        self._runs.run([(self._order, self._restoring(subset)) for subset in subsets])

    def _restoring(self, names: frozenset[str]) -> StateProbe:
        return StateProbe(self._files, restored=tuple(sorted(names)))

    def _with_effect(self, probe: StateProbe) -> Attempt | None:
        more = (a for _ in range(_MOST_TRIES) for a in self._runs.repeat(self._order, 1, probe))
        tries = itertools.chain(self._runs.made_with(self._order, probe)[:], more)
        # One that could not finish under the probe would not the next time.
        made = itertools.takewhile(lambda attempt: attempt.outcome is not Outcome.ERROR, tries)
        return next((attempt for attempt in made if attempt.outcome is self._outcome), None)

    def _needed(self, changed: Sequence[str]) -> frozenset[str] | None:
        """To put everything back can break the test in another way, so parts are tried too."""
        usual = share(self._runs.tally(self._order, self._undone))
        rates = Rates(0.97, usual, 0.05)
        singles = [frozenset([name]) for name in changed[:_TRIED_SINGLY]]
        for names in dict.fromkeys([frozenset(changed), *singles]):
            self.attempt([names] * (4 if usual else min(2, self._runs.jobs)))
            if share(self.tally(names)) > max(0.7, usual):
                groups = [[name for name in changed if name in names]]
                return needed_subset(names, groups, self, rates, _MOST_NEEDED)
        return None

    def _is_confirmed(self, names: frozenset[str]) -> bool:
        """On fresh attempts, which had no part in choosing the names."""
        left, restoring = self._runs.tally(self._order, self._undone), self._restoring(names)
        made: list[Attempt] = []
        while len(made) < _MOST_TO_CONFIRM:
            batch = self._runs.run([(self._order, restoring)] * (2 if made else 3), fresh=True)
            made += batch
            restored = Sample(sum(each.outcome is self._undone for each in made), len(made))
            if not batch or share(restored) < 0.8:
                return False
            if p_higher(restored, left) <= _BY_CHANCE:
                return True
        return False

    def _places(self, traced: Attempt, names: Sequence[str]) -> tuple[Place, ...]:
        """The innermost line of the user's own that wrote each, and the test's line under it."""
        places = []
        for change in (change for change in traced.state_changes if change.name in names):
            stack = [frame for frame in change.stack if frame.file and frame.line]
            own = own_frames(stack)
            for frame in (*own[:1], *own[-1:], *stack[:1]):
                file, line = frame.file or "", frame.line or 0
                places.append(
                    Place(self._shown(file), line, frame.function, self._text(file, line))
                )
        return tuple({(place.file, place.line): place for place in places}.values())

    def _text(self, file: str, line: int) -> str | None:
        linecache.checkcache(path := os.path.join(self._folder or "", file))
        text = linecache.getline(path, line).strip()
        return self._runs.runs.campaign.redactor.hide_printed(text) or None

    def _shown(self, path: str) -> str:
        folder = self._folder
        return os.path.relpath(path, folder) if folder and is_within(path, folder) else path
