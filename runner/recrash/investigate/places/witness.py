"""What else happened while a thread or a task was paused."""

import re
from collections import Counter
from collections.abc import Sequence

from recrash.model.attempt import Attempt, Place, Sighting
from recrash.model.crash import Kind
from recrash.model.patterns import regex

_OF_A_TIMEOUT = regex(
    r"time(d ?)?out|deadline|queue\.Empty|\b(slow|took|elapsed|latency|too l(ong|ate))\b", re.I
)
_WAKING = 0.01  # seconds
_MOST_SHARED, _MOST_CALLERS = 6, 4
_DATA = 2  # the least rank of shared state that is written


class Witness:
    """From attempts that failed under a pause, with the hook `witness`."""

    def __init__(self, attempts: Sequence[Attempt]) -> None:
        self._attempts = attempts

    def _seen(self, kind: str) -> list[Sighting]:
        return [
            each for attempt in self._attempts for each in attempt.sightings if each.kind == kind
        ]

    def _during_a_pause(self, kind: str) -> list[Sighting]:
        return [
            each
            for attempt in self._attempts
            for pauses in [[s for s in attempt.sightings if s.kind == "paused" and not s.depth]]
            for each in attempt.sightings
            if each.kind == kind
            and any(
                p.who != each.who and 0 < each.time - p.time < p.seconds + _WAKING for p in pauses
            )
        ]

    @property
    def callers(self) -> set[str]:
        return {each.site for each in self._seen("paused") if each.depth}

    @property
    def saw_other_processes(self) -> bool:
        return bool(self._during_a_pause("elsewhere"))

    def better_lines(self) -> list[Sighting]:
        """Where else a pause might do it, the most telling first. The paused line may be one.

        A pause anywhere in a window works, in a callee too. The outermost function in which one
        still works is the one that opened the window.
        """
        stack = {each.depth: each for each in self._seen("paused")}

        def telling(each: Sighting) -> tuple[object, ...]:
            paused = stack.get(each.depth, each)
            after = (each.place.line or 0) - (paused.place.line or 0)
            return each.rank < _DATA, -each.depth, after < 0, -each.rank, abs(after)

        shared = _distinct(sorted(self._seen("shared"), key=telling))
        kept: list[Sighting] = []
        for each in shared:
            kept += [each] if sum(other.depth == each.depth for other in kept) < 3 else []
        # The user's own line is where a search without shared state has already ended.
        is_in_library = 0 in stack and stack[0].rank
        callers = [stack[depth] for depth in sorted(stack)[1 : 1 + _MOST_CALLERS] if is_in_library]
        own = [each for each in kept if not each.depth]
        return _distinct([*kept[:_MOST_SHARED], *own, *reversed(callers)])

    def meanwhile(self) -> tuple[Place | None, str | None]:
        """A line that ran during the pause, and the state that it shares with the paused code."""
        stack = {each.depth: each.place.line for each in self._seen("paused")}

        def telling(each: Sighting) -> tuple[object, ...]:
            distance = abs((each.place.line or 0) - (stack.get(each.depth) or 0))
            # One that waits for a lock gets no further than its last line.
            return (
                each.rank < _DATA,
                each.depth,
                distance,
                -each.rank,
                each.time * (1 if each.rank >= _DATA else -1),
            )

        if shared := min(self._seen("shared"), key=telling, default=None):
            return shared.other, shared.value
        paused = {each.place.function for each in self._seen("paused") if not each.depth}
        others = self._seen("meanwhile") or self._during_a_pause("elsewhere")
        alike = [each for each in others if each.place.function in paused]
        return (alike or others)[-1].place if others else None, None

    def shows_only_a_timeout(self, usual_seconds: float, ends_early: bool) -> bool:
        """Whether it is the pause's length that does the harm, and not what runs meanwhile.

        A pause that `ends_early`, when another thread comes, may see no line run.
        """
        crashes = [attempt.crash for attempt in self._attempts if attempt.crash]
        paused = sum(each.seconds for each in self._seen("paused") if not each.depth)
        # A wait that outlasts the pauses by far is for something that never comes.
        is_stuck = any(a.seconds > 3 * usual_seconds + paused + 0.5 for a in self._attempts)
        if not crashes or is_stuck or any(crash.kind is Kind.TIMEOUT for crash in crashes):
            return False
        times = Counter(each.site for each in self._seen("expired"))
        polls = {site for site, count in times.items() if count > len(self._attempts)}
        return (
            all(_OF_A_TIMEOUT.search(f"{crash.type} {crash.message}") for crash in crashes)
            or any(each.site not in polls for each in self._during_a_pause("expired"))
            or (bool(paused) and not (ends_early or self.meanwhile()[0] or self._seen("elsewhere")))
        )


def _distinct(sightings: Sequence[Sighting]) -> list[Sighting]:
    first: dict[str, Sighting] = {}
    for each in sightings:
        first.setdefault(each.site, each)
    return list(first.values())
