"""Finds out whether a program fails when its clock shows a little more time to have passed."""

from functools import cached_property

from recrash.factors import CLOCK_DELAY
from recrash.factors.values import HIDDEN
from recrash.investigate.explain import RealSampler, Search
from recrash.investigate.explain.observations import key, share
from recrash.investigate.explain.sampler import Probe

_DELAYS = ("250ms", "60ms", "15ms")
_IN_A_ROW = 3


class DeadlineSearch:
    def __init__(self, search: Search, sampler: RealSampler) -> None:
        self._search, self._observed, self._sampler = search, search.observed, sampler
        self._has_compared = False

    @cached_property
    def _shortest(self) -> tuple[str, str] | None:
        """The least delay that always fails it, unless it is hidden, and the failure's id."""
        if self._sampler.sets(CLOCK_DELAY) or share(self._observed.tally({})) > 0.85:
            return None
        self._sampler.say("delaying it where it reads the clock")
        found = None
        for delay in _DELAYS:
            (id,) = ids = self._outcomes(delay, 1)
            if not id or self._outcomes(delay, _IN_A_ROW - 1) != ids or (found and id != found[1]):
                break
            found = delay, id
        return found if found and self._outcomes(found[0] + HIDDEN, 3) != {found[1]} else None

    def _outcomes(self, delay: str, attempts: int) -> set[str | None]:
        made = self._sampler.probe([Probe(key({CLOCK_DELAY.name: delay}), ())] * attempts)
        return {attempt.signature.id if attempt.signature else None for _, attempt in made}

    @property
    def signatures(self) -> set[str]:
        """Those that a delay alone brings on, which are therefore no sign of a race."""
        is_refuted = self._has_compared and CLOCK_DELAY.name not in self._search.findings.by_factor
        return {self._shortest[1]} if self._shortest and not is_refuted else set()

    def run(self, patient: bool) -> None:
        """The longest delay fails many a sound test, so other causes are looked for before it."""
        search, observed = self._search, self._observed
        if self._has_compared or not self._shortest:
            return
        delay, id = self._shortest
        if delay == _DELAYS[0] and not (patient or search.knows_the_failure):
            return
        self._has_compared, before = True, observed.followed
        observed.attempt([{CLOCK_DELAY.name: delay}])
        search.unusable.blamed[id] = {CLOCK_DELAY.name: delay}
        if not search.knows_the_failure:
            observed.followed = {id}
        if id not in observed.followed:
            return
        self._sampler.say(f"confirming {CLOCK_DELAY.name}")
        self._sampler.extend_budget()
        if finding := search.comparer.compare(
            observed, CLOCK_DELAY, delay, delay + HIDDEN, {}, True
        ):
            search.findings.by_factor[CLOCK_DELAY.name] = finding
            search.measure_recipe()
        else:
            observed.followed = before
