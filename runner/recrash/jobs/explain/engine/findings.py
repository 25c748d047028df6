"""Leads, and the findings that they turn into."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from recrash.factors import BY_NAME
from recrash.jobs.explain.engine.treatment import Edit, Treatment
from recrash.model.attempt import Place
from recrash.model.explanation import Cause, CauseKind


class Standing(IntEnum):
    """How good an answer a finding is, which decides whether the search goes on."""

    ASIDE = 0  # it is true, but does not explain the failure that the user has
    VAGUE = 1  # there may be a better one, so the search gets as long again
    FINAL = 2


@dataclass(frozen=True)
class Remedy:
    """An edit that shows which line to change, if the failure goes away with it."""

    edit: Edit
    place: Place
    kind: CauseKind
    limit: str | None = None  # the sleep's length or the limit, as the source has it
    # It delays something other than the code that fails, which would also keep two racers apart.
    may_only_stagger: bool = False


@dataclass(frozen=True)
class Lead:
    """A treatment under which the outcome stands out. It has not been confirmed."""

    treatment: Treatment
    symptoms: frozenset[str]  # the ids of the failures that count
    provokes: bool  # or else it cures
    opposite: Treatment | None = None  # what to compare it with, if the strategy knows
    standing: Standing = Standing.FINAL
    with_details: Callable[[Cause], Cause] = lambda cause: cause
    remedy: Remedy | None = None  # that has been seen to take its failure away


@dataclass(frozen=True)
class Finding:
    """A cause, with the treatments that were compared."""

    cause: Cause
    symptoms: frozenset[str]
    provoking: Treatment | None = None
    calming: Treatment | None = None
    standing: Standing = Standing.FINAL
    recipe: Treatment | None = None
    is_steady: bool = True  # its recipe fails on demand, or it needs none
    main_symptom: str | None = None  # the one to name, if that is not the commonest
    remedy: Remedy | None = None  # from its lead

    @property
    def key(self) -> tuple[str, str | None]:
        """Its key among the findings: its factor, and for a cause with tests its kind too."""
        return self.cause.factor, self.cause.kind if self.cause.tests else None

    @property
    def better_factors(self) -> tuple[str, ...]:
        """The factors that could have the same effect, and would explain it more exactly."""
        # With a confirmed remedy, another factor would only lead to the same line.
        is_open = self.recipe and self.calming and not (self.remedy and self.cause.kind)
        factor = BY_NAME.get(self.cause.factor) if is_open else None
        return (*filter(None, [factor.vaguer_than]), *factor.rivals) if factor else ()

    @property
    def worth(self) -> Standing:
        """Its standing, lowered to VAGUE if it is not steady or a better factor may exist."""
        is_open = self.better_factors or not self.is_steady
        return min(self.standing, Standing.VAGUE if is_open else Standing.FINAL)
