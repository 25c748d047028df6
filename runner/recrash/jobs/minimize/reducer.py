"""Decides which cuts to try and which to keep. It makes no attempts, so it can be simulated."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Protocol

from recrash.jobs.minimize.draft import Draft
from recrash.jobs.minimize.guard import guard_of
from recrash.jobs.minimize.passes import PASSES, Pass, Position, cut_settings
from recrash.jobs.minimize.syntax import parse, unbound_reads
from recrash.model.errors import OutOfTime
from recrash.stats.decay import DecayTest

# Most cuts change nothing or kill the bug, and that is cheap to tell. What slips through is caught
# by the confirmation, after which every cut is held to the confirmation's standard.
QUICK = DecayTest(decayed=0.2, odds_to_keep=4, odds_to_drop=9)
PATIENT = DecayTest(decayed=0.2, odds_to_keep=4, odds_to_drop=90)
STRICT = DecayTest(decayed=0.6, odds_to_keep=30, odds_to_drop=15)
CONFIRMING = DecayTest(decayed=0.6, odds_to_keep=30, odds_to_drop=50)
_MOST_RETREATS = 3


class OutOfRoom(Exception):
    """Raised when the rest of the budget, or of the attempts, is needed for the confirmation."""


class Judge(Protocol):
    @property
    def width(self) -> int:
        """The number of drafts that are worth trying at once."""

    @property
    def failing_statement(self) -> int | None:
        """The origin of the statement that the bug always strikes in, if there is one."""

    def keeps(self, drafts: Sequence[Draft], standard: DecayTest) -> list[bool]:
        """Tell whether each draft still shows the bug at the input's rate. Raises OutOfRoom."""

    def confirms(self, draft: Draft, standard: DecayTest) -> bool | None:
        """Tell whether a draft shows the bug at the input's rate in new, fresh attempts.

        Return None if the budget or the attempts ran out first.
        """

    def remeasure_input(self) -> None:
        """Measure the input more closely, and make only fresh attempts from then on."""


class Reducer:
    def __init__(self, original: Draft, judge: Judge) -> None:
        self.trail = [original]  # every draft that was kept; the last is the best
        self.confirmed = False
        self.finished = False
        self._judge = judge
        # Names that the input leaves unbound too: `print`, or the one whose absence is the bug.
        self._may_be_unbound = set(unbound_reads(parse(original.source)).values())

    def run(self) -> None:
        standards: tuple[DecayTest, ...] = (QUICK, PATIENT)
        for retreats in range(_MOST_RETREATS + 1):
            try:
                if retreats:
                    self._retreat()
                for standard in standards if retreats < _MOST_RETREATS else ():
                    self._shrink(standard)
                self.finished = True
            except (OutOfRoom, OutOfTime):
                self.finished = False
            verdict = self._judge.confirms(self.trail[-1], CONFIRMING)
            self.confirmed = bool(verdict)
            if verdict is not False or not self.finished:
                return
            standards = (STRICT,)

    def _shrink(self, standard: DecayTest) -> None:
        """Run the passes until none of them makes a cut.

        The settings come last, because a cut in `packages` builds an environment.
        """
        script = [each for each in PASSES if each is not cut_settings]
        while self._round(script, standard) or self._round([cut_settings], standard):
            pass

    def _round(self, passes: Sequence[Pass], standard: DecayTest) -> bool:
        before = len(self.trail)
        for each in passes:
            self._make_pass(each, standard)
        return len(self.trail) > before

    def _make_pass(self, reduction: Pass, standard: DecayTest) -> None:
        proposals = self._proposals(reduction, ())
        while batch := list(islice(proposals, self._judge.width)):
            verdicts = self._judge.keeps([draft for _, draft in batch], standard)
            if True in verdicts:
                position, draft = batch[verdicts.index(True)]
                self.trail.append(draft)
                proposals = self._proposals(reduction, position)

    def _proposals(self, reduction: Pass, start: Position) -> Iterator[tuple[Position, Draft]]:
        best = self.trail[-1]
        size, seen = best.size(), {best}
        positions = sorted((at, number) for number, (at, _) in enumerate(reduction(best.open())))
        for position, number in positions:
            if position < start:
                continue
            work = best.open()
            _, cut = next(islice(reduction(work), number, None))
            cut()
            draft = work.close()
            if draft and draft not in seen and draft.size() < size and self._could_fail(draft):
                seen.add(draft)
                yield position, draft

    def _could_fail(self, draft: Draft) -> bool:
        """Tell whether a draft's text leaves it worth attempting.

        It must keep the failing statement and its guard, and must not leave a new name unbound.
        """
        failing = self._judge.failing_statement
        if failing is not None and failing not in (draft.origins or ()):
            return False
        if failing is not None and guard_of(self.trail[0], failing) not in (
            None,
            guard_of(draft, failing),
        ):
            return False
        return self._may_be_unbound.issuperset(unbound_reads(parse(draft.source)).values())

    def _retreat(self) -> None:
        """Go back to the last draft that holds up under the strict standard."""
        self._judge.remeasure_input()
        sound, doubtful = 0, len(self.trail)
        while doubtful - sound > 1:
            middle = (sound + doubtful) // 2
            if self._judge.keeps([self.trail[middle]], STRICT)[0]:
                sound = middle
            else:
                doubtful = middle
                del self.trail[doubtful:]
