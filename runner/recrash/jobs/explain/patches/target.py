"""What a kind of patch is given, and what it gives back."""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from recrash.jobs.explain.engine.treatment import Edit
from recrash.jobs.explain.source.file import Change, Function, SourceFile
from recrash.jobs.explain.source.outline import Outline, Statement
from recrash.model.explanation import Cause

GENEROUS = 5  # seconds, for which a patch lets a test wait


@dataclass(frozen=True)
class Candidate:
    """An edit that may be a patch."""

    kind: str  # what it does, in a few words
    edit: Edit


@dataclass(frozen=True)
class Target:
    """A cause, with the syntax of its line to change."""

    cause: Cause
    outline: Outline
    file: SourceFile
    node: ast.stmt
    failing: Statement | None  # the line of a test or a script that raised the failure itself

    @property
    def function(self) -> Function | None:
        return self.file.function_of(self.node)

    def with_role(self, role: str) -> Statement | None:
        places = (place for place in self.cause.places if place.role == role)
        return next((self.outline.statement_at(p.file, p.line) for p in places), None)


PatchKind = Callable[[Target], Iterator[Candidate]]


def candidate(kind: str, file: SourceFile, changes: Iterable[Change]) -> Iterator[Candidate]:
    """Yield a candidate with these changes, unless they give no valid file."""
    if edit := file.edited(changes):
        yield Candidate(kind, edit)
