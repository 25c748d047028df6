"""One attempt under a treatment, and counts of such attempts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from recrash.factors import FACTORS, RANDOM_SEED
from recrash.jobs.explain.engine.treatment import Settings, Treatment
from recrash.model.attempt import Attempt, Outcome, Sighting
from recrash.model.job import hook_seed
from recrash.stats.shift import Sample


@dataclass(frozen=True, eq=False)
class Trial:
    """An attempt, with the treatment that it was given."""

    treatment: Treatment
    attempt: Attempt
    is_seeded: bool = False  # its generators were seeded from the attempt's own seed
    result: int | None = None  # the same number for all results that agree

    @property
    def failure(self) -> str | None:
        """The id of its signature."""
        return self.attempt.signature.id if self.attempt.signature else None

    @property
    def passed(self) -> bool:
        return self.attempt.outcome is Outcome.PASSED

    @property
    def error(self) -> str | None:
        """Why it is neither a pass nor a failure. None if it is one of those."""
        is_counted = self.passed or self.failure or self.attempt.result
        return None if is_counted else self.attempt.reason or "it could not be made"

    @property
    def seeds(self) -> Settings:
        """The values that it happened to get, as settings that give them again."""
        seeds = {f.name: f.recorded(self.attempt) for f in FACTORS if f.recorded}
        if self.is_seeded and self.attempt.seed is not None:
            seeds[RANDOM_SEED.name] = hook_seed(self.attempt.seed)
        given = self.treatment.settings
        return {name: s for name, s in seeds.items() if s is not None and name not in given}

    def seen(self, kind: str) -> list[Sighting]:
        return [each for each in self.attempt.sightings if each.kind == kind]


# Whether a trial ended in the way that is being looked for. None if it cannot tell.
Question = Callable[[Trial], bool | None]


def count(trials: Iterable[Trial], question: Question) -> Sample:
    """Count the trials that answer yes, among those that can answer the question."""
    answers = [answer for answer in map(question, trials) if answer is not None]
    return Sample(sum(answers), len(answers))
