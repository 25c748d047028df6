"""What `explain` concluded. The fields' names are those of its JSON document."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from recrash.model.attempt import Place
from recrash.model.crash import Signature
from recrash.model.display import Displayed
from recrash.model.outputs import ResultCount
from recrash.model.rate import Rate
from recrash.model.repro import FactorSetting, Repro

WIDENING = "widen the bound"  # the one kind of patch that leaves a chance of failure
OWN_FIX = "your fix"  # the kind of a patch that was given to --check-fix


@dataclass(frozen=True)
class Side:
    """One of the two settings that a confirmation compared, on fresh attempts in random order."""

    setting: FactorSetting | None  # None: the factor was left alone
    failures: int
    attempts: int


class Proof(StrEnum):
    COMPARED = "compared"  # two treatments, on fresh attempts in random order
    OBSERVED = "observed"  # the fault itself was seen, in two attempts


class CauseKind(StrEnum):
    """What is wrong, where one factor can show several things. An order has kinds of its own."""

    MISSING_WAIT = "missing wait"
    DEADLINE = "deadline"
    RACE = "race"
    GARBAGE = "garbage"
    STRAY_WARNING = "stray warning"


@dataclass(frozen=True)
class Cause:
    factor: str
    provoking: Side | None  # None for a leak, which is measured and not compared
    calming: Side | None
    beside: Mapping[str, FactorSetting]  # what else was set, on both sides
    hides_only: bool  # no setting was found that makes the failure likelier than it is anyway
    evidence: str
    meaning: str
    advice: str
    places: tuple[Place, ...] = ()  # each with its role. The first is the line to change.
    values: tuple[str, ...] = ()  # at the first place, in a failing and in a passing attempt
    meanwhile: Place | None = None  # of `pause`: a line that another party ran during the pause
    shared: str | None = None  # the state that both use
    condition: str | None = None  # of `clock`: when it fails
    test: str | None = None  # of a suite: the test whose failure it explains
    kind: str | None = None  # a CauseKind, or for an order: victim, brittle or twice
    # Of `test_order`:
    tests: tuple[str, ...] = ()  # that decide the outcome; a file, if its import does
    leaked: tuple[str, ...] = ()  # state that takes the effect away when it is put back
    command: str | None = None  # plain pytest, for the order that fails
    proof: Proof = Proof.COMPARED
    # Of a missing wait or a deadline:
    limit: str | None = None  # the sleep's length or the limit, as the source has it
    took: float | None = None  # seconds, for the statement with the limit, in a passing attempt
    margin: float | None = None  # the shortest hold-up that was seen to fail it, in seconds
    late: str | None = None  # the thread, task or process that was held up


@dataclass(frozen=True)
class Suspect:
    """Where failing and passing attempts first differ. It has not been shown to be the cause."""

    place: Place
    failing: str  # what the line set, or the line that came next
    passing: str


@dataclass(frozen=True)
class Recipe:
    path: str | None  # None unless it was written
    rate: Rate
    failures: int
    attempts: int
    factors: Mapping[str, FactorSetting]  # with those that the repro had already
    timeout: float | None = None  # a shorter one than the repro's, if the failure is a hang
    test: str | None = None

    def applied_to(self, repro: Repro) -> Repro:
        timeout, test = self.timeout or repro.timeout, self.test or repro.test
        return replace(repro, factors=self.factors, timeout=timeout, test=test)


@dataclass(frozen=True)
class Counts:
    """The outcome of fresh attempts at the recipe, before or after a patch."""

    failures: int
    attempts: int


@dataclass(frozen=True)
class Checks:
    """The checks that a patch has passed, beside the recipe's attempts."""

    guesses: int  # of a new search, with stronger settings
    other_tests: int  # that gave the same result as before
    mutants: int  # breakages that the original test caught, and the patched one too


@dataclass(frozen=True)
class Patch:
    """An edit that has been proven to take the first cause's failure away."""

    diff: str
    kind: str
    before: Counts
    after: Counts
    checks: Checks
    path: str | None = None  # None unless it was written


@dataclass(frozen=True)
class RefusedPatch:
    """An edit that was tried, and failed a check."""

    kind: str
    reason: str


@dataclass(frozen=True)
class Tried:
    """A factor that is not among the causes, and the attempts in which it was set."""

    factor: str
    settings: int  # how many different ones
    failures: int
    attempts: int


@dataclass(frozen=True)
class Lead:
    """A setting that went with a change in rate. It was not confirmed, and may be chance."""

    factor: str
    with_setting: Side
    without: Side


@dataclass(frozen=True)
class NotTried:
    factor: str
    setting: FactorSetting | None  # None: any
    reason: str


@dataclass(frozen=True)
class OtherFailure:
    """A failure that was seen, other than the one being followed."""

    signature: Signature
    count: int
    factors: Mapping[str, FactorSetting]  # set whenever it was seen; empty if nothing stands out
    at_baseline: bool


@dataclass(frozen=True)
class Explanation(Displayed):
    name: str
    signature: Signature | None  # None: no failure that could be followed was seen
    baseline: Rate  # of that failure, with nothing changed
    baseline_failures: int
    baseline_attempts: int
    causes: tuple[Cause, ...]  # strongest first
    recipe: Recipe | None
    attempts: int
    seconds: float = 0.0
    like: Signature | None = None  # the log's
    ruled_out: tuple[Tried, ...] = ()
    not_reached: tuple[Tried, ...] = ()  # too few attempts to say
    not_tried: tuple[NotTried, ...] = ()
    other_failures: tuple[OtherFailure, ...] = ()
    notes: tuple[str, ...] = ()
    interrupted: bool = False
    # Of the same bug: they came and went with the cause, and are counted with `signature`.
    other_symptoms: tuple[Signature, ...] = ()
    excluded: str | None = None  # what was shown of each factor in `ruled_out`
    lead: Lead | None = None  # where there is no cause
    stored_attempts: int = 0  # those of the baseline that earlier runs made
    test: str | None = None  # of a suite: the test that the fields above describe, except `causes`
    always_failing: tuple[str, ...] = ()  # tests that failed every time, and are not explained
    unexplained: tuple[str, ...] = ()  # other tests that both passed and failed
    # Where attempts gave different results with nothing changed:
    results: tuple[ResultCount, ...] = ()
    pinned: Mapping[str, FactorSetting] | None = None  # with which they agreed
    parting: tuple[str, ...] = ()  # the first line of output in which two differ, as each has it
    out_of_time: bool = False  # the budget ended while there was more to try
    resumed_attempts: int = 0  # that an earlier `explain` made, and this one went on from
    failed_at: Place | None = None  # the innermost line of the user's own in the failure
    uses: tuple[str, ...] = ()  # what the survey saw the program do, in words that follow "it"
    blind_spots: tuple[str, ...] = ()  # what the survey could not see into
    changed_tests: tuple[str, ...] | None = None  # those that --changed chose
    suspect: Suspect | None = None  # where there is no cause
    patch: Patch | None = None
    refused_patches: tuple[RefusedPatch, ...] = ()
    patch_seconds: float = 0.0  # the part of `seconds` that was spent on patches
    check_command: str | None = None  # gives a fix of the user's own the same checks
