"""The beta function and distribution. SciPy has them, but costs half a second to import."""

import math
from collections.abc import Callable

_TINY = 1e-300


def log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def beta_cdf(x: float, a: float, b: float) -> float:
    if x <= 0 or x >= 1:
        return float(x >= 1)
    front = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta(a, b))
    # The continued fraction converges quickly only on the near side of the mean.
    if x < (a + 1) / (a + b + 2):
        return front * _continued_fraction(x, a, b) / a
    return 1 - front * _continued_fraction(1 - x, b, a) / b


def beta_quantile(share: float, a: float, b: float) -> float:
    return boundary(lambda x: beta_cdf(x, a, b) < share, 0.0, 1.0)


def boundary(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """Find by bisection where `holds` turns false, on the way from `inside` to `outside`."""
    for _ in range(44):
        middle = (inside + outside) / 2
        if holds(middle):
            inside = middle
        else:
            outside = middle
    return (inside + outside) / 2


def _continued_fraction(x: float, a: float, b: float) -> float:
    """Evaluate the continued fraction of DLMF 8.17.22, by Lentz's method."""
    value = upper = 1.0
    lower = 0.0
    for index in range(1, 100_000):
        m = index // 2
        numerator = -(a + m) * (a + b + m) if index % 2 else m * (b - m)
        term = numerator * x / ((a + index - 1) * (a + index))
        lower = 1 / (1 + term * lower or _TINY)
        upper = 1 + term / upper or _TINY
        value *= upper * lower
        if abs(upper * lower - 1) < 1e-14:
            break
    return 1 / value
