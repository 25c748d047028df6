"""Which lines to pause at, in the order that they are worth trying."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random

from recrash.factors.pauses import FROM_VISIT, SINGLY, TOGETHER
from recrash.model.attempt import Sighting

Entries = tuple[str, ...]  # a setting of `pause`
LENGTHS = _LONG, _LONGER, _LONGEST = "60ms", "250ms", "1000ms"
_PARTS_OF_SUSPECTS = 10
_MOST_AT_ONCE = 16  # lines: more pauses hide each other, and take too long
_MOST_IN_A_PASS = 40  # attempts
_SECONDS_FOR_A_PASS, _SECONDS_PAUSED = 6.0, 0.08
_FAR_APART, _MOST_FAR_APART = 0.2, 6  # seconds between two threads, and how many such lines


class Screens:
    """`survey` has the lines, each once for each of up to two threads that ran it."""

    def __init__(self, survey: Sequence[Sighting], seconds: float, jobs: int) -> None:
        """`seconds` is how long an attempt takes."""
        self.lines = {each.site: each for each in survey if each.kind != "suspect"}
        suspects = [each for each in survey if each.kind == "suspect" and each.site in self.lines]
        # The outer lines first, whose windows hold the inner ones'.
        suspects.sort(key=lambda each: self.lines[each.site].depth)
        self._suspects = list(dict.fromkeys(each.site for each in suspects))
        self._far_apart = list(dict.fromkeys(e.site for e in suspects if e.seconds > _FAR_APART))
        ran = {(each.site, *each.who.split("/")) for each in survey if each.who}
        threads = Counter((site, process) for site, process, _ in ran)
        shared = (self.lines[site] for (site, _), count in threads.items() if count > 1)
        self.shared = [each for each in dict.fromkeys(shared) if each.rank < 2]
        self._together = [each.site + TOGETHER for each in self.shared]
        self._most_alone = int(_SECONDS_FOR_A_PASS * jobs / (seconds + _SECONDS_PAUSED))
        self._random = Random()

    def at_suspects(self) -> Iterator[Entries]:
        """Each alone first: in a short program, the first pause lets the other threads finish."""
        suspects, most, few = self._suspects, self._most_alone, _PARTS_OF_SUSPECTS
        yield from ((site, SINGLY) for site in suspects[:most])
        yield from self._in_parts(suspects[most:], few, (SINGLY,))
        far_apart = self._far_apart[: min(_MOST_FAR_APART, most)]
        yield from ((site, SINGLY, _LONGEST) for site in far_apart)
        if len(self._together) <= min(_MOST_AT_ONCE, most):
            yield from self._in_parts(self._together, 8, ())
        for visit in (2, 3):
            yield from (
                (site, SINGLY, f"{FROM_VISIT}{visit}") for site in suspects[: most // visit**2]
            )
        for parts, how in ((1, ()), (2, ()), (few, (SINGLY, _LONG)), (few, ())):
            yield from self._in_parts(suspects, parts, how)

    def at_all_lines(self, passes: int) -> Iterator[Entries]:
        """Each pass has every line once, in new company. The standard library's come last."""
        near = [site for site, each in self.lines.items() if each.rank < 2]
        far = [site for site, each in self.lines.items() if each.rank == 2]
        own = [site for site in near if not self.lines[site].rank]
        plan = [
            (near, 4, (SINGLY,)),
            (self._together, 8, ()),
            (far, 3, (SINGLY,)),
            (near, 6, ()),
            (self._together, 8, ()),
            (near, 5, (_LONG,)),
            # A sleep may stand in for waiting on a thread that shares no state.
            (list(dict.fromkeys((*self._suspects, *own))), _PARTS_OF_SUSPECTS, (SINGLY, _LONGER)),
            (far, 5, ()),
        ]
        for number, (sites, parts, how) in enumerate(plan[: 2 * passes]):
            yield from self._in_parts(sites, parts, how)
            yield from self._evenly_spaced() if number == 2 else ()

    def _evenly_spaced(self) -> Iterator[Entries]:
        """A window spans lines that run one after another, and one pause in it is enough."""
        others = [site for site in self.lines if site not in self._suspects]
        step = math.ceil(len(others) / max(1, self._most_alone // 2))
        return ((site, SINGLY) for site in others[:: step or 1])

    def _in_parts(self, entries: Sequence[str], parts: int, how: Entries) -> Iterator[Entries]:
        order = self._random.sample(entries, len(entries))
        order.sort(key=lambda entry: self.lines[entry.removesuffix(TOGETHER)].rank)
        size = max(1, min(_MOST_AT_ONCE, math.ceil(len(order) / parts)))
        for start in range(0, len(order), size)[:_MOST_IN_A_PASS]:
            yield *order[start : start + size], *how
