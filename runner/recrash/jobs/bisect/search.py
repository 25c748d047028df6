"""The search: find a failure to follow, narrow down the main line, then go into a merge."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from recrash.campaign import Campaign
from recrash.jobs.bisect.history import Candidate, History, Line
from recrash.jobs.bisect.policy import (
    CERTAINTY,
    Answer,
    Assessment,
    Standing,
    chance_of_siding,
)
from recrash.jobs.bisect.trials import Record, Trials
from recrash.model.bisection import Bisection, Conclusion, CutShort, Direction, Suspect
from recrash.model.errors import CannotRun
from recrash.model.outputs import ResultRule
from recrash.model.repro import Repro
from recrash.model.text import counted
from recrash.signature.not_started import never_started
from recrash.stats.changepoint import Counts
from recrash.stats.closeness import agree
from recrash.stats.intervals import attempts_to_rule_out

MOST_ATTEMPTS = 3000
_MOST_TO_SEE_A_FAILURE = attempts_to_rule_out(0.01)
# After this many passes at the bad end, a failure at the good end is followed instead.
_PASSES_TO_SWAP_ENDS = attempts_to_rule_out(0.1)
_MOST_UNEXPECTED_FAILURES = 10  # give up if the bad end only ever fails in other ways than `expect`
_ATTEMPTS_FOR_A_STEADY_RESULT = 7
_SURE_OF_A_SIDE = 0.995


class _Stop(Exception):
    def __init__(self, why: CutShort) -> None:
        self.why = why


@dataclass(frozen=True)
class _Stretch:
    """A line to search. `given` is the probability that the change lies within it at all."""

    line: Line
    given: float = 1.0
    # The counts from the outer line that are added to this line's first and last candidates.
    ends: tuple[Counts, Counts] = ((0, 0), (0, 0))


class Search:
    def __init__(
        self, campaign: Campaign, history: History, repro: Repro, attempts: int | None
    ) -> None:
        self._campaign = campaign
        self._history = history
        self._trials = Trials(campaign, history, repro)
        self._result = repro.result
        self._most = attempts or MOST_ATTEMPTS
        self._main = _Stretch(history.line)
        self._signature: str | None = None
        self._best: tuple[_Stretch, Answer] | None = None
        self._lines = [history.line]
        self._notes: list[str] = []

    def run(self) -> Bisection:
        """Search, and return the answer. Ctrl-C gives the best answer so far."""
        cut_short = None
        try:
            if self._result:
                self._choose_what_differs(self._result)
            self._find_a_failure()
            if self._signature:
                self._best = self._main, self._narrow(self._main)
                while self._enter_merge(*self._best):
                    pass
        except _Stop as stop:
            cut_short = stop.why
        except KeyboardInterrupt:
            cut_short = CutShort.INTERRUPTED
        found = self._conclude(cut_short)
        if not found.culprit and cut_short is not CutShort.INTERRUPTED:
            self._check_that_candidates_ran()
        return found

    def _check_that_candidates_ran(self) -> None:
        """Raise CannotRun if the attempts did not run each candidate's own code."""
        trials = self._trials
        self._history.check_sources(trials.modules)
        crash = trials.crashes.get(self._signature or "")
        passes = sum(record.passes for record in trials.records.values())
        if crash and not passes and never_started(crash):
            title = trials.signatures[self._signature or ""].title
            raise CannotRun(
                f"the repro could not start at either end: {title}",
                "If the project must be built, give --build, or list it in the repro's `packages`.",
            )

    def _sample(self, candidate: Candidate, attempts: int) -> None:
        if not self._campaign.time_left:
            raise _Stop(CutShort.BUDGET)
        if self._campaign.attempts >= self._most:
            raise _Stop(CutShort.ATTEMPTS)
        self._trials.sample(candidate, min(attempts, self._most - self._campaign.attempts))

    def _choose_what_differs(self, rule: ResultRule) -> None:
        """If the ends have steady results that differ, count any but the good end's as failing."""
        candidates, results = self._main.line.candidates, []
        for end in (candidates[-1], candidates[0]):
            self._sample(end, _ATTEMPTS_FOR_A_STEADY_RESULT)
            record = self._trials.record(end)
            result = record.arm and self._campaign.results.latest(record.arm)
            if record.failures or not result:
                return
            results.append(result)
        bad, good = results
        if not agree(good, bad, rule.tolerance):
            self._campaign.results.hold(good)
            self._trials.records[candidates[-1]] = Record()
            self._notes.append(
                f"The good end always gave {good.text}, and the bad end {bad.text}."
                " Any result but the good end's counted as a failure."
            )

    def _find_a_failure(self) -> None:
        good, bad = self._main.line.candidates[0], self._main.line.candidates[-1]
        while not self._signature:
            at_bad = self._trials.record(bad)
            if at_bad.error:
                cure = "Mend the build, or name another end with --bad."
                raise CannotRun(f"the bad end, {bad.name}, {at_bad.error}", cure)
            hopeless = not at_bad.passes and at_bad.attempts >= _MOST_UNEXPECTED_FAILURES
            if hopeless or at_bad.attempts >= _MOST_TO_SEE_A_FAILURE:
                return
            at_good = self._trials.record(good)
            end = good if at_bad.attempts > 5 * at_good.attempts + 4 and not at_good.error else bad
            self._campaign.progress.say(f"waiting for a failure at {end.name}")
            self._sample(end, min(self._campaign.jobs, 1 + at_bad.attempts // 2))
            self._signature = next(iter(self._worth_following()), None)
        if good not in self._trials.records:
            self._sample(good, 1)

    def _worth_following(self) -> list[str]:
        good, bad = (self._trials.record(self._main.line.candidates[end]) for end in (0, -1))
        for end in (bad, good) if bad.passes >= _PASSES_TO_SWAP_ENDS else (bad,):
            if found := [s for s, _ in end.failures.most_common() if s in self._trials.expected]:
                return found
        return []

    def _assess(self, stretch: _Stretch, signature: str | None = None) -> Assessment | None:
        standings = self._standings(stretch, signature)
        return Assessment(standings) if sum(not s.skipped for s in standings) > 1 else None

    def _standings(self, stretch: _Stretch, signature: str | None = None) -> list[Standing]:
        followed = signature or self._signature or ""
        standings = self._trials.standings(stretch.line.candidates, followed)
        for end, lent in zip((0, -1), stretch.ends, strict=True):
            standings[end] = replace(standings[end], counts=_total([standings[end].counts, lent]))
        return standings

    def _narrow(self, stretch: _Stretch) -> Answer:
        while assessment := self._assess(stretch):
            if stretch is self._main and self._follow_another(assessment):
                continue
            answer = assessment.likeliest()
            if answer.probability < self._certainty_needed(stretch, answer):
                place = assessment.next_place(self._trials.build_cost)
            elif (weak := assessment.undersampled_index(answer)) is not None:
                place = weak
            else:
                return answer
            candidate = stretch.line.candidates[place]
            left = counted(len(assessment.so_far().steps), "suspect")
            made = counted(self._campaign.attempts, "attempt")
            self._campaign.progress.say(f"{left} after {made}; trying {candidate.name}")
            self._sample(candidate, assessment.batch(self._campaign.jobs))
        if stretch is not self._main:
            return Answer(range(0), 0.0)
        good = stretch.line.candidates[0]
        why = self._trials.tried(self._signature)[good].skipped
        raise CannotRun(
            f"only one candidate could be run, so there is nothing to compare. {good.name} {why}",
            "Make the repro work at the good end, or name another with --good.",
        )

    def _follow_another(self, assessment: Assessment) -> bool:
        """Switch to a failure that differs more between the ends, and return whether it did.

        The first failure seen may be an old flake, beside the one that is new.
        """
        others = [other for other in self._worth_following() if other != self._signature]
        at_good = self._trials.record(self._main.line.candidates[0]).failures
        for other in others:
            is_newer = self._signature in at_good and other not in at_good
            if assessment.posterior.same <= 0.5 and not is_newer:
                continue
            theirs = self._assess(self._main, other)
            if theirs and theirs.posterior.same < assessment.posterior.same:
                self._signature = other
                return True
        return False

    def _certainty_needed(self, stretch: _Stretch, answer: Answer) -> float:
        """Return the probability that an answer needs. A merge needs more, for the search in it."""
        needed = CERTAINTY / stretch.given
        return 1 - (1 - needed) / 3 if _merge_in(stretch.line, answer) else needed

    def _enter_merge(self, outer: _Stretch, answer: Answer) -> bool:
        """Search inside the merge that `answer` names, and return whether the change is there."""
        merge = _merge_in(outer.line, answer)
        if not merge:
            return False
        parent = outer.line.candidates[outer.line.older(answer.steps[0])]
        branches = self._history.branches(merge, parent)
        notes = [] if branches else [f"{merge.name} merges a history with another root."]
        for branch in branches:
            self._lines.append(branch)
            inner = self._stretch_inside(outer, answer, branch)
            found = inner and self._narrow(inner)
            if not (inner and found and found.steps and found.rising):
                notes.append(
                    f"The branch that {merge.name} merges could not be searched: its starting"
                    f" point, {branch.candidates[0].name}, was not seen to differ from the merge."
                )
            elif _newer(inner.line, found) != [merge]:
                self._best = inner, found
                self._notes.append(f"It came in by the merge {merge.name}.")
                return True
        itself = f"The change is in the merge {merge.name} itself: no parent shows it alone."
        self._notes += notes or [itself]
        return False

    def _stretch_inside(self, outer: _Stretch, answer: Answer, branch: Line) -> _Stretch | None:
        """Return the branch as a stretch, or None if it starts unlike the merge's older side."""
        step, own = answer.steps[0], set(branch.candidates)
        counts = [each.counts for each in self._standings(outer)]
        pairs = list(zip(outer.line.candidates, counts, strict=True))
        sides = [dict(pairs[: step + 1]), dict(pairs[step + 1 :])]
        old, new = sides if outer.line.goes_forward(step) else sides[::-1]
        fork = branch.candidates[0]
        if fork not in old and not self._sides_with(
            fork, _total(old.values()), _total(new.values())
        ):
            return None
        first, last = (_total(side[each] for each in side.keys() - own) for side in (old, new))
        given = outer.given * answer.probability
        if _direction(outer.line, answer) is Direction.FIX:
            return _Stretch(branch.backwards(), given, (last, first))
        return _Stretch(branch, given, (first, last))

    def _sides_with(self, candidate: Candidate, side: Counts, other_side: Counts) -> bool:
        while True:
            (standing,) = self._trials.standings((candidate,), self._signature or "")
            chance = chance_of_siding(standing.counts, side, other_side)
            if standing.skipped or max(chance, 1 - chance) >= _SURE_OF_A_SIDE:
                return chance > 0.5 and not standing.skipped
            self._campaign.progress.say(f"trying {candidate.name}, where a merged branch began")
            self._sample(candidate, min(self._campaign.jobs, 1 + standing.counts[1]))

    def _conclude(self, cut_short: CutShort | None) -> Bisection:
        if self._best and cut_short:
            self._notes.append(
                "The commits that this merge brings in were not searched to the end."
            )
        self._signature = self._signature or next(iter(self._worth_following()), None)
        if not self._best and self._signature and (assessment := self._assess(self._main)):
            self._best = self._main, assessment.so_far()
        stretch, answer = self._best or (self._main, Answer(range(0), 0.0))
        line = stretch.line
        suspects = [
            Suspect(candidate.id, candidate.title, _rounded(share * stretch.given))
            for candidate, share in zip(_newer(line, answer), answer.shares, strict=True)
        ]
        conclusion = {0: Conclusion.NO_DIFFERENCE, 1: Conclusion.CULPRIT}.get(len(suspects))
        tried = self._trials.tried(self._signature)
        in_order = dict.fromkeys(c for each in self._lines for c in _oldest_first(each))
        return Bisection(
            culprit=suspects[0].id if len(suspects) == 1 else None,
            probability=_rounded(answer.probability * stretch.given) if self._best else None,
            attempts=self._campaign.attempts,
            conclusion=conclusion or Conclusion.RANGE if self._signature else Conclusion.NO_FAILURE,
            direction=_direction(line, answer) if suspects else None,
            range=tuple(suspects if _is_forward(line, answer) else suspects[::-1]),
            signature=self._trials.signatures.get(self._signature or ""),
            package=self._history.package,
            good=self._main.line.candidates[0].id,
            bad=self._main.line.candidates[-1].id,
            candidates=tuple(tried[candidate] for candidate in in_order if candidate in tried),
            cut_short=cut_short,
            warm=self._campaign.warm,
            notes=(*self._notes, *self._remarks(line, answer)),
        )

    def _remarks(self, line: Line, answer: Answer) -> Iterator[str]:
        trials = self._trials
        if answer.steps and not answer.rising:
            yield "The failure is on the side of --good, and not of --bad."
        if self._signature:
            counted_too = trials.counted_as(self._signature) - {self._signature}
            for other in sorted(counted_too | trials.resembling(self._signature)):
                named = f"{trials.signatures[other].id} {trials.signatures[other].title}"
                if trials.signatures[other].id == trials.signatures[self._signature].id:
                    yield f"{named} fails at another statement, and was not counted."
                    continue
                yield (
                    f"{named} was counted as the same bug."
                    if other in counted_too
                    else f"{named} resembles it. To count both, give the repro an `expect` with a"
                    " `message` that they share."
                )
        places = (answer.steps.start, answer.steps.stop) if answer.steps else (0, -1)
        beside = [trials.record(line.candidates[place]).arm for place in places]
        arms = list(filter(None, beside if _is_forward(line, answer) else beside[::-1]))
        yield from self._history.notes(arms)


def _newer(line: Line, answer: Answer) -> list[Candidate]:
    return [line.candidates[line.newer(step)] for step in answer.steps]


def _merge_in(line: Line, answer: Answer) -> Candidate | None:
    alone = _newer(line, answer)[0] if len(answer.steps) == 1 else None
    return alone if alone and alone.is_merge else None


def _is_forward(line: Line, answer: Answer) -> bool:
    if not answer.steps:
        return line.oldest == 0
    return line.goes_forward(answer.steps[answer.shares.index(max(answer.shares))])


def _direction(line: Line, answer: Answer) -> Direction:
    return Direction.REGRESSION if _is_forward(line, answer) == answer.rising else Direction.FIX


def _oldest_first(line: Line) -> Sequence[Candidate]:
    return line.candidates[line.oldest :: -1] + line.candidates[line.oldest + 1 :]


def _total(counts: Iterable[Counts]) -> Counts:
    failures, attempts = map(sum, zip((0, 0), *counts, strict=True))
    return failures, attempts


def _rounded(probability: float) -> float:
    """Round a probability down, and never up to certainty."""
    return min(0.9999, int(probability * 10_000) / 10_000)
