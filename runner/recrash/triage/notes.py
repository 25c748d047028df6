"""What a repro's result should point out, beside its numbers."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from recrash.model.attempt import Attempt, Effect, Outcome, Resource, Write
from recrash.model.commands import store_command
from recrash.model.patterns import regex
from recrash.model.repro import Repro
from recrash.model.results import Overlap, SignatureResult, SlowAttempts
from recrash.model.stored import Series
from recrash.model.text import counted, duration_text, one_line, size_text
from recrash.stats.growth import curve_at_work, is_growing, late_rise
from recrash.stats.shift import Sample, p_higher
from recrash.workspace.paths import is_within

_HOST_ALPHA = 0.01
_MOST_NAMED = 3
_LEAST_GROWTH = 64 * 2**20  # less is as likely to be a cache that is filling
_LIKE_A_PATTERN = regex(r"\w\|\w|\.[*+]|\\[dswSb.]|\][*+]|\[\w-\w|\(\?|^\^|\$$")
_NOT_FOUND = regex(r"(?:No module named|No such file or directory:) '([^'/][^']{0,200})'")


def forgotten_files(repro: Repro, signatures: Sequence[SignatureResult]) -> Iterator[str]:
    if repro.cwd or not repro.path:
        return
    for signature in signatures:
        found = _NOT_FOUND.search(signature.crash.message or "")
        for name in (found[1], f"{found[1]}.py") if found and not signature.expected else ():
            is_copied = any(f"{name}/".startswith(f"{copy}/") for copy in repro.files)
            if not is_copied and os.path.exists(os.path.join(os.path.dirname(repro.path), name)):
                yield f"{name} is beside the repro but not in its scratch folder: add it to `files`"


def text_like_a_pattern(repro: Repro, signatures: Sequence[SignatureResult]) -> Iterator[str]:
    printed = {signature.crash.message for signature in signatures}
    for text in repro.fail_if_output:
        if text not in printed and _LIKE_A_PATTERN.search(text):
            yield (
                f"`fail_if_output` takes {text!r} as plain text, which was not printed."
                " For a pattern, use `fail_if_matches` or --fail-if-matches"
            )


def needs_overlap(overlap: Overlap | None) -> Iterator[str]:
    if overlap:
        yield "its attempts were made one at a time, and those that had overlapped are not counted"
        for signature in overlap.signatures:
            yield (
                f"{signature.id} {signature.title} was seen only when attempts overlapped:"
                f" {signature.count}/{overlap.attempts} then, 0/{overlap.lone_attempts} alone."
                f" `{store_command('show', signature.id)}` has it."
            )


def slow_note(slow: SlowAttempts | None) -> Iterator[str]:
    if slow:
        yield (
            f"{counted(slow.count, 'attempt')} took about {duration_text(slow.seconds)},"
            f" where the quicker ones take {duration_text(slow.usual_seconds)}"
        )


def steady_growth(attempt: Attempt) -> Iterator[str]:
    if attempt.outcome is not Outcome.PASSED or attempt.tests:
        return
    curve = curve_at_work(attempt.usage, Resource.MEMORY)
    if is_growing(curve, _LEAST_GROWTH):
        rise = late_rise(curve)
        yield f"its memory grew to the end, by {size_text(rise.amount / rise.seconds)} a second"


def discarded_writes(writes: Iterable[Write], folder: str) -> str:
    """Return a line that names the discarded writes, with changes inside `folder` first."""
    shown = sorted(
        (not is_within(write.path, folder), write.effect is Effect.CREATED, write.path)
        for write in writes
    )
    names = [
        path if is_far else path.removeprefix(folder.rstrip("/") + "/") for is_far, _, path in shown
    ]
    names = list(dict.fromkeys(names))
    listed = ", ".join(one_line(name, 60) for name in names[:_MOST_NAMED])
    more = f" and more, which `{store_command('show')}` lists" if names[_MOST_NAMED:] else ""
    return f"discarded its writes to {listed}{more}. --share PATH keeps one."


def unconfirmed(
    signatures: Sequence[SignatureResult], confirmations: Sequence[Series]
) -> Iterator[str]:
    made = sum(other.attempts for other in confirmations)
    fresh = f"not in {counted(made, 'fresh attempt')}" if made else "no fresh attempt was made"
    for signature in signatures:
        if signature.seen_fresh is False:
            yield f"{signature.title} was seen in forked attempts, but {fresh}"


def one_host_only(series: Series, signatures: Sequence[SignatureResult]) -> Iterator[str]:
    attempts: Counter[str] = Counter()
    for count in series.counts:
        if count.outcome in (Outcome.PASSED, Outcome.FAILED):
            attempts[count.host] += count.count
    for signature in signatures:
        host, *others = {count.host for count in series.counts if count.signature == signature.id}
        there = Sample(signature.count, attempts[host])
        elsewhere = Sample(0, series.attempts - attempts[host])
        if not others and p_higher(there, elsewhere) < _HOST_ALPHA / len(attempts):
            yield (
                f"{signature.title} keeps to the host {host}: {there.failures}/{there.attempts} "
                f"there, 0/{elsewhere.attempts} elsewhere"
            )
