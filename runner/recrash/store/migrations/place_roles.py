"""Format 3: each place of an explanation has its own role, in place of a cause's list of labels."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recrash.store.database import Database

_ROLES = {
    "At": "access",
    "called from": "caller",
    "Allocated at": "allocated",
    "allocated from": "allocated from",
    "Freed at": "freed",
    "freed from": "freed from",
}


def migrate(database: Database) -> None:
    for row, text in database.rows(
        "SELECT findings.rowid, finding FROM findings JOIN runs ON runs.id = run"
        " WHERE coalesce(on_behalf_of, command) = 'explain'"
    ):
        explanation = json.loads(text)
        for cause in explanation["causes"]:
            for place, label in zip(cause.get("places", ()), cause.pop("roles", ()), strict=False):
                place["role"] = _ROLES[label]
        rewritten = json.dumps(explanation, separators=(",", ":"))
        database.rows("UPDATE findings SET finding = ? WHERE rowid = ?", rewritten, row)
