"""Converts records to JSON and back.

The text is read and written by `json`, since msgspec refuses the lone surrogates of a file name
that is not UTF-8, and writes NaN as null. msgspec builds the records.
"""

import dataclasses
import json
import typing
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeVar

T = TypeVar("T")


def to_json(value: Any, **layout: Any) -> str:
    """Return the JSON text of a value that may hold records. `layout` is for `json.dumps`."""
    return json.dumps(value, default=one_level, **layout)


def to_plain(value: Any) -> Any:
    """Return the value in dicts and lists, as JSON would give it back."""
    return json.loads(to_json(value))


def one_level(value: Any) -> Any:
    """Return a record or a mapping as a shallow dict, or an enum as its value."""
    if names := getattr(value, "__dataclass_fields__", None):
        return {name: getattr(value, name) for name in names}
    return value.value if isinstance(value, Enum) else dict(value)


def from_plain(record: type[T], plain: Any) -> T:
    """Build a record from plain values. Raises ValueError if they do not fit its annotations.

    Absent fields take their defaults and unknown ones are ignored, so that a stored record can
    gain and lose fields.
    """
    import msgspec  # only for commands that read a record

    # Not strict: nothing checked the types when it was written, so 1 may stand for true.
    return msgspec.convert(plain, record, strict=False)


def map_text(record: T, change: Callable[[str], str]) -> T:
    """Return a copy of some text or a record, with each text in it changed. Keys are kept."""
    value: Any = record
    if isinstance(value, str) and not isinstance(value, Enum):
        value = change(value)
    elif isinstance(value, tuple):
        value = tuple(map_text(item, change) for item in value)
    elif isinstance(value, Mapping):
        value = {key: map_text(item, change) for key, item in value.items()}
    elif dataclasses.is_dataclass(value):
        kind: type = type(value)
        value = kind(*(map_text(field, change) for field in one_level(value).values()))
    return typing.cast(T, value)
