"""Puts a patch's proof into words, or says why the edits that were tried were refused."""

from collections.abc import Iterator

from recrash.model.explanation import OWN_FIX, WIDENING, Explanation
from recrash.model.text import counted, one_line
from recrash.stats.intervals import clean_bound


def patch_sentences(found: Explanation) -> Iterator[str]:
    if not (patch := found.patch):
        for each in found.refused_patches:
            reason = one_line(each.reason, 300)
            if each.kind == OWN_FIX:
                yield f"Your fix is not proven: {reason}."
            else:
                yield f"No patch: it tried to {each.kind}, but {reason}."
        return
    before, after, checks = patch.before, patch.after, patch.checks
    yield (
        f"With this patch the recipe fails {after.failures}/{after.attempts}, and without it"
        f" {before.failures}/{before.attempts}."
    )
    if checks.guesses:
        made = counted(checks.guesses, "attempt")
        yield f"A new search with stronger settings found nothing in {made}."
    if checks.guesses and patch.kind == WIDENING:
        yield f"With the wider bound, the chance of a failure is {clean_bound(checks.guesses)}."
    if checks.other_tests:
        yield f"{counted(checks.other_tests, 'other test')} gave no worse a result than before."
    if checks.mutants:
        yield f"It still catches {counted(checks.mutants, 'bug')} that recrash put in on trial."
    else:
        yield "It was not checked against bugs: none was put in that the original catches."
    if patch.kind == OWN_FIX:
        yield "Your fix is proven."
    else:
        yield f"It is in {patch.path}." if patch.path else "--patch FILE writes it."
