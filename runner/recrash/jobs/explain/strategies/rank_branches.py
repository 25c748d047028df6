"""Finds the branch at which the ranks of a job part, and stop making the same collectives."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from recrash.factors import RANDOM_SEED
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.limits import is_timeout
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.attempt import Attempt, Place
from recrash.model.crash import Kind
from recrash.model.explanation import Cause, Proof
from recrash.model.text import counted
from recrash.parse.peers import is_loss_of_a_peer

_SEEDS = 24
_LIMIT_MULTIPLE = 2  # times the longest pass
_START = 2.0  # seconds that tracing may add, where no attempt has passed
_MOST_READINGS = 4  # different sets of values that are shown, among the ranks
_JUMP = re.compile(r"(continue|break|return)\b")


@dataclass(frozen=True)
class Step:
    """One line that a rank ran."""

    depth: int
    place: Place
    collectives: int  # that the rank had begun before it
    site: str = ""  # the line's name. Its path may not be the same in two attempts.


@dataclass(frozen=True)
class Parting:
    """A branch that two ranks took differently, with what each ran until they met again."""

    branch: Step
    visit: int
    detours: tuple[Sequence[Step], Sequence[Step]]
    collectives: tuple[int, int]  # in each detour
    meet_again: bool


def are_out_of_step(case: Case) -> bool:
    """Tell whether ranks wait for each other in the followed failure, or with none in any."""
    ids = case.followed if case.is_known else case.examples
    return any(_waits(case.examples[id]) for id in ids)


def branches(case: Case) -> Iterator[Hypothesis]:
    if are_out_of_step(case):
        yield Inquiry("looking for the branch at which the ranks part", 0, partial(_find, case))


def parting_of(one: Sequence[Step], other: Sequence[Step]) -> Parting | None:
    """Find the first branch whose two ways differ in their collectives, or never meet again."""
    here = there = 0
    while here < len(one) and there < len(other):
        if (one[here].depth, one[here].place) == (other[there].depth, other[there].place):
            here, there = here + 1, there + 1
            continue
        if not here:
            return None
        depth = max(one[here].depth, other[there].depth)
        at = next((n for n in reversed(range(here)) if one[n].depth <= depth), here - 1)
        branch, rests = one[at], (one[here:], other[there:])
        met = _meeting(branch, *rests, in_one_turn=True) or _meeting(branch, *rests, False)
        ends = met or (len(rests[0]) - 1, len(rests[1]) - 1)
        made = (
            rests[0][ends[0]].collectives - one[here - 1].collectives,
            rests[1][ends[1]].collectives - other[there - 1].collectives,
        )
        if not met or made[0] != made[1]:
            visit = sum(step.place == branch.place for step in one[: at + 1])
            detours = rests[0][: ends[0] + 1], rests[1][: ends[1] + 1]
            return Parting(branch, visit, detours, made, bool(met))
        here, there = here + met[0], there + met[1]
    return None


def _meeting(
    branch: Step, one: Sequence[Step], other: Sequence[Step], in_one_turn: bool
) -> tuple[int, int] | None:
    """Return the index in each trace of the first line that both reach after a branch.

    Only lines in the branch's function or its callers count. With `in_one_turn`, it looks only
    until the branch comes round again.
    """

    def first_visits(steps: Sequence[Step]) -> dict[tuple[int, Place], int]:
        visits: dict[tuple[int, Place], int] = {}
        depth = branch.depth
        for at, step in enumerate(steps):
            if step.depth <= depth:
                depth = step.depth
                visits.setdefault((depth, step.place), at)
            if in_one_turn and step.place == branch.place:
                break
        return visits

    theirs = first_visits(other)
    both = ((at, theirs[line]) for line, at in first_visits(one).items() if line in theirs)
    return min(both, key=sum, default=None)


def _waits(attempt: Attempt) -> bool:
    """Tell whether an attempt's ranks hung, or failed only because they lost each other."""
    crash = attempt.crash
    is_of_ranks = crash and crash.ranks[1:]
    return bool(crash and is_of_ranks and (crash.kind is Kind.TIMEOUT or is_loss_of_a_peer(crash)))


def _find(case: Case) -> None:
    experiment, seen = case.experiment, list[tuple[Trial, Parting, tuple[int, int]]]()
    passes = [trial.attempt.seconds for trial in case.trials if trial.passed]
    seconds = (
        _LIMIT_MULTIPLE * max(passes) if passes else experiment.limits.seconds(case.base) + _START
    )

    def trace(treatment: Treatment) -> bool:
        branch = seen[-1][1].branch.site if seen else ""  # whose values are to be reported
        made = experiment.within(treatment.watching(rank_lines=branch), seconds)
        # One that was only slow would show its ranks anywhere.
        is_slow = is_timeout(made.attempt) and not _stands_still(made.attempt)
        if not _waits(made.attempt) or is_slow or not (found := _parting(made)):
            return False
        seen.append((experiment.add(treatment, made.attempt), *found))
        return True

    for treatment in _treatments(case):
        if trace(treatment):
            trace(treatment)
        if seen[1:] and seen[-1][1].branch.site == seen[-2][1].branch.site:
            ids = frozenset(trial.failure for trial, *_ in seen[-2:] if trial.failure)
            recipe = None if treatment == case.base else treatment
            cause = _cause(*seen[-1][1:], _readings(*seen[-1]))
            return case.add_finding(Finding(cause, case.followed | ids, recipe=recipe))
    return None


def _treatments(case: Case) -> list[Treatment]:
    """Return the treatments under which the ranks have waited for each other, then new seeds."""
    failed = [trial for trial in case.trials if _waits(trial.attempt)]
    known = [t.treatment.plus(t.seeds) for t in failed if not t.treatment.is_plain][:2]
    if RANDOM_SEED.name in case.experiment.repro.factors:
        return [*known, *[case.base] * _SEEDS]
    unseeded = [case.base] * all(_waits(trial.attempt) for trial in case.baseline)
    return [*known, *unseeded, *(case.guess(RANDOM_SEED, seed + 1) for seed in range(_SEEDS))]


def _stands_still(attempt: Attempt) -> bool:
    """Tell whether some rank has been in one collective for a while."""
    ranks = attempt.crash.ranks if attempt.crash else ()
    return any(each.collectives is not None and each.collective for each in ranks)


def _parting(trial: Trial) -> tuple[Parting, tuple[int, int]] | None:
    """Return the earliest parting of the first rank from another, with the two ranks' numbers."""
    assert trial.attempt.crash
    traces = {each.rank: _steps(trial, str(each.pid)) for each in trial.attempt.crash.ranks}
    (first, steps), *others = traces.items()
    found = [(p, (first, rank)) for rank, theirs in others if (p := parting_of(steps, theirs))]
    return min(found, key=lambda each: each[0].branch.collectives, default=None)


def _steps(trial: Trial, pid: str) -> list[Step]:
    """Return the lines that a rank ran, or none if it ran too many for the hook to report."""
    lines = {each.amount: each for each in trial.seen("rank line") if each.who == pid}
    words = " ".join(each.value for each in trial.seen("rank trace") if each.who == pid).split()
    steps, collectives = [], 0
    for word in words if words[-1:] != ["..."] else ():
        depth, _, number = word.partition(":")
        collectives += word == "+"
        if number.isdecimal() and (line := lines.get(int(number))):
            steps.append(Step(int(depth), line.place, collectives, line.site))
    return steps


def _readings(trial: Trial, parting: Parting, ranks: tuple[int, int]) -> str:
    """Say what each rank had at the branch, beginning with the two that part there.

    A rank is left out if it had made another number of collectives by that visit.
    """
    assert trial.attempt.crash
    branch, alike = parting.branch, defaultdict[str, list[int]](list)
    values = {e.who: e.value for e in trial.seen("rank values") if e.amount == parting.visit}
    for each in sorted(trial.attempt.crash.ranks, key=lambda each: each.rank not in ranks):
        if text := values.get(str(each.pid)):
            visits = [step for step in _steps(trial, str(each.pid)) if step.place == branch.place]
            if any(s.collectives == branch.collectives for s in visits[parting.visit - 1 :][:1]):
                alike[text].append(each.rank)
    said = [f"{_named(numbers)} had {text}" for text, numbers in alike.items()]
    return "; ".join(said[:_MOST_READINGS])


def _named(ranks: Sequence[int]) -> str:
    first, *others = ranks
    if len(others) == 1:
        return f"ranks {min(ranks)} and {max(ranks)}"
    return f"rank {first}" + (f" and {len(others)} others" if others else "")


def _cause(parting: Parting, ranks: tuple[int, int], readings: str) -> Cause:
    branch, (one, other) = parting.branch, parting.collectives
    ways = [[s.place for s in way if s.depth <= branch.depth] for way in parting.detours]
    shorter = (
        ways[parting.collectives.index(min(one, other))] if one != other else min(ways, key=len)
    )
    jumps = [place for place in shorter[:-1] if _JUMP.match(place.source or "")]
    places = [replace(branch.place, role="branch" if jumps else "change")]
    places[:0] = [replace(place, role="change") for place in jumps[:1]]
    went = " and ".join(
        f"rank {rank} to line {way[0].place.line}"
        for rank, way in zip(ranks, parting.detours, strict=True)
    )
    outcome = "they did not meet again"
    if parting.meet_again:
        outcome = f"they made {counted(one, 'collective')} and {other} before they met again"
    evidence = f"visit {parting.visit:,} of line {branch.place.line} took {went}, and {outcome}"
    return Cause(
        factor="ranks",
        provoking=None,
        calming=None,
        beside={},
        hides_only=False,
        evidence=evidence + (f". At that visit, {readings}" if readings else ""),
        meaning="the ranks part here, and no longer make the same collectives",
        advice="Have every rank make the same collectives: agree on the decision with an"
        " all_reduce, or give each as many batches.",
        places=tuple(places),
        proof=Proof.OBSERVED,
    )
