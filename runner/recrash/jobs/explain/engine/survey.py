"""What one traced attempt shows the program to use."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from recrash.factors import FACTORS, Factor, surroundings_for
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.jobs.explain.engine.trial import Trial
from recrash.model.attempt import Place, Sighting, ViewKind


class Use(Enum):
    """Something that a program may do. The name is the hook's, and the words follow "it"."""

    DRAWS = "draws random numbers"
    ENTROPY = "takes random bytes from the system"
    CLOCK = "reads the date or the time of day"
    TIMER = "reads a clock"
    LOCAL_TIME = "uses local time"
    OTHER_CLOCK = "can learn the time from a file or a server"
    WAITS = "sleeps or waits"
    THREADS = "runs threads"
    TASKS = "runs an event loop"
    PROCESSES = "starts other processes"
    LISTINGS = "lists a folder"
    FILES = "opens files"
    LOCALE = "consults the locale"
    CPUS = "counts the CPUs"
    SHARED = "uses a port, a lock or a database"
    BINDS = "binds a socket"
    CONNECTS = "connects to a server"
    QUERIES = "loads a database's driver"
    ARRAYS = "loads NumPy or PyTorch"
    WRITES = "writes files that outlast it"
    NATIVE = "loads compiled code"


CONCURRENCY = (Use.THREADS, Use.TASKS, Use.PROCESSES)
TIMING = (Use.TIMER, Use.WAITS, *CONCURRENCY)


@dataclass(frozen=True)
class Survey:
    """What a program uses. Whatever the survey could not see, the program may use."""

    sightings: tuple[Sighting, ...] = ()
    unplaced: frozenset[Use] = frozenset()  # what the supervisor saw from outside
    loads_hooks: bool = True
    is_complete: bool = False

    def saw(self, use: Use) -> bool:
        return use in self.unplaced or bool(self.places(use))

    def may(self, *uses: Use) -> bool:
        """Tell whether the program may do any of these. After an incomplete survey, it may."""
        return not self.is_complete or any(map(self.saw, uses))

    def saw_in_an_import(self, use: Use) -> bool:
        """Tell whether one of the program's own modules does this as it is imported."""
        return any(each.value == use.name.lower() for each in self.of_kind("use in an import"))

    def places(self, use: Use) -> list[Place]:
        return [s.place for s in self.of_kind("use") if s.value == use.name.lower()]

    def of_kind(self, *kinds: str) -> list[Sighting]:
        return [each for each in self.sightings if each.kind in kinds]

    def reads_a_variable_of(self, factor: Factor) -> bool:
        read = {each.value for each in self.of_kind("variable")}
        return not read.isdisjoint(_variables([factor]))

    def why(self, uses: Iterable[Use]) -> str | None:
        """Describe the first of these uses that was seen, with its line if that is known."""
        for use in filter(self.saw, uses):
            places = [place for place in self.places(use) if place.line]
            return f"it {use.value}" + "".join(f" at {p.file}:{p.line}" for p in places[:1])
        return None


def surveyed(base: Treatment) -> Treatment:
    """Return the treatment with the hooks that make a survey."""
    return base.watching(uses=_variables(FACTORS), survey=True, outline=True)


def survey_of(trials: Iterable[Trial]) -> Survey:
    """Build the survey from a case's first trials, one of which had the survey's hooks."""
    attempts = [trial.attempt for trial in trials]
    sightings = tuple(each for attempt in attempts for each in attempt.sightings)
    kinds = {each.kind for each in sightings}
    unplaced = {
        Use.NATIVE: any(each.has_native_code for each in attempts),
        Use.WRITES: any(e.writes or e.view is not ViewKind.OVERLAY for e in attempts),
        Use.THREADS: "line" in kinds,
        Use.TASKS: "await" in kinds,
    }
    seen = frozenset(use for use, is_seen in unplaced.items() if is_seen)
    is_complete = "survey ended" in kinds and "survey cut short" not in kinds
    loads_hooks = "survey began" in kinds or any(each.reason for each in attempts)
    return Survey(sightings, seen, loads_hooks, is_complete)


def _variables(factors: Iterable[Factor]) -> tuple[str, ...]:
    """Return the environment variables that these factors set."""
    asked = (surroundings_for({f.name: setting}) for f in factors for setting in f.tries)
    return tuple(dict.fromkeys(name for each in asked for name in each.env))
