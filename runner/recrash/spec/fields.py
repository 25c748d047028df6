"""The kinds of value that repros and configs share, and their validation."""

import datetime
import difflib
import shlex
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from recrash.model.errors import BadInput
from recrash.spec import units
from recrash.spec.documents import Blank, Document

Model = TypeVar("Model", bound=BaseModel)

# An editor's YAML parser does convert `1` and `off`, so the JSON Schema must let them in.
SCALAR = {"type": ["string", "number", "boolean"]}
SCALARS = {"anyOf": [SCALAR, {"type": "array", "items": SCALAR}]}


def did_you_mean(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word.lower().replace("-", "_"), known, n=1)
    return f"Did you mean `{close[0]}`?" if close else f"Use one of: {', '.join(known)}."


class Section(BaseModel):
    """A mapping with known keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        for key in value:
            if key not in cls.model_fields:
                cure = did_you_mean(key, list(cls.model_fields))
                raise PydanticCustomError("unknown_key", "unknown key", {"key": key, "cure": cure})
        return {key: item for key, item in value.items() if not isinstance(item, Blank)}


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def from_text(parse: Callable[[str], Any]) -> BeforeValidator:
    def validate(value: Any) -> Any:
        if not isinstance(value, str):
            raise PydanticCustomError("string_type", "not text")
        return parse(value)

    return BeforeValidator(validate)


def _words(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    lexer = shlex.shlex(value, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        tokens, words = list(lexer), shlex.split(value)
    except ValueError:
        raise ValueError("a quote is not closed. Close it, or write a list of words.") from None
    if any(token in ("|", "||", "&&", ";", "<", ">", ">>", "&") for token in tokens):
        raise ValueError("no shell runs this line. Write [sh, -c, 'THE LINE'] to have one.")
    return words


def _date(text: str) -> str:
    try:
        return datetime.datetime.fromisoformat(text).date().isoformat()
    except ValueError:
        raise ValueError(f"{text!r} is not a date. Write it like 2020-01-05.") from None


def _variables(variables: dict[str, str]) -> dict[str, str]:
    for name in variables:
        if not name or "=" in name:
            raise ValueError(f"{name!r} cannot name a variable. Write NAME: value.")
    return variables


def _not_empty(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty. Give it some text, or remove it.")
    return text


Text = Annotated[str, WithJsonSchema(SCALAR)]
Filled = Annotated[Text, AfterValidator(_not_empty)]
Texts = Annotated[tuple[Filled, ...], BeforeValidator(listed), WithJsonSchema(SCALARS)]
Words = Annotated[tuple[str, ...], BeforeValidator(_words), WithJsonSchema(SCALARS)]
Variables = Annotated[dict[str, Text], AfterValidator(_variables)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Duration = Annotated[float, from_text(units.parse_duration), WithJsonSchema(SCALAR)]
Delay = Annotated[float, from_text(units.parse_delay), WithJsonSchema(SCALAR)]
Age = Annotated[float, from_text(units.parse_age), WithJsonSchema(SCALAR)]
Size = Annotated[int, from_text(units.parse_size), WithJsonSchema(SCALAR)]
Share = Annotated[float, from_text(units.parse_share), WithJsonSchema(SCALAR)]
Tolerance = Annotated[float, from_text(units.parse_tolerance), WithJsonSchema(SCALAR)]
Pattern = Annotated[Filled, AfterValidator(units.parse_pattern)]
Patterns = Annotated[tuple[Pattern, ...], BeforeValidator(listed), WithJsonSchema(SCALARS)]
Date = Annotated[str, from_text(_date)]
Capture = Literal["auto", "ptrace", "core", "output"]

_MAPPING = ("must be a mapping", "Write `key: value`, with a space after the colon.")
_EXPLANATIONS = {
    "string_type": ("must be text", "Quote it if it holds ': ' or starts with a bracket."),
    "int_parsing": ("must be a whole number", "Write it like 20."),
    "int_type": ("must be a whole number", "Write it like 20."),
    "greater_than_equal": ("is too small", "Give at least {ge}."),
    "less_than_equal": ("is too large", "Give at most {le}."),
    "bool_parsing": ("must be true or false", "Write `true` or `false`."),
    "bool_type": ("must be true or false", "Write `true` or `false`."),
    "literal_error": ("has a value that is not known", "Use {expected}."),
    "enum": ("has a value that is not known", "Use {expected}."),
    "missing": ("is missing", "Add it."),
    "extra_forbidden": ("is not a known key", "Remove it, or check its spelling."),
    "tuple_type": ("must be a list", "Write it like [a, b]."),
    "list_type": ("must be a list", "Write it like [a, b]."),
    "too_short": ("is empty", "Give it a value, or remove it."),
    "string_too_short": ("is empty", "Give it some text, or remove it."),
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
}


def validate(model: type[Model], document: Document) -> Model:
    try:
        return model.model_validate(document.value)
    except ValidationError as error:
        raise _explained(error.errors()[0], document) from None


def _explained(error: ErrorDetails, document: Document) -> BadInput:
    location, context = error["loc"], error.get("ctx", {})
    dotted = ".".join(part for part in location if isinstance(part, str))
    subject = f"`{dotted}`" if dotted else "the document"
    if error["type"] == "unknown_key":
        problem = f"unknown key `{context['key']}`" + (f" in {subject}" if dotted else "")
        return document.error((*location, context["key"]), problem, context["cure"])
    if error["type"] == "bad_setting":
        problem = f"`{dotted}.{context['key']}` cannot be {context['text']}"
        return document.error((*location, context["key"]), problem, context["cure"])
    if error["type"] in _EXPLANATIONS:
        problem, cure = _EXPLANATIONS[error["type"]]
        return document.error(location, f"{subject} {problem}", cure.format(**context))
    # Our own validators say "The problem. The cure."
    problem, _, cure = str(context.get("error", error["msg"])).rpartition(". ")
    if not problem:
        problem, cure = cure, "Correct it."
    return document.error(location, f"{subject}: {problem}" if dotted else problem, cure)
