"""What else happened while a thread or a task was paused."""

import re
from collections import Counter
from collections.abc import Sequence

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.model.attempt import Attempt, Place, Sighting
from recrash.model.crash import Kind
from recrash.model.patterns import regex

_TYPE_OF_A_TIMEOUT = regex(r"time(d ?)?out|deadline|tooslow", re.I)
# As words of a sentence, and not as a name in quotes, an attribute or a keyword.
_WORDS_OF_A_TIMEOUT = regex(
    r"(?<![\w.'\"])(time(d ?)?out|deadline|slow|took|elapsed|latency|too l(ong|ate))(?![\w='\"])",
    re.I,
)
_IS_A_CONDITION = regex(r"(if|elif|while|assert)\b")
_WAKING = 0.01  # seconds
_MOST_SHARED, _MOST_CALLERS = 6, 4
_TRIES = 3
_DATA = 2  # the least rank of shared state that is written


def observe_pause(case: Case, paused: Treatment, symptoms: frozenset[str]) -> "PauseObservations":
    """Watch a few attempts under the pause, and return what was seen in those with `symptoms`."""
    experiment, watched = case.experiment, paused.watching(witness=True)
    for _ in range(_TRIES):
        made = experiment.run([watched] * min(2, experiment.jobs))
        if failed := [trial.attempt for trial in made if trial.failure in symptoms]:
            return PauseObservations(case, failed)
    return PauseObservations(case, [])


class PauseObservations:
    """What the hook `witness` saw in attempts that failed under a pause."""

    def __init__(self, case: Case, attempts: Sequence[Attempt]) -> None:
        self._case, self._attempts = case, attempts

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
    def saw_other_processes(self) -> bool:
        return bool(self._during_a_pause("elsewhere"))

    @property
    def shows_a_window(self) -> bool:
        """Whether others used the paused code's state meanwhile, or other processes may have."""
        return bool(self.meanwhile()[1]) or self.saw_other_processes

    @property
    def times_paused(self) -> int:
        """How often the thread or task that paused most often did so, in one attempt."""
        counts = (
            Counter(
                (s.who, s.value) for s in attempt.sightings if s.kind == "paused" and not s.depth
            )
            for attempt in self._attempts
        )
        return max([1, *(times for each in counts for times in each.values())])

    def late(self) -> tuple[Place | None, str | None]:
        """Return the line that had not run yet, and the thread or task that was paused.

        The line is one that sets shared state, or else the paused one.
        """
        paused = self._seen("paused")
        if not paused:
            return None, None
        stack = {each.depth: each.place.line or 0 for each in reversed(paused)}
        ahead = (e for e in self._seen("shared") if (e.place.line or 0) >= stack.get(e.depth, 0))
        writes = sorted((e for e in ahead if e.rank > _DATA), key=lambda e: (e.depth, e.place.line))
        return (writes or [each for each in paused if not each.rank] or paused)[0].place, paused[
            0
        ].value

    def check(self) -> Place | None:
        """Return the last test of shared state before the paused line, in the same function."""
        paused = next((each.place for each in self._seen("paused") if not each.depth), None)
        earlier = [
            each.place
            for each in self._seen("shared")
            if paused and not each.depth and (each.place.line or 0) < (paused.line or 0)
            if _IS_A_CONDITION.match(each.place.source or "")
        ]
        return max(earlier, key=lambda place: place.line or 0, default=None)

    def better_lines(self) -> list[Sighting]:
        """Return other lines at which a pause may work, the most telling first.

        The paused line may be among them.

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
        """Return a line that ran during the pause, and the state it shares with the paused code."""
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

    def _waits_that_expire_anyway(self) -> set[str]:
        """Return the sites of waits that run out with no pause, as one that serves as a sleep."""
        made = self._case.experiment.at_least(self._case.base.watching(witness=True), 1)
        return {each.site for trial in made if trial.passed for each in trial.seen("expired")}

    def why_no_race(self, ends_early: bool) -> str | None:
        """Return the reason to blame the pause's length and not a race, or None if there is none.

        Its words follow "but". A pause that `ends_early`, when another thread comes, may see no
        line run.
        """
        crashes = [attempt.crash for attempt in self._attempts if attempt.crash]
        paused = sum(each.seconds for each in self._seen("paused") if not each.depth)
        usual = self._case.experiment.limits.seconds(self._case.base)
        reads_the_clock = self._case.survey.may(Use.TIMER)
        # A wait that outlasts the pauses by far is for something that never comes.
        is_stuck = any(a.seconds > 3 * usual + paused + 0.5 for a in self._attempts)
        if not crashes or is_stuck or any(crash.kind is Kind.TIMEOUT for crash in crashes):
            return None
        times = Counter(each.site for each in self._seen("expired"))
        polls = {site for site, count in times.items() if count > len(self._attempts)}
        expired = {each.site for each in self._during_a_pause("expired")} - polls
        in_words = all(_WORDS_OF_A_TIMEOUT.search(crash.message or "") for crash in crashes)
        if (
            all(_TYPE_OF_A_TIMEOUT.search(crash.type or "") for crash in crashes)
            or (expired and expired - self._waits_that_expire_anyway())
            or (in_words and reads_the_clock)
        ):
            return "only by tripping a timeout"
        is_alone = paused and not (ends_early or self.meanwhile()[0] or self._seen("elsewhere"))
        if is_alone and reads_the_clock:
            return "nothing else was seen to run during it, and the program reads the clock"
        return None


def _distinct(sightings: Sequence[Sighting]) -> list[Sighting]:
    first: dict[str, Sighting] = {}
    for each in sightings:
        first.setdefault(each.site, each)
    return list(first.values())
