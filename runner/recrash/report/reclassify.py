"""The answer of `classify --stored`: old signatures beside new ones."""

from recrash.model.reclassification import Reclassification
from recrash.model.text import counted
from recrash.report.document import render_json
from recrash.report.table import plain_table


def render_reclassification(result: Reclassification, format: str) -> str:
    if format == "json":
        return render_json(result)
    unchanged = counted(result.unchanged, "failed attempt")
    if not result.moves:
        return f"Nothing to change in {unchanged}."
    rows = [
        (move.attempts, f"{move.old.id} {move.old.title}", f"{move.new.id} {move.new.title}")
        for move in result.moves
    ]
    ending = (
        "Applied. The old ids still resolve."
        if result.applied
        else "This is a preview. Add --apply to keep it."
    )
    return f"{plain_table(('attempts', 'was', 'is'), rows)}\n\nUnchanged: {unchanged}. {ending}"
