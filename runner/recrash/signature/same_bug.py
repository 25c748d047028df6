"""Tells whether a crash is the bug that is being followed. No other code decides that."""

from dataclasses import replace

from recrash.model.bug import Bug
from recrash.model.crash import Crash
from recrash.model.patterns import regex
from recrash.signature import in_script
from recrash.signature.not_started import never_started
from recrash.signature.reported import reproduces
from recrash.signature.signer import Signer

# A prefix such as tf__ says what generated the function, and is kept.
_CALLED = regex(r"\b([a-z]{1,20}__)?\w{1,200}\(\)")


def is_same_bug(bug: Bug, crash: Crash, signature: str, signer: Signer) -> bool:
    """Tell whether a crash, whose id is `signature`, is a symptom of the bug."""
    if not _fits_description(bug, crash) or (bug.needs_a_start and never_started(crash)):
        return False
    if bug.in_script and not in_script.strikes_there(bug.in_script, crash):
        return False
    known = (*bug.examples, *filter(None, [bug.report]))
    return (
        signature in bug.symptoms
        or not (bug.symptoms or known)
        or (bug.report is not None and reproduces(bug.report, crash, signer))
        or any(_is_in_another_build(bug, example, crash, signer) for example in bug.examples)
        or (bug.takes_lookalikes and any(_resembles(other, crash, signer) for other in known))
    )


def _fits_description(bug: Bug, crash: Crash) -> bool:
    names = {crash.type, crash.signal, (crash.type or "").rpartition(".")[2]}
    return (
        (not bug.types or not names.isdisjoint(bug.types))
        and bug.kind in (None, crash.kind)
        and (not bug.message or _words(bug.message) in _words(crash.message or ""))
    )


def _words(text: str) -> str:
    return " ".join(text.split())


def _is_in_another_build(bug: Bug, example: Crash, crash: Crash, signer: Signer) -> bool:
    """Tell whether two crashes differ only in what a rebuild, or a cut in a script, changes."""
    if not bug.in_script:
        return signer.differ_only_in_offsets(example, crash)
    # A cut may take away the script's own frames, and the signature may have named one.
    ours, theirs = (in_script.without_its_frames(bug.in_script, each) for each in (example, crash))
    is_pinned = bug.in_script.line is not None or signer.similar(example, crash)
    return is_pinned and signer.id_of(ours) == signer.id_of(theirs)


def _resembles(other: Crash, crash: Crash, signer: Signer) -> bool:
    """Tell whether two crashes are similar, even if their messages name different functions."""

    def unnamed(each: Crash) -> Crash:
        return replace(each, message=each.message and _CALLED.sub(r"\1f()", each.message))

    return signer.similar(other, crash) or signer.similar(unnamed(other), unnamed(crash))
