"""JSON documents."""

from typing import Any

from recrash.model.codec import one_level, to_json
from recrash.model.version import JSON_FORMAT


def render_json(record: Any) -> str:
    """Return a record as a JSON document. Its field names are part of the public interface."""
    return to_json({"format": JSON_FORMAT, **one_level(record)}, indent=2)
