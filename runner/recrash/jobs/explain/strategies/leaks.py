"""Finds the line that makes the memory, descriptors or threads that a program piles up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding, Standing
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.attempt import Attempt, Place, Resource
from recrash.model.crash import Kind
from recrash.model.explanation import Cause, Proof
from recrash.model.text import amount_text
from recrash.signature.exhaustion import exhausted
from recrash.stats.growth import (
    SHUTDOWN,
    Points,
    is_growing,
    late_rise,
    outside_imports,
    until_peak,
    until_released,
)
from recrash.system import system

_LEAST = {Resource.MEMORY: 4 * 2**20, Resource.DESCRIPTORS: 16, Resource.THREADS: 8}
# The classes of child/shared/holders.py, in the order that they are tried.
_METHODS = {
    Resource.MEMORY: ("Objects", "Resident"),
    Resource.DESCRIPTORS: ("Descriptors",),
    Resource.THREADS: ("Threads",),
}
_ADVICE = {
    Resource.MEMORY: "Find what keeps it: a list, a cache, a closure, or a view of a larger array.",
    Resource.DESCRIPTORS: "Close it when it has served, best in a `with` block.",
    Resource.THREADS: "Have each thread end, or use one pool for all of the work.",
}
_NATIVE_ADVICE = "Make the call once, outside the loop, or release what it makes each time."
_LEAST_SHARE = 0.2  # of the growth, for a line to be named
_MOST_PLACES = 3
_SLOW = 2.0  # seconds for an attempt
_TRACING_SLOWDOWN = 40  # as seen in pytest
_OTHER_WORK = 20  # lines that run: more than it takes to save and print what a job has found


@dataclass(frozen=True)
class _Holder:
    place: Place
    inner: Place | None  # the library's line that made most of it
    amount: int
    share: float  # of the late growth
    depth: int


def runs_out(case: Case) -> bool:
    return bool(case.crash and exhausted(case.crash))


def growth(case: Case) -> Iterator[Hypothesis]:
    """Yield a search for the line that holds what ran out, or else what was still growing."""
    ran_out = case.crash and exhausted(case.crash)
    if case.is_known and not ran_out:
        return  # it would be no cause of that failure
    usage = next((t.attempt.usage for t in case.first_trials if not t.treatment.watch), ())
    # A test runner's start-up grows as well, and tracing it is slow, so all else goes first.
    is_unlikely = bool(case.suite and not ran_out)
    cost = is_unlikely * 2 * _TRACING_SLOWDOWN * case.experiment.cost(case.base, fresh=True)
    for resource in [ran_out] if ran_out else reversed(Resource):
        curve = outside_imports(usage, resource)
        if ran_out or is_growing(until_peak(curve, SHUTDOWN), _LEAST[resource]):
            locate = partial(_locate, case, resource, curve, bool(ran_out))
            yield Inquiry(f"finding what holds the {resource}", cost, locate)


def _locate(case: Case, resource: Resource, curve: Points, ran_out: bool) -> None:
    experiment, best = case.experiment, None
    if any(finding.cause.factor == "leak" for finding in case.findings.values()):
        return
    grown = curve[-1][1] - curve[0][1] if curve else 0
    methods = _METHODS[resource][: None if system() == "linux" else 1]
    # Tracing every allocation of a slow job would take many minutes.
    is_slow = experiment.limits.seconds(case.base) > _SLOW
    for method in reversed(methods) if is_slow else methods:
        made = [
            t.attempt for t in experiment.run([case.base.watching(held=method)] * 2, fresh=True)
        ]
        is_cut_short = any(each.crash and each.crash.kind is Kind.TIMEOUT for each in made)
        if is_cut_short and not (ran_out or is_growing(curve, _LEAST[resource])):
            return  # what levels off later would look the same
        first, second = (_holders(each, resource, ran_out) for each in made)
        if agreed := [each for each in first if each.place in (other.place for other in second)]:
            best = method, agreed
            if is_cut_short or sum(each.amount for each in agreed) >= _LEAST_SHARE * grown:
                break
    if not best:
        if ran_out:
            case.note(f"It runs out of {resource}, but no line was seen to pile that up.")
        return
    place = best[1][0].place
    hooks: dict[str, object] = {} if ran_out else {"afterwards": (place.file, place.line)}
    hooks |= {"keepers": True} if best[0] == "Resident" else {}
    looks = experiment.run([case.base.watching(**hooks)] * bool(hooks), fresh=True)
    if _goes_on_after(looks):
        case.note(
            f"It piles up {resource} at {place.file}:{place.line}, but then goes on to other"
            " work, so that was not taken for a leak."
        )
    else:
        is_native = best[0] == "Resident" and not is_slow
        cause = _cause(resource, *best, until_peak(curve, SHUTDOWN), is_native)
        held = sum(each.amount for each in best[1])
        for keeper in _keepers(looks, held):
            cause = _with_keeper(cause, keeper)
        crashes = {id: each.crash for id, each in case.examples.items() if each.crash and ran_out}
        symptoms = frozenset(id for id, crash in crashes.items() if exhausted(crash) is resource)
        # Growth that fails nothing is the answer only if no failure turns up.
        standing = Standing.FINAL if ran_out else Standing.VAGUE
        case.add_finding(Finding(replace(cause, test=case.base.test), symptoms, standing=standing))


def _goes_on_after(looks: list[Trial]) -> bool:
    """Tell whether the program turns to other work once the line is done, as after loading."""
    return any(seen.amount >= _OTHER_WORK for trial in looks for seen in trial.seen("afterwards"))


def _keepers(looks: list[Trial], held: float) -> list[Place]:
    """Return the line, if any, that adds tensors to a variable that keeps much growth alive."""
    weights: dict[tuple[int, Place, str], list[int]] = defaultdict(list)
    for each in (each for trial in looks for each in trial.seen("keeps")):
        weights[each.depth, each.place, each.value].append(each.amount)
    # A line is weighed each time that its visits double, so the last weight may be half of all.
    growing = [
        (depth, amounts[-1], place)
        for (depth, place, _), amounts in weights.items()
        if amounts[1:] and amounts[-1] >= max(1.5 * amounts[-2], _LEAST_SHARE * held / 2)
    ]
    return [max(growing, key=lambda each: each[:2])[2]] if growing else []


def _with_keeper(cause: Cause, keeper: Place) -> Cause:
    made = [replace(p, role="made") for p in cause.places[:1] if p.line != keeper.line]
    return replace(
        cause,
        meaning="this line keeps more and more tensors alive",
        evidence=cause.evidence.replace(" there", " where they are made" if made else " there", 1),
        advice="Keep a number, with .item(). A tensor keeps the graph that computed it, unless"
        " it is detached.",
        places=(replace(keeper, role="change"), *made),
    )


def _holders(attempt: Attempt, resource: Resource, ran_out: bool) -> list[_Holder]:
    """Return the lines that hold the growth of the process that grew most, the likeliest first."""
    totals: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for each in attempt.sightings:
        if each.kind == "total":
            totals[each.who].append((each.time, each.amount))
    process = max(totals, key=lambda who: late_rise(until_released(totals[who])).amount, default="")
    total = until_released(totals[process])
    if late_rise(total).amount < _LEAST[resource] / 2:
        return []
    held = [each for each in attempt.sightings if each.kind == "held" and each.who == process]
    found = []
    for place in dict.fromkeys(each.place for each in held):
        ours = [each for each in held if each.place == place]
        amounts = _added_up((each.time, each.amount) for each in ours)
        points = [(time, amounts[time]) for time, _ in total]
        share = late_rise(points).amount / late_rise(total).amount
        if _LEAST_SHARE <= share <= 1.5 and (ran_out or is_growing(points, _LEAST[resource] / 2)):
            last = [each for each in ours if each.time == total[-1][0]]
            most = max(last, key=lambda each: each.amount)
            inner = most.other if 2 * most.amount > points[-1][1] else None
            found.append(_Holder(place, inner, points[-1][1], share, most.depth))
    # A caller's line holds all that its callees' lines do.
    deepest = max((each.depth for each in found), default=0)
    found = [each for each in found if each.depth == deepest]
    return sorted(found, key=lambda each: -each.share)[:_MOST_PLACES]


def _added_up(amounts: Iterable[tuple[float, int]]) -> Counter[float]:
    sums: Counter[float] = Counter()
    for time, amount in amounts:
        sums[time] += amount
    return sums


def _cause(
    resource: Resource, method: str, holders: list[_Holder], curve: Points, is_native: bool
) -> Cause:
    def amount(size: float) -> str:
        return amount_text(resource, size) + f" {resource}" * (resource is not Resource.MEMORY)

    rise = late_rise(curve)
    held = amount(sum(each.amount for each in holders))
    evidence = (
        f"it grew by {held} there" if method == "Resident" else f"{held} made there stayed held"
    )
    if rise.seconds and rise.amount > 0:
        evidence += f", and the job gains {amount(rise.amount / rise.seconds)} a second"
    places = [
        replace(place, role=role)
        for each in holders
        for place, role in (
            (each.place, "change" if each is holders[0] else "also"),
            (each.inner, "library"),
        )
        if place
    ]
    meaning = f"the program holds more and more {resource}"
    return Cause(
        factor="leak",
        provoking=None,
        calming=None,
        beside={},
        hides_only=False,
        evidence=evidence,
        meaning=meaning + ", for the most part outside Python's objects" * is_native,
        advice=_NATIVE_ADVICE if method == "Resident" else _ADVICE[resource],
        proof=Proof.OBSERVED,
        places=tuple(places[: _MOST_PLACES + 1]),
    )
