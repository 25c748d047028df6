"""`minimize -o DIR`: shrinks each of a project's own modules."""

import math
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from recrash.jobs.minimize.case import Bench, Shrunk
from recrash.jobs.minimize.code import (
    Reduction,
    explain_results,
    removed_settings,
    with_copied_inputs,
)
from recrash.jobs.minimize.subject import Subject, encoded
from recrash.model.bisection import CutShort
from recrash.model.errors import BadInput, OutOfTime
from recrash.model.minimization import Minimization
from recrash.model.repro import Repro
from recrash.workspace.files import walk
from recrash.workspace.output import Outputs

_MOST_MODULES = 200


class Project:
    """A repro's own modules, which are shrunk one after another and written with a repro.yaml."""

    source: str | None = None

    def __init__(self, repro: Repro, output: str) -> None:
        self._repro, self._output = repro, output
        self._yaml = os.path.join(output, "repro.yaml")
        self._steps: list[Reduction] = []
        self._shrunk: dict[str, bytes] = {}
        self._loaded: list[str] = []

    def check(self, outputs: Outputs) -> None:
        if os.path.splitext(self._output)[1] or os.path.isfile(self._output):
            cure = "End it with .py, or name a folder."
            raise BadInput("is not the name of a Python file", cure, self._output)
        outputs.check_folder(self._output)
        outputs.check(self._yaml)

    def prepare(self, bench: Bench) -> None:
        self._bench = bench
        explain_results(bench, self._repro)
        self._lines_before = self._lines(self._copies())

    def shrink(self) -> CutShort | None:
        with suppress(OutOfTime):
            if self._shrink_modules():
                return None
        is_seen = self._steps and self._steps[0].tester.before.failures
        return self._steps[-1].limit_reached if is_seen else None

    def shrunk(self) -> Shrunk:
        campaign, output = self._bench.campaign, self._output
        campaign.set_budget(math.inf)
        if not self._steps:
            cure = "Run it in its project."
            raise BadInput("loads no Python file of its own", cure, self._repro.label)
        first, last, copies = self._steps[0], self._steps[-1], self._copies()
        sources = {name: path for name, path in copies.files.items() if path.endswith(".py")}
        written = {name: os.path.abspath(os.path.join(output, name)) for name in sources}
        contents = {written[name]: self._content(path) for name, path in sources.items()}
        contents[self._yaml] = last.yaml(
            replace(copies, files={**copies.files, **written}),
            Path(self._yaml).absolute().with_stem(Path(output).name),
        )
        return Shrunk(
            contents,
            output,
            (self._lines_before, self._lines(copies)),
            first.tester.before,
            last.tester.after(last.best),
            last.reducer.confirmed,
            repro=self._yaml,
            removed=tuple(removed_settings(first.subject.original, last.best, campaign.redactor)),
        )

    def finish(self, result: Minimization) -> None:
        """Do nothing, since `export` has no place for a smaller project."""

    def _shrink_modules(self) -> bool:
        """Shrink each module that is still loaded, and return whether all of them were shrunk.

        The module that starts the program comes first, since a cut there can drop whole modules.
        """
        done: set[str] = set()
        folder = Path(self._bench.drafts.add({}))
        while left := [
            path for path in self._loaded if path not in done and self._content(path).strip()
        ]:
            path = min(left, key=lambda path: (self._importers(path, left), path))
            done.add(path)
            step = Reduction(self._bench, Subject(self._repro, path, path, self._shrunk), folder)
            if not step.tester.measure_anew():
                self._steps = self._steps or [step]
                return False
            try:
                step.reducer.run()
            finally:
                if step.reducer.confirmed or not self._steps or not step.reducer.finished:
                    self._steps.append(step)
                    self._shrunk = {**self._shrunk, path: encoded(step.best.source)}
                    self._repro = step.subject.with_settings(step.best)
            if not step.reducer.finished or len(done) == _MOST_MODULES:
                return False
            self._copies()
        return True

    def _content(self, path: str) -> bytes:
        shrunk = self._shrunk.get(os.path.realpath(path))
        return Path(path).read_bytes() if shrunk is None else shrunk

    def _lines(self, copies: Repro) -> int:
        sources = (self._content(path) for path in copies.files.values() if path.endswith(".py"))
        return sum(bool(line.strip()) for source in sources for line in source.splitlines())

    def _copies(self) -> Repro:
        """Return the repro with each file that it still reads in `files`, and note its modules."""
        repro = self._repro
        if not repro.cwd:
            every = (pair for named in repro.files.items() for pair in walk(*named))
            files = {name: path for name, path in every if os.path.isfile(path)}
            self._loaded = [
                os.path.realpath(path) for path in files.values() if path.endswith(".py")
            ]
            return replace(repro, files=files)
        staged, read = with_copied_inputs(self._bench.campaign, repro, self._shrunk)
        read = set(map(os.path.realpath, read))
        files = {
            name: path
            for name, path in staged.files.items()
            if not path.endswith(".py") or os.path.realpath(path) in read
        }
        self._loaded = [os.path.realpath(path) for path in files.values() if path.endswith(".py")]
        return replace(staged, files=files)

    def _importers(self, path: str, others: list[str]) -> int:
        """Estimate how many of the other modules import this one."""
        name = Path(path).parent.name if Path(path).stem == "__init__" else Path(path).stem
        lines = (
            line for other in others if other != path for line in self._content(other).splitlines()
        )
        return sum(b"import " in line and os.fsencode(name) in line for line in lines) + (
            Path(path).stem == "__init__"
        )
