"""Which settings to try together."""

import re
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from recrash.factors import BY_NAME, Factor
from recrash.investigate.explain.observations import Settings
from recrash.model.crash import Crash
from recrash.model.explanation import NotTried
from recrash.model.repro import FactorSetting

# How often a factor is in a mix. More finds pairs sooner; fewer lets one hide another less often.
_SHARE = 0.6
_SHARE_IF_HINTED = 0.9
_DRAWS_PER_ROUND = 4


class Mixer:
    """Chooses mixes of settings. Each setting comes up in turn, so none is left out by chance."""

    def __init__(self, factors: Iterable[Factor], random: Random) -> None:
        self.not_tried: list[NotTried] = []
        self.hinted: list[Factor] = []
        self._factors = list(factors)
        self._random = random
        self._dropped: set[tuple[str, FactorSetting | None]] = set()
        self._upcoming = {factor.name: self._in_turn(factor) for factor in self._factors}
        self._costly_turn = 0

    @property
    def factors(self) -> list[Factor]:
        """Those that still have a setting to try."""
        return [
            factor
            for factor in self._factors
            if (factor.name, None) not in self._dropped and (factor.draw or self.listed(factor))
        ]

    @property
    def usable(self) -> list[Factor]:
        """Those with a setting that can be applied here, even if it is no longer chosen."""
        unusable = {(item.factor, item.setting) for item in self.not_tried}
        return [
            factor
            for factor in self._factors
            if (factor.name, None) not in unusable
            and (factor.draw or {(factor.name, setting) for setting in factor.tries} - unusable)
        ]

    def listed(self, factor: Factor) -> list[FactorSetting]:
        return [setting for setting in factor.tries if self._allows(factor, setting)]

    def options(self, factor: Factor, draws: int) -> list[FactorSetting]:
        drawn = [factor.draw(self._random) for _ in range(draws)] if factor.draw else []
        return list(dict.fromkeys([*self.listed(factor), *drawn]))

    def allows_all(self, settings: Settings) -> bool:
        return all(self._allows(BY_NAME[name], setting) for name, setting in settings.items())

    def drop(self, name: str, setting: FactorSetting | None = None) -> None:
        self._dropped.add((name, setting))

    def cannot_try(self, item: NotTried) -> None:
        self.drop(item.factor, item.setting)
        self.not_tried.append(item)

    def take_hints(self, crash: Crash) -> None:
        text = _words_of(crash)
        self.hinted = [f for f in self.factors if f.hints and re.search(f.hints, text, re.I)]

    def mix(self, factors: Sequence[Factor], with_costly: bool = False) -> Settings:
        chosen = [f for f in factors if not f.costly and self._random.random() < self._share(f)]
        costly = [factor for factor in factors if factor.costly]
        if costly and with_costly:
            self._costly_turn += 1
            costly += [factor for factor in costly if factor in self.hinted]
            chosen.append(costly[self._costly_turn % len(costly)])
        return {factor.name: self._next(factor) for factor in chosen}

    def _share(self, factor: Factor) -> float:
        return _SHARE_IF_HINTED if factor in self.hinted or not factor.tries else _SHARE

    def _allows(self, factor: Factor, setting: FactorSetting) -> bool:
        return not {(factor.name, setting), (factor.name, None)} & self._dropped

    def _next(self, factor: Factor) -> FactorSetting:
        return next(s for s in self._upcoming[factor.name] if self._allows(factor, s))

    def _in_turn(self, factor: Factor) -> Iterator[FactorSetting]:
        yield from factor.tries
        while True:
            settings = self.options(factor, _DRAWS_PER_ROUND) + list(factor.tries[:1])
            yield from self._random.sample(settings, len(settings))


def _words_of(crash: Crash) -> str:
    """Of library frames only the innermost count: a crash passes through much on its way out."""
    frames = [f"{frame.file} {frame.function}" for frame in crash.python_stack[:4]]
    frames += [f"{frame.module} {frame.function}" for frame in crash.native_stack[:8]]
    related = [_words_of(other) for other in (crash.cause, crash.context) if other]
    own = (crash.type, crash.signal, crash.message, *crash.notes)
    return "\n".join([*filter(None, own), *frames, *related])
