"""Decides which of a run's symptoms are news. A symptom is a signature, or one of its sites."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recrash.model.crash import Site
from recrash.model.stored import Acknowledgement, Change, Series, SiteCount
from recrash.stats import shift
from recrash.stats.shift import Sample

_RUNS_TO_TELL = 4  # for this many runs, a new symptom may still turn out to be a bug of its own
# A symptom is new if one that was there all along would show up so often with at most this chance.
_P_BESIDE_KNOWN = 0.002
_P_WITH_NO_KNOWN = 0.05  # where the run shows none of the known symptoms


@dataclass(frozen=True)
class Symptom:
    signature: str
    site: Site | None = None

    def count_in(self, series: Series) -> int:
        sites = series.sites_by_signature.get(self.signature)
        if self.site and sites:
            return sum(each.count for each in sites if each.site.is_same(self.site))
        return series.by_signature.get(self.signature, 0)


def sites_in(series: Series) -> tuple[SiteCount, ...]:
    return series.comparison.sites if series.comparison else ()


def symptoms_in(series: Series) -> Iterator[Symptom]:
    for signature in series.by_signature:
        sites = [each.site for each in series.sites_by_signature.get(signature, ())]
        yield from [Symptom(signature, site) for site in sites] or [Symptom(signature)]


def unseen(past: Sequence[Series], series: Series) -> list[Symptom]:
    return [s for s in symptoms_in(series) if not any(s.count_in(other) for other in past)]


def new_bugs(past: Sequence[Series], series: Series) -> list[Symptom]:
    """Return the symptoms that cannot be put down to a rare form of a known flake."""
    fresh, symptoms = unseen(past, series), list(symptoms_in(series))
    if not _is_failing(past):
        return fresh
    limit = _P_WITH_NO_KNOWN if fresh == symptoms else _P_BESIDE_KNOWN
    always_alike = all(other.failures == other.attempts for other in past) and (
        len({signature for other in past for signature in other.by_signature}) == 1
    )
    if fresh == symptoms and always_alike:
        return fresh
    return [symptom for symptom in symptoms if _stands_out(symptom, [*past, series], limit)]


def _is_failing(past: Sequence[Series]) -> bool:
    """Return whether the repro has a known failure that has not been reported as fixed."""
    latest = next((index for index in reversed(range(len(past))) if past[index].failures), None)
    changes = (other.comparison.change for other in past[latest:] if other.comparison)
    return latest is not None and Change.FIXED not in changes


def _stands_out(symptom: Symptom, runs: Sequence[Series], limit: float) -> bool:
    samples = [Sample(symptom.count_in(run), run.attempts) for run in runs]
    first = next(index for index, sample in enumerate(samples) if sample.failures)
    announced = (run.comparison.signatures for run in runs[first:] if run.comparison)
    if (
        not first
        or len(runs) - first > _RUNS_TO_TELL
        or any(symptom.signature in a for a in announced)
    ):
        return False
    return (
        shift.p_higher(shift.total(samples[first:]), shift.total(samples[:first])) <= limit + 1e-9
    )


def is_covered(symptom: Symptom, known: Acknowledgement, history: Sequence[Series]) -> bool:
    """Return whether the symptom had been seen when the acknowledgement was made."""
    before = [series for series in history if series.started <= known.time]
    return not before or any(map(symptom.count_in, before))
