"""The command line, environment and folder of each step of a job."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import TypeVar

from recrash.model.crash import PythonFrame
from recrash.model.errors import CannotRun
from recrash.model.job import OWN_SEED, Job, Surroundings, hook_seed
from recrash.model.order import files_of
from recrash.model.repro import Step
from recrash.model.runners import TestRunner
from recrash.supervise.process import guard
from recrash.supervise.process.commands import as_python_step, starts_python
from recrash.supervise.process.helper import check_hooks, compile_helper, copy_helper
from recrash.supervise.process.journal import start_journal
from recrash.workspace.folders import copy_folder
from recrash.workspace.paths import is_within
from recrash.workspace.view.base import write_substitute
from recrash.workspace.view.restriction import Restriction

T = TypeVar("T")

INLINE_CODE = "inline-code.py"  # no module can have this name, so it hides none
_VFORK_HOLDS_THE_GIL = sys.version_info < (3, 11, 5)
HASH_SEED = "PYTHONHASHSEED"
# Each names the journal. The helper removes the first, so a subprocess gets only the hooks.
FOR_FIRST_INTERPRETER, FOR_EVERY_INTERPRETER = "RECRASH_STEP", "RECRASH_HOOKS"


@dataclass(frozen=True)
class Launch:
    """How to start one step."""

    argv: tuple[str, ...]
    env: Mapping[str, str]
    cwd: str
    restriction: Restriction | None = None
    stdin: str = os.devnull

    @property
    def command(self) -> tuple[str, ...]:
        return self.restriction.command(self.argv, self.env) if self.restriction else self.argv

    @property
    def before_exec(self) -> Callable[[], object] | None:
        """A `preexec_fn`, which makes Popen fork where its vfork would stop the interceptor."""
        return os.getpid if self.restriction and _VFORK_HOLDS_THE_GIL else None

    def call(self, start: Callable[[], T]) -> T:
        """Call `start`, which starts the process, under this launch's restriction if it has one."""
        return self.restriction.call(start) if self.restriction else start()


@dataclass(frozen=True)
class Place:
    """Where one copy of an attempt runs."""

    private: str  # for the scratch folder, inline code and the like; made only if needed
    cwd: str
    scratch: str | None
    helper: str
    journal: str = ""
    restriction: Restriction | None = None

    def shorten(self, path: str) -> str:
        """Return a path without the folders that exist only for this attempt."""
        if path.startswith(self.private) and path.endswith(INLINE_CODE):
            return INLINE_CODE
        return path.removeprefix(f"{self.private}/scratch/")

    def is_repro_frame(self, frame: PythonFrame) -> bool:
        """Tell whether a frame belongs to the repro, and not to the helper."""
        return not (frame.file or "").startswith(f"{self.helper}/")

    def shorten_frame(self, frame: PythonFrame) -> PythonFrame:
        if frame.file and frame.file.startswith(self.private):
            return PythonFrame(frame.function, self.shorten(frame.file), frame.line)
        return frame


@dataclass(frozen=True)
class Plan:
    """A step's launch, and what to tell the helper in it."""

    launch: Launch
    journal: str
    hooks: Mapping[str, object]
    restore: tuple[tuple[str, str | None], ...]  # variables, as the repro should see them
    is_command: bool = False  # so its first process need not be Python
    script: str | None = None
    import_from: str | None = None
    runner: TestRunner | None = None
    surroundings: Surroundings = field(default_factory=Surroundings)
    heap_seed: int | None = None  # None leaves the heap as start-up left it
    keeps_locals: bool = False
    timeout: float | None = None
    as_it_is: bool = False
    skips_exit: bool = False
    serves: tuple[int, ...] = ()  # the descriptors of a pytest that is to be a warm parent

    @property
    def tests(self) -> dict[str, object]:
        """The settings for the test runners' plugins."""
        asked, probe = self.surroundings, self.surroundings.state_probe
        return {
            "order": asked.test_order,
            "files": () if asked.collects_as_usual else files_of(asked.test_order),
            "ends_on": asked.order_ends_on,
            "survey": asked.lists_suite,
            "probe": probe and astuple(probe),
            "serves": self.serves,
        }

    def begin(self, gate: tuple[int, int] | None = None, watched: bool = True) -> Launch:
        """Write the step's settings to its journal, and return the launch to start next."""
        settings = {
            "hooks": dict(self.hooks),
            "watched": watched,
            "gate": gate,
            "script": self.script,
            "import_from": self.import_from,
            "runner": self.runner and self.runner.value,
            "tests": self.tests,
            "heap_seed": self.heap_seed,
            "flushes_lines": not self.as_it_is,
            "locals": self.keeps_locals,
            "timeout": self.timeout,
            "idle_limit": self.surroundings.idle_limit,
            "skips_exit": self.skips_exit,
            "began": time.monotonic(),
            "lists_native_code": self.surroundings.watch_usage,
            "restore": dict(self.restore),
        }
        start_journal(self.journal, settings)
        return self.launch


def launch_commands(
    job: Job, folder: str, restriction: Restriction | None = None
) -> tuple[Launch, ...]:
    """Return launches that run a job's steps unwatched, with the same seeds and hooks.

    The files that they need are written to `folder`, which must be empty.
    """
    folder = os.path.realpath(folder)
    place = make_place(job, f"{folder}/attempt", copy_helper(folder), "", restriction)
    plans = (
        plan_step(job, number, replace(place, journal=f"{folder}/journal-{number}"), os.environ)
        for number in range(len(job.prepared.repro.steps))
    )
    return tuple(plan.begin(watched=False) for plan in plans)


def make_place(
    job: Job, private: str, helper: str, journal: str, restriction: Restriction | None
) -> Place:
    if job.surroundings.private_home:
        for name in ("home", "tmp", "bytecode"):
            os.makedirs(f"{private}/{name}")
    if job.prepared.repro.cwd is not None:
        return Place(private, job.prepared.repro.cwd, None, helper, journal, restriction)
    scratch = f"{private}/scratch"
    os.makedirs(private, exist_ok=True)
    copy_folder(job.prepared.stage, scratch)
    for name, content in job.prepared.scratch_substitutes.items():
        copy = f"{scratch}/{name}"
        if not is_within(os.path.realpath(os.path.dirname(copy)), os.path.realpath(scratch)):
            raise CannotRun(f"{name} lies behind a link, so nothing can stand in for it")
        write_substitute(copy, copy, content)
    return Place(private, scratch, scratch, helper, journal, restriction)


def hash_seed(job: Job, inherited: Mapping[str, str]) -> int | None:
    """Return the hash seed that the job's interpreters start with, if it is known."""
    chosen = variable(HASH_SEED, job, inherited)
    if chosen:
        return int(chosen) if chosen.isdecimal() else None
    if job.as_it_is or not any(
        _is_python(step, job, inherited) for step in job.prepared.repro.steps
    ):
        return None
    drawn = hashlib.blake2b(b"hash seed %d" % job.seed, digest_size=4).digest()
    return int.from_bytes(drawn) or 1  # 0 turns randomisation off


def with_python_steps(job: Job, inherited: Mapping[str, str]) -> Job:
    """Return the job with each command like `python job.py` turned into a Python step."""
    prepared, repro = job.prepared, job.prepared.repro
    if not any(step.command for step in repro.steps):
        return job
    path, folder = variable("PATH", job, inherited), repro.cwd or prepared.stage or os.devnull
    python = prepared.environment.python
    steps = tuple(as_python_step(step, python, path, folder) for step in repro.steps)
    return replace(job, prepared=replace(prepared, repro=replace(repro, steps=steps)))


def _is_python(step: Step, job: Job, inherited: Mapping[str, str]) -> bool:
    if not step.command or step.runs_tests:  # a runner may be a shim, or from another environment
        return True
    prepared, path = job.prepared, variable("PATH", job, inherited)
    folder = prepared.repro.cwd or prepared.stage or os.devnull
    return starts_python((*step.command, *step.args), prepared.environment.python, path, folder)


def variable(name: str, job: Job, inherited: Mapping[str, str]) -> str | None:
    """Return the value of an environment variable as a job's processes start with it."""
    if name in job.prepared.unset:
        return job.surroundings.env.get(name)
    layers = (job.surroundings.env, job.prepared.repro.env, job.prepared.environment.variables)
    return next((env[name] for env in (*layers, inherited) if name in env), None)


def plan_step(job: Job, number: int, place: Place, inherited: Mapping[str, str]) -> Plan:
    step, helper = job.prepared.repro.steps[number], place.helper
    env = _environment(job, place, inherited)
    restore: dict[str, str | None] = {}
    moved = (
        {"moved_imports": dict(job.prepared.moved_imports)} if job.prepared.moved_imports else {}
    )
    hooks = {**moved, **job.surroundings.hooks}
    if hooks:
        check_hooks(helper, hooks)
        env[FOR_EVERY_INTERPRETER] = place.journal
    else:
        restore["PYTHONPATH"] = env.get("PYTHONPATH")
    is_python = _is_python(step, job, inherited)
    if hooks or is_python:
        env["PYTHONPATH"] = os.pathsep.join(filter(None, (helper, env.get("PYTHONPATH"))))
        if not job.surroundings.private_home:  # a private home must start with no bytecode
            python = job.prepared.environment.python
            compile_helper(helper, hooks, step.runs_tests, python, env)
    is_seeded = not job.as_it_is and (not env.get(HASH_SEED) or HASH_SEED in job.surroundings.env)
    if is_python and is_seeded:
        env[HASH_SEED] = env.get(HASH_SEED) or str(hash_seed(job, inherited))
        restore[HASH_SEED] = None  # so that subprocesses draw their own
    if is_python:
        env[FOR_FIRST_INTERPRETER] = place.journal
    if step.command and any(edit.on_output for edit in step.edits):
        env["PYTHONUNBUFFERED"] = "1"  # or the awaited line would arrive at exit
    script = _script(step, number, place)
    target = (script,) if script else ("-m", step.module or "")
    program = step.command or (job.prepared.environment.python, *target)
    return Plan(
        Launch((*program, *step.args), env, place.cwd, place.restriction, _stdin(job, place)),
        place.journal,
        moved
        | {n: hook_seed(job.seed) if s == OWN_SEED else s for n, s in guard.hooks(job).items()},
        tuple(restore.items()),
        is_command=bool(step.command),
        script=script and os.path.join(place.cwd, script),
        import_from=place.cwd if step.code is not None else None,
        runner=step.runner,
        surroundings=job.surroundings,
        heap_seed=None if job.surroundings.fixed_addresses or job.as_it_is else job.seed,
        as_it_is=job.as_it_is,
        skips_exit=_skips_exit(job, number),
        keeps_locals=job.prepared.repro.keeps_locals,
        timeout=job.prepared.repro.timeout,
    )


def _skips_exit(job: Job, number: int) -> bool:
    """Tell whether a step may skip the teardown of what its warm parent loaded.

    It may not if its files are read afterwards, since a library may flush one in its teardown.
    """
    repro = job.prepared.repro
    is_read_afterwards = number < len(repro.steps) - 1 or (repro.result and repro.result.file)
    return job.warm and job.surroundings.skips_exit and not is_read_afterwards


def _environment(job: Job, place: Place, inherited: Mapping[str, str]) -> dict[str, str]:
    env = {**inherited, **job.prepared.environment.variables, **job.prepared.repro.env}
    for name in job.prepared.unset:
        env.pop(name, None)
    if env.get("PWD", place.cwd) != place.cwd and not job.as_it_is:
        env["PWD"] = place.cwd
    if job.surroundings.private_home:
        for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            env.pop(name, None)
        env["HOME"] = f"{place.private}/home"
        env["TMPDIR"] = env["TEMP"] = env["TMP"] = f"{place.private}/tmp"
        env["PYTHONPYCACHEPREFIX"] = f"{place.private}/bytecode"
    env.update(job.surroundings.env)
    if job.surroundings.guard:
        env.update(guard.environment(job, env))
    return env


def _stdin(job: Job, place: Place) -> str:
    if not job.prepared.stdin:
        return os.devnull
    os.makedirs(place.private, exist_ok=True)
    with open(f"{place.private}/stdin", "wb") as file:
        file.write(job.prepared.stdin)
    return file.name


def _script(step: Step, number: int, place: Place) -> str | None:
    """Return the path of a step's script, first writing any inline code to a file.

    Inline code needs a file because AutoGraph and spawned workers read their source.
    """
    if step.code is None:
        return f"./{step.script}" if step.script and step.script.startswith("-") else step.script
    folder = f"{place.private}/step-{number + 1}"
    os.makedirs(folder, exist_ok=True)
    with open(f"{folder}/{INLINE_CODE}", "w", encoding="utf-8") as file:
        file.write(step.code)
    return file.name
