"""Finds the access that corrupts the heap, by catching it with the guard allocator."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from recrash.factors import ALLOCATOR
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.confirmation import Comparison, compare
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.engine.follow import cause_of
from recrash.jobs.explain.engine.placebo import disown_if_caused_by_hook
from recrash.jobs.explain.engine.strategy import Hypothesis, Inquiry
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.attempt import Attempt, Place
from recrash.model.crash import Crash, Kind, NativeFrame, PythonFrame
from recrash.model.explanation import Cause, Proof
from recrash.model.patterns import regex
from recrash.signature.exhaustion import exhausted
from recrash.signature.frames import blamed_frame
from recrash.workspace.paths import own_frames

_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGABRT")
_OF_A_BAD_OBJECT = regex(r"SystemError|refcount|bad argument to internal")
_TRIES, _TRIES_IF_QUIET = 6, 2
_ADVICE = {
    "heap overflow": "Check the index or the length against the size that was allocated.",
    "heap underflow": "Check that the index cannot be negative.",
    "use after free": "Keep the block, or a reference to its owner, for as long as it is used.",
    "double free": "Give the block one owner, and clear the pointer once it is freed.",
    "invalid free": "Free the address that was allocated, and not one that has moved on.",
}


def looks_corrupt(case: Case) -> bool:
    """Tell whether the followed failure, or one that a factor brings on, suggests a bad heap."""
    brought_on = (case.examples[id].crash for f in case.findings.values() for id in f.symptoms)
    return any(_looks_corrupt(crash) for crash in (case.crash, *brought_on) if crash)


def bad_accesses(case: Case) -> Iterator[Hypothesis]:
    """Yield a try of the guard allocator, after a suspect crash or for quiet compiled code."""
    has_crashed = looks_corrupt(case)
    if has_crashed or (not case.is_known and case.survey.saw(Use.NATIVE)):
        name = "trying the guard allocator" + " on the crash" * has_crashed
        # Another allocator would change such a crash too, and say less. So this one goes first.
        cost = 0 if has_crashed else 2 * case.experiment.cost(_guarded(case), fresh=True)
        yield Inquiry(name, cost, partial(_guard, case))


def _guarded(case: Case) -> Treatment:
    return case.guess(ALLOCATOR, "guard")


def _guard(case: Case) -> None:
    experiment, guarded, padded = case.experiment, _guarded(case), case.guess(ALLOCATOR, "padded")
    case.dead_ends.update((guarded, padded))
    if not (access := _caught_twice(case)):
        return
    crashes = {id: e.crash for id, e in case.examples.items() if case.comes_by_itself(id)}
    natural = {id for id, crash in crashes.items() if crash and _looks_corrupt(crash)}
    counts = None
    if natural:
        experiment.say("checking that the other crashes come from that access")
        counts = compare(experiment, case.base, padded, case.shows(natural))
        if not counts and case.tally(padded, natural).failures:
            case.blamed[access] = case.changes(guarded)
            return
    seen = {trial.failure for trial in case.baseline} | case.followed
    symptoms = frozenset({access, *(natural & seen if counts else ())})
    low = counts.low if counts else case.tally(case.base, symptoms)
    sides = guarded, padded if counts else case.base
    cause = cause_of(case, ALLOCATOR, sides, Comparison(case.tally(guarded, symptoms), low))
    # A crash without the guard can have the same signature, and no block.
    cause = _with_access(cause, next(t.attempt for t in _caught(case) if t.failure == access))
    case.add_finding(Finding(cause, symptoms, guarded, recipe=guarded, main_symptom=access))


def _caught(case: Case) -> list[Trial]:
    """Return the guarded trials that failed at a block of memory."""
    trials = case.experiment.trials_of(_guarded(case))
    return [trial for trial in trials if trial.attempt.crash and trial.attempt.crash.block]


def _caught_twice(case: Case) -> str | None:
    """Return the signature id of a bad access that two separate attempts have caught."""
    experiment, guarded = case.experiment, _guarded(case)
    while len(experiment.trials_of(guarded)) < (_TRIES if looks_corrupt(case) else _TRIES_IF_QUIET):
        made = experiment.run([guarded] * min(2, experiment.jobs), fresh=True)
        if error := next((trial.error for trial in made if trial.error), None):
            if case.is_known:
                case.note(f"Not tried: {' '.join(error.split())}")
            return None
        if _caught(case):
            for attempts in (2, _TRIES):
                experiment.at_least(guarded, attempts, fresh=True)
                caught = Counter(trial.failure for trial in _caught(case))
                if (commonest := caught.most_common(1)[0])[1] > 1:
                    return commonest[0]
            return None
        ids = {trial.failure for trial in made if trial.failure}
        if ids and disown_if_caused_by_hook(case, ALLOCATOR, guarded, ids):
            break
        if all(trial.failure in case.followed for trial in made):
            break  # it fails as before, and at no block
    return None


def _looks_corrupt(crash: Crash) -> bool:
    if crash.kind in (Kind.SIGNAL, Kind.MEMORY):
        return crash.signal in (*_SIGNALS, None) and not exhausted(crash)
    return crash.kind is Kind.FATAL or bool(
        _OF_A_BAD_OBJECT.search(f"{crash.type} {crash.message}")
    )


def _with_access(cause: Cause, attempt: Attempt) -> Cause:
    assert attempt.crash and attempt.crash.block
    block = attempt.crash.block
    return replace(
        cause,
        hides_only=False,
        meaning=f"{block.problem}: {block.access}",
        advice=_ADVICE[block.problem],
        places=tuple(replace(p, role=role) for role, p in _places(attempt.crash, attempt)),
        proof=Proof.OBSERVED,
    )


def _places(crash: Crash, attempt: Attempt) -> Iterator[tuple[str, Place]]:
    def place(frame: NativeFrame | PythonFrame) -> Place:
        if isinstance(frame, NativeFrame) and not frame.file:
            offset = f"+{frame.offset:#x}" if frame.offset and not frame.function else ""
            return Place(f"{frame.module}{offset}", None, frame.function)
        return Place(
            frame.file or "", frame.line, frame.function, attempt.source_at(frame.file, frame.line)
        )

    assert crash.block
    origins = {"allocated": crash.block.allocated, "freed": crash.block.freed}
    if not crash.block.setting_to_catch:
        python = own_frames(crash.python_stack)
        innermost = (python or crash.python_stack)[:1]
        native = blamed_frame(crash.native_stack)
        yield from [("access", place(native))] if native else []
        yield from (("caller" if native else "access", place(frame)) for frame in innermost)
    for verb, origin in origins.items():
        native = blamed_frame(origin.native) if origin else None
        if native:
            yield verb, place(native)
        if origin and origin.python:
            yield f"{verb} from" if native else verb, place(origin.python)
