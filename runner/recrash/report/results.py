"""The distinct results of some attempts, in words."""

import contextlib
import math
from collections.abc import Sequence

from recrash.model.outputs import ResultCount
from recrash.model.text import one_line

_MOST_LISTED = 6


def results_text(results: Sequence[ResultCount]) -> str:
    if len(results) == 1:
        return f"the result was always {one_line(results[0].value, 200)}"
    listed = [f"{one_line(each.value, 60)} ({each.count})" for each in results[:_MOST_LISTED]]
    more = ", …" if results[_MOST_LISTED:] else ""
    return f"{len(results)} results: {', '.join(listed)}{more}{_spread(results)}"


def _spread(results: Sequence[ResultCount]) -> str:
    with contextlib.suppress(ValueError):
        values = sorted((r.value for r in results if math.isfinite(float(r.value))), key=float)
        return f"; from {values[0]} to {values[-1]}" if values[1:] else ""
    largest = max(each.difference or 0 for each in results)
    return f"; numbers differ from the first by up to {largest:.2g} of their size" * bool(largest)
