"""What a repro computes, where it declares that as its result."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ResultRule:
    """Where a repro's result is. At least one of `output` and `file` is set."""

    output: str | None = None  # a pattern: its group, in the last line that matches
    file: str | None = None  # or a folder, from the one that the attempt runs in
    tolerance: float = 0.0  # relative


@dataclass(frozen=True)
class Result:
    """One attempt's result."""

    text: str  # to show
    digest: str  # of all of it
    layout: str  # a digest of all but its numbers
    numbers: bytes | None = field(default=None, repr=False)  # as doubles; never stored


@dataclass(frozen=True)
class ResultCount:
    value: str
    count: int
    difference: float | None = None  # the largest relative one from the commonest's numbers
