"""What to run, and in which environment. Paths are absolute; times are seconds."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from itertools import pairwise

from recrash.model.crash import Crash
from recrash.model.outputs import ResultRule
from recrash.model.runners import TestRunner, is_python, runner_of

FactorSetting = str | int | float | bool | tuple[str, ...]  # a tuple lists sites

# These prefixes affect the whole process, so attempts never bypass them as they do a wrapper.
_PREFIXES = frozenset(("env", "nice", "taskset", "timeout", "xvfb-run"))
PLACEHOLDER = "# The report has no Python code block. Put the code that fails here.\n"
RECIPE_SUFFIX = "-recipe"  # a recipe is named after the repro that it came from


class Verdict(StrEnum):
    PASSED = "passed"
    FAILING = "failing"
    FLAKY = "flaky"
    SKIPPED = "skipped"
    ERROR = "error"


@dataclass(frozen=True)
class Edit:
    """A change to a file in the scratch folder.

    Exactly one of `prepend`, `append`, `replace` and `write` is set. With neither `on_output`
    nor `after`, it is made before its step starts.
    """

    file: str  # relative to the scratch folder
    prepend: str | None = None
    append: str | None = None
    replace: tuple[str, str] | None = None  # old text, new text
    write: str | None = None
    on_output: str | None = None  # as soon as a line holds this text
    after: tuple[float, float] | None = None  # after a delay drawn from this range


@dataclass(frozen=True)
class Step:
    """One process. Exactly one of `script`, `code`, `module` and `command` is set."""

    script: str | None = None  # relative to the folder that the attempt starts in, or absolute
    code: str | None = None
    module: str | None = None
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    edits: tuple[Edit, ...] = ()
    wrapped: TestRunner | None = None  # the runner that the command has been seen to start

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.script, *self.command, *self.args)))

    @property
    def modules_run(self) -> list[str]:
        named = (word for flag, word in pairwise(self.words) if flag == "-m")
        return list(filter(None, (self.module, *named)))

    @property
    def runner(self) -> TestRunner | None:
        """The test runner that it runs, as far as that is known."""
        python = ["python"] * (not self.command) + (["-m", self.module] if self.module else [])
        words = [*python, *self.words]
        has_prefix = self.command and os.path.basename(words[0]) in _PREFIXES
        tails = (words[start:] for start in range(len(words) if has_prefix else 1))
        named = None if self.code is not None else next(filter(None, map(runner_of, tails)), None)
        return self.wrapped or named

    @property
    def runs_tests(self) -> bool:
        return self.runner is not None

    @property
    def runs_pytest(self) -> bool:
        return self.runner is TestRunner.PYTEST

    @property
    def names_a_runner(self) -> bool:
        """Whether it is a test runner's command line, or ends in one."""
        words = self.words
        return self.runs_tests or any(runner_of(words[start:]) for start in range(len(words)))


@dataclass(frozen=True)
class Expect:
    verdict: Verdict | None = Verdict.PASSED  # None: failing or flaky
    types: tuple[str, ...] = ()  # any of these
    kind: str | None = None
    message: str | None = None  # a part of the message
    signatures: tuple[str, ...] = ()  # any of these ids
    log: str | None = None  # a pasted log, whose signature is the expected one
    pasted: Crash | None = None  # the crash that was read from `log`

    @property
    def names_a_failure(self) -> bool:
        return bool(self.types or self.kind or self.message or self.signatures or self.pasted)


@dataclass(frozen=True)
class Repro:
    """One repro, or one variant of it."""

    name: str
    steps: tuple[Step, ...]  # in one scratch folder; the first failure ends the attempt
    variant: str | None = None
    cell: tuple[tuple[str, str], ...] = ()  # (axis, value) for each axis of the matrix
    path: str | None = None  # the YAML file, script or None (a command) that it came from
    plain_name: str | None = None  # the name before a folder was added to tell it from a namesake
    description: str | None = None
    source: str | None = None
    tags: tuple[str, ...] = ()
    # Name in the scratch folder -> the file or folder to copy there. Scripts are among them.
    files: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None  # run here, in place, and not in a scratch folder
    checkouts: tuple[str, ...] = ()  # folders of code that go to whichever machine it runs on
    real_files: bool = False  # no view: attempts write to the user's files
    share: tuple[str, ...] = ()  # paths that are the real ones in a view, without links in them
    servers: tuple[str, ...] = ()  # the other values of `share`: see model/servers.py
    setup: tuple[tuple[str, ...], ...] = ()  # commands, run once where the files were copied
    env: Mapping[str, str] = field(default_factory=dict)
    python: str | None = None
    packages: tuple[str, ...] = ()
    requirements: str | None = None
    exclude_newer: str | None = None  # YYYY-MM-DD
    prerelease: bool = False
    platforms: tuple[str, ...] = ()  # such as linux or macos-arm64; empty for any
    requires: tuple[str, ...] = ()  # programs that must be on PATH
    timeout: float | None = None
    memory: int | None = None  # bytes
    attempts: int | None = None
    fail_if_output: tuple[str, ...] = ()  # plain text, not patterns
    fail_if_matches: tuple[str, ...] = ()  # patterns, for one line
    result: ResultRule | None = None
    fail_on_thread_exception: bool = True
    fail_on_worker_crash: bool = True
    capture: str = "auto"  # auto, ptrace, core or output
    keeps_locals: bool = False
    preload: tuple[str, ...] = ()
    factors: Mapping[str, FactorSetting] = field(default_factory=dict)
    expect: Expect = Expect()
    test: str | None = None  # the node id of the one test whose last result is the attempt's

    @property
    def may_wrap_tests(self) -> bool:
        """Whether it is one command, run in place, that may turn out to start a test runner."""
        if not (self.cwd and len(self.steps) == 1 and (step := self.steps[0]).command):
            return False
        is_a_script = is_python(step.command[0]) and not step.modules_run
        return not (is_a_script or step.edits or step.runs_tests)

    @property
    def label(self) -> str:
        return f"{self.name}[{self.variant}]" if self.variant else self.name
