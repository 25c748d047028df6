"""The statements of the tests, or of a script, that ran, and the one at which it failed."""

import ast
from collections.abc import Collection
from dataclasses import dataclass

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.survey import Use
from recrash.jobs.explain.source.file import SourceFile, own_source
from recrash.model.attempt import Place, Sighting
from recrash.model.crash import Crash, PythonFrame
from recrash.workspace.paths import from_folder, is_installed, is_standard_library

_OF_A_CHECK = ("AssertionError", "Failed")  # the second is pytest's, as from `raises`


@dataclass(frozen=True)
class Statement:
    file: SourceFile
    node: ast.stmt

    def place(self, role: str) -> Place:
        return self.file.place(self.node, role)


class Outline:
    """What the survey saw of the program's outermost code."""

    def __init__(self, case: Case) -> None:
        self._case, self._repro = case, case.experiment.repro
        self.visits = case.survey.of_kind("ran")
        self.is_of_tests = any(not each.rank for each in self.visits)
        self._files = {each.place.file for each in self.visits}

    def statement_at(self, file: str | None, line: int | None) -> Statement | None:
        name = from_folder(file or "", self._repro.cwd)
        source = own_source(self._repro, name, self._case.base.edit)
        node = source and source.statement_at(line)
        return Statement(source, node) if source and node else None

    def holds(self, file: str | None) -> bool:
        """Tell whether a file is one of the tests', or the script."""
        return from_folder(file or "", self._repro.cwd) in self._files

    def statements(self) -> dict[Statement, Sighting]:
        """Return each statement with its first visit, in the order that they began."""
        first: dict[Statement, Sighting] = {}
        for each in sorted(self.visits, key=lambda each: each.time):
            if statement := self.statement_at(each.place.file, each.place.line):
                first.setdefault(statement, each)
        return first

    def failing(self, symptoms: Collection[str]) -> list[Statement]:
        """Return the outline's statements that are in the failure's stack, the innermost first."""
        frames = (f for f in self._stack(symptoms) if self.holds(f.file))
        return list(filter(None, (self.statement_at(f.file, f.line) for f in frames)))

    def raises_the_failure(self, symptoms: Collection[str]) -> bool:
        """Tell whether one of the outline's lines raises the failure, or a helper that asserts."""
        stack = self._stack(symptoms)
        if self._crashes(symptoms) and self._crashes(symptoms)[0].type in _OF_A_CHECK:
            stack = [frame for frame in stack if not is_installed(frame.file or "")]
        inner = (frame for frame in stack if not is_standard_library(frame.file or ""))
        return self.holds(next(inner, PythonFrame(None)).file)

    def module_of(self, dotted: str) -> str:
        """Return the longest start of a dotted name that is a loaded module, or its first part."""
        files = {path for trial in self._case.trials for path in trial.attempt.modules}
        files = {path.removesuffix(".py").removesuffix("/__init__") for path in files}
        parts = dotted.split(".")
        starts = (parts[:count] for count in range(len(parts) - 1, 0, -1))
        found = (each for each in starts if any(f.endswith("/" + "/".join(each)) for f in files))
        return ".".join(next(found, parts[:1]))

    def clock_readings(self) -> list[Place]:
        """Return the user's own lines that were seen to read a clock."""
        places = self._case.survey.places(Use.TIMER)
        return [each for each in places if each.line and not is_installed(each.file)]

    def seconds_of(self, statement: Statement) -> float | None:
        """Return how long a statement's first visit took, until its thread came to another line."""
        start = self.statements().get(statement)
        if not start:
            return None
        lines = range(statement.node.lineno, (statement.node.end_lineno or 0) + 1)
        later = (
            each.time - start.time
            for each in self.visits
            if (each.who, each.place.function) == (start.who, start.place.function)
            and each.time > start.time
            and each.place.line not in lines
        )
        return min(later, default=None)

    def _crashes(self, symptoms: Collection[str]) -> list[Crash]:
        """Return the failure's crash and its related ones. A group's members precede the group."""
        crash = self._case.crash_among(symptoms)
        related = crash.with_related() if crash else ()
        return sorted(related, key=lambda each: bool(each.members))

    def _stack(self, symptoms: Collection[str]) -> list[PythonFrame]:
        stacks = [crash.python_stack for crash in self._crashes(symptoms)]
        with_ours = (stack for stack in stacks if any(self.holds(f.file) for f in stack))
        return list(next(with_ours, stacks[0] if stacks else ()))
