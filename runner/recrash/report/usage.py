"""An attempt's memory, descriptors and threads over time, as lines to draw."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recrash.model.attempt import Resource, Usage
from recrash.model.text import amount_text, duration_text

BARS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Curve:
    resource: Resource
    points: tuple[tuple[float, float], ...]  # shares of the whole time, and of the highest amount
    caption: str


def curves(usage: Sequence[Usage]) -> Iterator[Curve]:
    for resource in Resource if usage else ():
        amounts = [moment.of(resource) for moment in usage]
        low, high = (amount_text(resource, extreme(amounts)) for extreme in (min, max))
        times = (moment.seconds / usage[-1].seconds for moment in usage)
        points = zip(times, (amount / max(*amounts, 1) for amount in amounts), strict=True)
        yield Curve(resource, tuple(points), high if low == high else f"{low} to {high}")


def usage_text(usage: Sequence[Usage]) -> str:
    lines = [f"over {duration_text(usage[-1].seconds)}:"] if usage else []
    for curve in curves(usage):
        bars = "".join(BARS[round(height * (len(BARS) - 1))] for _, height in curve.points)
        lines.append(f"  {curve.resource:<12}{bars}  {curve.caption}")
    return "\n".join(lines)
