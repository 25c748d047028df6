"""The only comparison that can name a cause or a place: fresh attempts, in random order."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Question, Trial, count
from recrash.stats.contrast import Contrast
from recrash.stats.shift import Sample, total

_LATER_BLOCKS = (4, 4, 4, 6, 8, 12, 16, 20, 20, 20)  # attempts on each side
_HOPELESS = 0.4  # the e-value below which it gives up
# After this many attempts on each side, it gives up unless it has reached this e-value.
_MANY_ATTEMPTS, _EVIDENCE_BY_THEN = 30, 3.0


class Comparison(NamedTuple):
    """How often the failure came under the provoking treatment, and under the calming one."""

    high: Sample
    low: Sample


def compare(
    experiment: Experiment, provoking: Treatment, calming: Treatment, shows: Question
) -> Comparison | None:
    """Return the counts if the failure is shown to be likelier under `provoking`, or else None.

    Each call takes a share of the run's error allowance. Giving up early only makes errors rarer.
    """
    needed = experiment.evidence_needed()
    # Several copies have several chances to fail, so as many lone attempts count as one.
    copies = [each.surroundings.copies for each in (provoking, calming)]
    group = max(1, copies[0] // copies[1])

    def is_hit(trial: Trial) -> bool | None:
        """Tell whether a trial shows the failure. Any other failure counts as a miss.

        That counts against the provoking treatment. It is not counted in favour of the calming one.
        """
        return None if trial.error else bool(shows(trial))

    def is_hopeless(made: list[Trial]) -> bool:
        high, low = (count(_of(made, each), is_hit) for each in (provoking, calming))
        return (high.attempts > 2 and not high.failures) or (low.attempts > 2 and low.is_steady)

    contrast, highs, lows = Contrast(), list[Sample](), list[Sample]()
    enough = next(n for n in itertools.count(1) if _evidence_if_certain(n) >= needed)
    for size in (enough, *_LATER_BLOCKS):
        size = max(size, min(experiment.width(provoking) // 2, _LATER_BLOCKS[-1]))
        block = [provoking] * size + [calming] * size * group
        expects_hits = not highs and count(experiment.trials_of(provoking), is_hit).share > 0.9
        made = experiment.run(block, True, lambda made: expects_hits and is_hopeless(made))  # noqa: B023
        if len(made) < len(block):
            return None
        highs.append(count(_of(made, provoking), is_hit))
        lows.append(count(_of(made, calming), shows))
        grouped = count(_first_failures(_of(made, calming), group), shows)
        contrast = contrast.after(highs[-1], grouped)
        if contrast.evidence >= needed:
            return Comparison(total(highs), total(lows))
        least = _EVIDENCE_BY_THEN if total(highs).attempts >= _MANY_ATTEMPTS else _HOPELESS
        if contrast.evidence < least or not highs[-1].attempts * grouped.attempts:
            return None
    return None


def _of(trials: Sequence[Trial], treatment: Treatment) -> list[Trial]:
    return [trial for trial in trials if trial.treatment == treatment]


def _evidence_if_certain(size: int) -> float:
    return Contrast().after(Sample(size, size), Sample(0, size)).evidence


def _first_failures(trials: Sequence[Trial], size: int) -> list[Trial]:
    """Reduce each group of `size` trials to one: its first that did not pass, if any."""
    groups = (trials[start : start + size] for start in range(0, len(trials) - size + 1, size))
    return [next((trial for trial in group if not trial.passed), group[0]) for group in groups]
