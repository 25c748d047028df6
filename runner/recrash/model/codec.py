"""Records to plain JSON values and back, led by their type annotations.

pydantic could do it, but importing it would double the start-up time of most commands.
"""

import dataclasses
import json
import types
import typing
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")


def to_json(value: Any, **layout: Any) -> str:
    """`layout` is for `json.dumps`."""
    return json.dumps(value, default=one_level, **layout)


def to_plain(value: Any) -> Any:
    return json.loads(to_json(value))


def one_level(value: Any) -> Any:
    """A record as a dict, with what it holds left as it is."""
    if names := getattr(value, "__dataclass_fields__", None):
        return {name: getattr(value, name) for name in names}
    return value.value if isinstance(value, Enum) else dict(value)


def from_plain(record: type[T], plain: Any) -> T:
    """Absent fields take their defaults, so that a record can gain fields once it is stored."""
    return typing.cast(T, _decode(record, plain))


def _decode(annotation: Any, plain: Any) -> Any:
    if plain is None:
        return None
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return _decode(arguments[0], plain)
    if origin is tuple:
        return tuple(_decode(arguments[0], item) for item in plain)
    if origin in (Mapping, dict):
        return {key: _decode(arguments[1], item) for key, item in plain.items()}
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        fields = _field_types(annotation)
        return annotation(**{k: _decode(fields[k], v) for k, v in plain.items() if k in fields})
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return annotation(plain)
    return tuple(plain) if annotation is str and isinstance(plain, list) else plain


@cache
def _field_types(record: type) -> dict[str, Any]:
    hints = typing.get_type_hints(record)
    return {field.name: hints[field.name] for field in dataclasses.fields(record)}


def map_text(record: T, change: Callable[[str], str]) -> T:
    """A copy of some text or a record, with each text in it changed. Keys stay as they are."""
    value: Any = record
    if isinstance(value, str) and not isinstance(value, Enum):
        value = change(value)
    elif isinstance(value, tuple):
        value = tuple(map_text(item, change) for item in value)
    elif isinstance(value, Mapping):
        value = {key: map_text(item, change) for key, item in value.items()}
    elif dataclasses.is_dataclass(value):
        kind: type = type(value)
        value = kind(*(map_text(getattr(value, name), change) for name in _field_types(kind)))
    return typing.cast(T, value)
