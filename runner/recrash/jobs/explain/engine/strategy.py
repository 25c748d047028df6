"""What a strategy is, and the hypotheses that it yields."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding, Lead
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.model.explanation import Cause


@dataclass(frozen=True)
class Guess:
    """A treatment that may change the outcome. It is attempted until it has had `times` tries."""

    treatment: Treatment
    times: int = 1


@dataclass(frozen=True)
class Inquiry:
    """Work of several steps, each of which depends on the one before. It is done once."""

    name: str  # what is being done, in words
    cost: float  # about how many seconds of one worker it takes
    run: Callable[[], Iterable[Lead] | None]  # it gives leads, or adds findings to the case
    key: Hashable = None  # tells it from others, if its name does not


Hypothesis = Guess | Inquiry


@dataclass(frozen=True)
class Strategy:
    """One row of the table: a way to look for one kind of cause."""

    factor: str | None  # the name that its causes have. None: it serves all the factors.
    tries: str  # in words that follow "trying"
    promise: float  # about how many of 100 real flakes it explains, which is its share of the time
    hypotheses: Callable[[Case], Iterator[Hypothesis]]  # the likeliest first
    needs: tuple[Use, ...] = ()  # the program must do one of these
    unless: Callable[[Case], str | None] = lambda _: None  # why else it does not apply
    # Whether the failure points at it, beyond the words in its factor's `hints`.
    is_suspected: Callable[[Case], bool] = lambda _: False
    # Narrows a lead down within the factor, or dismisses it.
    sharpen: Callable[[Case, Lead], Lead | None] = lambda _, lead: lead
    # Adds places and details to a confirmed cause. None withdraws the cause.
    describe: Callable[[Case, Finding], Cause | None] = lambda _, finding: finding.cause
    # While it is suspected, its inquiries are made even after another strategy's final answer.
    says_more: bool = False
    # It would fail many a program that is flaky for another reason, so the others go first.
    is_last_resort: bool = False
    most_guesses: int = 5000  # in one run
    of_results: bool = False  # only such strategies run when results differ by themselves
