"""JSON documents."""

from typing import Any

from recrash.model.codec import one_level, to_json
from recrash.model.version import JSON_FORMAT


def render_json(record: Any) -> str:
    """A record's fields are its document's fields, so renaming one breaks the contract."""
    return to_json({"format": JSON_FORMAT, **one_level(record)}, indent=2)
