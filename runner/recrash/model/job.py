"""Everything that a supervisor needs to make one attempt."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace

from recrash.model.order import files_of
from recrash.model.repro import Repro
from recrash.model.servers import ANY_SERVER


@dataclass(frozen=True)
class Copy:
    """A copy of the file or folder at `source`, in which installed packages are links."""

    source: str


# What attempts find in a file's place: this content, a link to that file, or nothing.
Substitute = bytes | str | None
Substitutes = Mapping[str, Substitute]  # by real path
OWN_SEED = "the attempt's own seed"  # as a hook's setting, it stands for `hook_seed`
# The hooks that must act before a program's imports. Any other can be installed in a fork.
STARTUP_HOOKS = frozenset({"guard", "hash_seed", "layout", "locale", "thread_count", "timezone"})
MAX_PARENTS = 3  # warm parents in each job slot
# A timeout may suit only forks, so a parent that is busy gets at least this long to start.
PARENT_START_SECONDS = 120.0


def hook_seed(seed: int) -> int:
    """Return the seed for a job's hooks, cut to the 32 bits that NumPy takes."""
    return seed % 2**32


@dataclass(frozen=True)
class Environment:
    python: str  # the interpreter's absolute path
    version: str | None = None
    packages: Mapping[str, str] = field(default_factory=dict)  # name -> exact version
    variables: Mapping[str, str] = field(default_factory=dict)  # that activate it, such as PATH


@dataclass(frozen=True)
class ServerAccess:
    """How a command's attempts may use servers that they did not start."""

    only_shared: bool = False
    group: str | None = None  # the same for all attempts of one command
    takes_turns: bool = False  # one of the group reaches servers at a time
    keep_in: str | None = None  # the folder for what an attempt wrote if it reached one


@dataclass(frozen=True)
class Prepared:
    """A repro whose environment is built and whose `setup` has run."""

    repro: Repro
    environment: Environment
    stage: str | None = None  # the folder that each scratch folder starts as a copy of
    # Identifies this preparation. An attempt meets leftovers only from others with the same id.
    id: str = field(default_factory=lambda: os.urandom(8).hex())
    made_from: str | None = None  # the id of the one that it differs from only in substitutes
    substitutes: Mapping[str, Substitute] = field(default_factory=dict)  # by real path
    scratch_substitutes: Mapping[str, Substitute] = field(default_factory=dict)  # by name there
    stdin: bytes = field(default=b"", repr=False)  # what each step can read
    # Projects that are installed as editable -> their copies in a view, to import from.
    moved_imports: Mapping[str, str] = field(default_factory=dict)
    server_access: ServerAccess = ServerAccess()
    # What a wrapper did before it started the tests: the paths that it wrote or removed, and the
    # variables that it took away.
    installed: Mapping[str, Copy | None] = field(default_factory=dict)
    unset: tuple[str, ...] = ()

    @property
    def stand_ins(self) -> Mapping[str, Substitute | Copy]:
        """Everything that attempts find in place of the real files, by path."""
        return {**self.installed, **self.substitutes}

    def outside_a_view(self, path: str) -> str:
        """Return where a file that a wrapper may have installed can be found outside a view."""
        for top, kept in self.installed.items():
            if kept and f"{path}/".startswith(f"{top}/"):
                return kept.source + path.removeprefix(top)
        return path

    @property
    def is_kept_from_servers(self) -> bool:
        """Whether its attempts are refused the servers that are neither their own nor shared."""
        return self.server_access.only_shared and ANY_SERVER not in self.repro.servers


@dataclass(frozen=True)
class StateProbe:
    """A request to report what the earlier tests of an order change, named as in `StateChange`."""

    files: tuple[str, ...] = ()  # to watch as well
    restored: tuple[str, ...] = ()  # put back before the last test
    traced: tuple[str, ...] = ()  # whose writers are wanted


@dataclass(frozen=True)
class Surroundings:
    """What the factors ask of one attempt. The defaults change nothing."""

    env: Mapping[str, str] = field(default_factory=dict)
    # Name of a file in child/hooks -> the setting for its `install`, called before the repro runs.
    hooks: Mapping[str, object] = field(default_factory=dict)
    guard: str | None = None  # the guard allocator's mode, perhaps with the one size to guard
    fixed_addresses: bool = False
    cpus: int | None = None  # confine the attempt to this many
    busy_neighbours: int = 0  # spinning processes, on the attempt's own CPUs
    copies: int = 1  # started together, each in its own scratch folder; any failure counts
    alone: bool = False  # no other attempt runs on its machine meanwhile
    private_home: bool = False  # an empty HOME, temporary folder and bytecode cache
    rehearsals: int = 0  # uncounted executions first, in the same folders
    rehearsal_hooks: Mapping[str, object] = field(default_factory=dict)  # for those alone
    fresh_view: bool = False  # without what earlier attempts wrote
    watch_reads: bool = False  # list the files that it reads
    data_folders: tuple[str, ...] = ()  # where it may read, besides its project
    watch_usage: bool = False  # measure it far more often than usual
    # Node ids, and `import FILE` for a file that is only collected.
    test_order: tuple[str, ...] = ()
    collects_as_usual: bool = False  # the order imports every file, so pytest need not be told
    order_ends_on: str | None = None  # the first time that the order's last test has this outcome
    test_limit: float | None = None  # seconds for which no test may begin or end
    lists_suite: bool = False
    state_probe: StateProbe | None = None
    skips_exit: bool = False  # a fork does not tear down what its parent loaded
    is_guess: bool = False  # what it shows will be checked on fresh attempts
    idle_limit: float | None = None  # seconds for which its processes may use next to no CPU

    @property
    def needs_a_fresh_interpreter(self) -> str | None:
        """The first thing asked for that no fork can have, in words, or None."""
        needs = {
            "fixed addresses": self.fixed_addresses,
            "a private home": self.private_home,
            "the guard allocator": self.guard,
        }
        return next((need for need, is_asked in needs.items() if is_asked), None)

    def at_startup(self) -> "Surroundings":
        """Return the settings that a fork can have only if its parent was started with them."""
        hooks = {name: each for name, each in self.hooks.items() if name in STARTUP_HOOKS}
        # Libraries size their pools as they are imported.
        return Surroundings(self.env, hooks, cpus=self.cpus if "thread_count" in hooks else None)


@dataclass(frozen=True)
class Job:
    prepared: Prepared
    seed: int  # everything that recrash draws for the attempt (hash seed, delays) comes from it
    surroundings: Surroundings = Surroundings()
    warm: bool = False
    as_it_is: bool = False  # the user's own job: nothing about it is pinned or varied
    seeks_tests: bool = False  # its command may be a wrapper, whose inner command is wanted

    def for_its_parent(self) -> "Job":
        """Return the job with only the surroundings that a warm parent is started with."""
        asked = self.surroundings
        startup = replace(
            asked.at_startup(),
            test_order=asked.test_order,
            collects_as_usual=asked.collects_as_usual,
        )
        return replace(self, surroundings=startup)

    @property
    def parent_key(self) -> Hashable:
        """A key that is equal for jobs that can share a warm parent.

        Their interpreters do the same until they have finished importing or collecting.
        """
        prepared, repro, asked = self.prepared, self.prepared.repro, self.surroundings
        startup, order = asked.at_startup(), asked.test_order
        mappings = (repro.env, startup.env, prepared.substitutes, prepared.scratch_substitutes)
        return (
            (prepared.id, prepared.server_access, prepared.stage),
            (repro.steps, repro.cwd, repro.share, repro.servers, repro.real_files),
            (repr(startup.hooks), startup.cpus),
            (files_of(order), files_of(order[-1:]), asked.collects_as_usual),
            hash((prepared.stdin, *(frozenset(each.items()) for each in mappings))),
        )
