"""Where along a line a failure rate changes, when neither rate is known.

Step `s` lies between places `s` and `s + 1`. Either the rate is the same everywhere, or it is low
on one side of a single step and high on the other. The rates are summed out over a grid.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

Counts = tuple[int, int]  # failures, attempts

_RATES = (0, 0.003, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.22, 0.3, 0.4, 0.5, 0.62, 0.75, 0.9, 1)
# How often each is the failing side's rate. Many bugs strike every time.
_HIGH_PRIOR = (0, 0, 1, 2, 3, 5, 7, 8, 8, 8, 7, 6, 5, 5, 5, 30)
# The rest is spread over the lower rates. With more, a good side that fails is too often missed.
_CLEAN_LOW_SIDE = 0.2
_LEAST_ODDS_RATIO = 2.5  # rates closer than this are the same
_SAME = 0.08
_FALLING = 0.04  # the ends were named the wrong way round

_HIGH = [weight / sum(_HIGH_PRIOR) for weight in _HIGH_PRIOR]
_LOWER = [
    sum(
        0 < low * (1 - high) * _LEAST_ODDS_RATIO <= high * (1 - low) for low in _RATES if low < high
    )
    if high < 1
    else len(_RATES) - 2
    for high in _RATES
]


@dataclass(frozen=True)
class _Fit:
    """One hypothesis: the log of its likelihood, and the rates that it expects."""

    log: float
    low: float
    high: float
    low_entropy: float
    high_entropy: float

    @classmethod
    def of(cls, log: float, low: float, high: float) -> "_Fit":
        return cls(log, low, high, _entropy(low), _entropy(high))


class Posterior:
    """How likely each step is to hold the change in rate.

    `widths` says how many changes each step holds, and so weighs it beforehand.
    """

    def __init__(self, counts: Sequence[Counts], widths: Sequence[int]) -> None:
        failures, attempts = map(sum, zip(*counts, strict=True))
        self._rising_fits: list[_Fit] = []
        self._falling_fits: list[_Fit] = []
        left = (0, 0)
        for own in counts[:-1]:
            left = (left[0] + own[0], left[1] + own[1])
            right = (failures - left[0], attempts - left[1])
            self._rising_fits.append(_fit(left, right))
            self._falling_fits.append(_fit(right, left))
        self._same_fit = _fit_same((failures, attempts))
        top = max(fit.log for fit in (self._same_fit, *self._rising_fits, *self._falling_fits))

        def weights(prior: float, fits: list[_Fit]) -> list[float]:
            each = prior / sum(widths)
            return [each * w * math.exp(f.log - top) for f, w in zip(fits, widths, strict=True)]

        rising = weights(1 - _SAME - _FALLING, self._rising_fits)
        falling = weights(_FALLING, self._falling_fits)
        same = _SAME * math.exp(self._same_fit.log - top)
        total = same + sum(rising) + sum(falling)
        self.same = same / total
        self.rising = [weight / total for weight in rising]
        self.falling = [weight / total for weight in falling]

    @property
    def high_rate(self) -> float:
        """The rate to expect on the failing side."""
        weights = (self.same, *self.rising, *self.falling)
        fits = (self._same_fit, *self._rising_fits, *self._falling_fits)
        return sum(weight * fit.high for weight, fit in zip(weights, fits, strict=True))

    def gains(self) -> list[float]:
        """Return what one more attempt at each place would tell about the hypotheses, in nats."""
        rate = self.same * self._same_fit.high
        noise = self.same * self._same_fit.high_entropy
        crossings = []
        for up, rise, down, fall in zip(
            self.rising, self._rising_fits, self.falling, self._falling_fits, strict=True
        ):
            rate_before = up * rise.low + down * fall.high
            noise_before = up * rise.low_entropy + down * fall.high_entropy
            rate_after = up * rise.high + down * fall.low
            noise_after = up * rise.high_entropy + down * fall.low_entropy
            rate, noise = rate + rate_before, noise + noise_before
            crossings.append((rate_after - rate_before, noise_after - noise_before))
        rates = accumulate((change for change, _ in crossings), initial=rate)
        noises = accumulate((change for _, change in crossings), initial=noise)
        return [_entropy(mean) - rest for mean, rest in zip(rates, noises, strict=True)]


def _entropy(rate: float) -> float:
    return -rate * math.log(rate) - (1 - rate) * math.log1p(-rate) if 0 < rate < 1 else 0.0


@lru_cache(maxsize=8192)
def _likelihoods(counts: Counts) -> tuple[float, list[float]]:
    """Return the log of the greatest likelihood, and each rate's likelihood relative to it."""
    failures, passes = counts[0], counts[1] - counts[0]
    logs = [
        (failures and failures * _log(rate)) + (passes and passes * _log(1 - rate))
        for rate in _RATES
    ]
    top = max(logs)
    return top, [math.exp(log - top) for log in logs]


def _log(value: float) -> float:
    return math.log(value) if value else -math.inf


@lru_cache(maxsize=65536)
def _fit(low_side: Counts, high_side: Counts) -> _Fit:
    (low_top, lows), (high_top, highs) = _likelihoods(low_side), _likelihoods(high_side)
    mass = list(accumulate(lows[1:], initial=0.0))
    moment = list(accumulate(map(math.prod, zip(lows[1:], _RATES[1:], strict=True)), initial=0.0))
    total = low = high = 0.0
    for rate, prior, likelihood, lower in zip(_RATES, _HIGH, highs, _LOWER, strict=True):
        spread = (1 - _CLEAN_LOW_SIDE) / max(1, lower)
        weight = prior * likelihood * (_CLEAN_LOW_SIDE * lows[0] + spread * mass[lower])
        total += weight
        high += weight * rate
        low += prior * likelihood * spread * moment[lower]
    if not total:
        return _Fit.of(-math.inf, 0.0, 0.0)
    return _Fit.of(low_top + high_top + math.log(total), low / total, high / total)


def _fit_same(counts: Counts) -> _Fit:
    top, likelihoods = _likelihoods(counts)
    weights = [prior * likelihood for prior, likelihood in zip(_HIGH, likelihoods, strict=True)]
    total = sum(weights)
    rate = sum(weight * rate for weight, rate in zip(weights, _RATES, strict=True)) / total
    return _Fit.of(top + math.log(total), rate, rate)
