"""Breaks the code under a test in small ways, each at one line."""

import ast
from collections.abc import Iterator

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.treatment import Edit, EditedFile
from recrash.jobs.explain.source.file import Change, SourceFile, own_source
from recrash.jobs.explain.source.syntax import is_assertion, name_of
from recrash.model.attempt import Place
from recrash.model.explanation import Cause

_SKIPPED_CALLS = ("print", "debug", "info", "warning", "sleep", "__init__")  # not worth breaking


def lines_to_break(case: Case, cause: Cause | None) -> list[Place]:
    """Return the lines of tested code that ran: the cause's functions first, then by depth.

    There are none where attempts reach real files or servers, which broken code could harm.
    """
    repro = case.experiment.repro
    if repro.share or repro.servers or repro.real_files:
        return []
    ran = sorted(case.survey.of_kind("under"), key=lambda each: (each.depth, -each.time))
    named = [(place.file, place.function) for place in cause.places] if cause else []
    places = (each.place for each in ran)
    return sorted(places, key=lambda place: (place.file, place.function) not in named)


def broken_at(case: Case, place: Place, edit: Edit) -> Edit:
    """Return the edit with this line of the original broken too.

    It is empty if the edit has rewritten that line, or the line cannot be broken.
    """
    file = own_source(case.experiment.repro, place.file, edit)
    if not (file and place.line):
        return ()
    own = next((each for each in edit if each.path == file.path), None)
    node = file.statement_at(own.line_now(place.line) if own else place.line)
    if not node or file.place(node, "").source != place.source:
        return ()
    for new in file.edited(_breaking(file, node)):
        others = (each for each in edit if each is not own)
        return (*others, EditedFile(new.path, own.old if own else new.old, new.new))
    return ()


def _breaking(file: SourceFile, node: ast.stmt) -> Iterator[Change]:
    """Yield a change that drops a statement's effect or its result, or negates its condition."""
    sets_state = isinstance(node, ast.Assign) and not isinstance(node.targets[0], ast.Name)
    is_a_call = isinstance(node, ast.Expr) and name_of(node.value) not in ("", *_SKIPPED_CALLS)
    if isinstance(node, ast.If):
        yield file.replacing(node.test, f"not ({file.text(node.test)})")
    elif isinstance(node, ast.Return) and node.value:
        yield file.replacing(node.value, "None")
    elif sets_state or isinstance(node, ast.AugAssign) or (is_a_call and not is_assertion(node)):
        yield file.replacing(node, "pass")
