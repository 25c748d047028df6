"""A measured failure rate, and how it is written."""

import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Rate:
    estimate: float | None  # None with no attempts
    low: float
    high: float
    confidence: float

    def __str__(self) -> str:
        """Write the rate in percent, with its interval.

        Bounds are rounded outward, so that the printed claim is never stronger than the data.
        """
        if self.estimate is None:
            return "not measured"
        high = _percent(self.high, math.ceil)
        if self.estimate == 0:
            return f"under {high}%"
        return f"{_percent(self.estimate, round)}% ({_percent(self.low, math.floor)}–{high})"


def _percent(share: float, rounding: Callable[[float], int]) -> str:
    """Write a share as a whole percentage, or with as many decimals as it needs near 0 and 100."""
    gap = min(share, 1 - share) * 100
    decimals = 0 if gap >= 3 or gap <= 0 else min(4, max(1, 1 - math.floor(math.log10(gap))))
    scale = 10**decimals
    text = f"{rounding(round(share * 100 * scale, 6)) / scale:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
