"""Names the lines at which a program counts on a port being free."""

from dataclasses import replace

from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.findings import Finding
from recrash.jobs.explain.source.outline import Outline
from recrash.jobs.explain.source.syntax import number_in, own_nodes
from recrash.model.explanation import Cause


def with_port(case: Case, finding: Finding) -> Cause:
    """Return the cause with the line that gives the port's number, or else the one that binds."""
    assert finding.provoking
    trials = case.experiment.trials_of(finding.provoking)
    bind = next((each for trial in trials for each in trial.seen("port")), None)
    if not bind:
        return finding.cause
    written = (
        statement.file.place(node, "change")  # type: ignore[arg-type]
        for statement in Outline(case).statements()
        for node in own_nodes(statement.node)
        if number_in(node) == bind.amount
    )
    first = next(written, None) or replace(bind.place, role="change")
    is_apart = (first.file, first.line) != (bind.place.file, bind.place.line)
    places = [first, *[replace(bind.place, role="also")] * is_apart]
    places += [replace(bind.other, role="released")] if bind.other else []
    return replace(finding.cause, places=tuple(places))
