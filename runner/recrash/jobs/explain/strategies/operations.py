"""Finds the first operation of a framework that gives another output for the same inputs."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.attempt import Place
from recrash.model.explanation import Cause

_OF_THREADS = ("op_determinism", "thread_count")  # the factors that pin a framework's own threads
_MOST_ATTEMPTS = 8  # among which to look for two whose results differ


@dataclass(frozen=True)
class Operation:
    """An operation at one of the user's lines. For a gradient, that is the forward line."""

    label: str
    site: str  # the line's name. Its path may not be the same in two attempts.
    place: Place = field(compare=False)
    backward: Place | None = field(compare=False)  # the line that runs its backward pass
    stages: tuple[Place, ...] = field(compare=False)  # the parallel ones, of a pipeline it reads
    is_function: bool  # it is a call of a `tf.function`


@dataclass(frozen=True)
class Difference:
    """A call of an operation whose inputs were the same in two attempts, and its outputs not."""

    position: int  # among all the calls of its process
    operation: Operation
    call: int  # of that operation, from 1


# A process's outputs in the order of its calls. The key is the operation, its inputs, and how often
# it has had those inputs.
_Outputs = dict[tuple[Operation, str, int], str]


def with_first_operation(case: Case, finding: Finding) -> Finding:
    """Return a finding about threads with the line of the first operation that differs, if any.

    Where that is a `tf.function`, it looks again with functions run eagerly, for a line inside.
    """
    cause = finding.cause
    if cause.factor not in _OF_THREADS or cause.places or not case.survey.may(Use.NATIVE):
        return finding
    case.experiment.say("looking for the first operation whose output differs")
    if not (whole := _first(case, finding, "whole")):
        return finding
    finding = replace(finding, cause=_added_to(cause, whole))
    if not whole.operation.is_function:
        return finding
    case.add_finding(finding)  # in case the time runs out
    inner = _first(case, finding, "opened")
    return replace(finding, cause=_added_to(cause, inner, whole)) if inner else finding


def _first(case: Case, finding: Finding, functions: str) -> Difference | None:
    """Return the first difference between attempts whose results differ, if the pin removes it.

    An operation that differs under the pin too, such as an unseeded draw, is not the threads' work.
    """
    assert finding.provoking and finding.calming
    experiment, made = case.experiment, list[Trial]()
    free, pinned = (
        each.watching(operation_outputs=functions) for each in (finding.provoking, finding.calming)
    )
    while len({trial.result for trial in made}) < 2:
        if len(made) >= _MOST_ATTEMPTS:
            return None
        made += experiment.run([free] * 2, fresh=True)
        if not all(trial.result is not None and trial.seen("operation") for trial in made):
            return None
    other = next(trial for trial in made if trial.result != made[0].result)
    if not (found := sorted(_differences(made[0], other), key=lambda each: each.position)):
        return None
    steady = experiment.run([pinned] * 2, fresh=True)
    if steady[0].result is None or steady[0].result != steady[1].result:
        return None
    anyway = {each.operation for each in _differences(*steady)}
    return next((each for each in found if each.operation not in anyway), None)


def _differences(one: Trial, other: Trial) -> Iterator[Difference]:
    for ours, theirs in zip(_processes(one), _processes(other), strict=False):
        calls = Counter[Operation]()
        for position, (key, output) in enumerate(ours.items()):
            calls[key[0]] += 1
            if theirs.get(key, output) != output:
                yield Difference(position, key[0], calls[key[0]])


def _processes(trial: Trial) -> list[_Outputs]:
    """Return each process's outputs, in the order of the ranks, and then of their first calls."""
    in_order = sorted(trial.seen("operation"), key=lambda each: each.rank)
    return [_outputs(trial, pid) for pid in dict.fromkeys(each.who for each in in_order)]


def _outputs(trial: Trial, pid: str) -> _Outputs:
    stages = [each for each in trial.seen("operation stage") if each.who == pid]
    operations = {
        str(each.amount): Operation(
            each.value,
            each.site,
            each.place,
            each.other,
            tuple(stage.place for stage in stages if stage.amount == each.amount),
            bool(each.depth),
        )
        for each in trial.seen("operation")
        if each.who == pid
    }
    logs = (each.value.split() for each in trial.seen("operation log") if each.who == pid)
    outputs: _Outputs = {}
    times = Counter[tuple[Operation, str]]()
    for word in itertools.chain.from_iterable(logs):
        number, *checksums = word.split(":")
        if number in operations and len(checksums) == 2:
            call = operations[number], checksums[0]
            times[call] += 1
            outputs[*call, times[call]] = checksums[1]
    return outputs


def _added_to(cause: Cause, first: Difference, around: Difference | None = None) -> Cause:
    """Return the cause with an operation's lines, and that of the function `around` it."""
    operation = first.operation
    # A pipeline's work is done by its stages. Of several, it is not known which differed.
    is_of_a_stage = len(operation.stages) == 1 and not operation.is_function
    roles: Sequence[tuple[Place | None, str]] = [
        *((stage, "change") for stage in operation.stages if is_of_a_stage),
        (operation.place, "differs" if is_of_a_stage else "change"),
        *((stage, "parallel") for stage in operation.stages),
        (operation.backward, "backward"),
        (around.operation.place if around else None, "caller"),
    ]
    places: dict[tuple[int | None, str | None], Place] = {}
    for place, role in roles:
        if place:
            places.setdefault((place.line, place.source), replace(place, role=role))
    evidence = (
        f"{cause.evidence}. In two attempts, {operation.label} was the first operation to give"
        f" another output for the same inputs, in call {first.call:,} at line"
        f" {operation.place.line}"
    )
    if is_of_a_stage:
        evidence += f". It reads a pipeline that line {operation.stages[0].line} runs in parallel"
    return replace(cause, evidence=evidence, places=tuple(places.values()))
