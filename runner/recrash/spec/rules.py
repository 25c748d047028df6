"""The `signatures` key of a config."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from recrash.model.crash import Kind
from recrash.model.rules import UserRule, UserRules


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _pattern(text: str) -> str:
    try:
        matches_nothing = re.compile(text).fullmatch("")
    except (re.error, OverflowError, RecursionError) as error:
        cure = "Put \\ before a bracket that is plain text."
        raise ValueError(f"it is not a regular expression: {error}. {cure}") from None
    if matches_nothing:
        raise ValueError("it matches empty text. Make it need at least one character.")
    return text


def _signature_id(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{10}", text):
        raise ValueError(f"{text!r} is not a signature id. Give all ten of its hexadecimal digits.")
    return text


_Text = Annotated[str, Field(min_length=1)]
_Pattern = Annotated[str, AfterValidator(_pattern)]
_Id = Annotated[str, AfterValidator(_signature_id)]


class RuleEntry(BaseModel):
    """What to do with the crashes that meet every condition given."""

    model_config = ConfigDict(extra="forbid")

    ids: Annotated[list[_Id], BeforeValidator(_listed, list[_Id] | _Id)] = Field(
        [], description="Any of these signature ids."
    )
    kind: Kind | None = None
    type: _Text | None = Field(None, description="The exception's class, or the signal's name.")
    message: _Text | None = Field(None, description="A part of the message.")
    frame: _Text | None = Field(None, description="A glob for any function on either stack.")
    merge: bool = Field(False, description="Give these crashes one signature, called `name`.")
    split: _Pattern | None = Field(
        None, description="A regular expression: what it finds in the message tells bugs apart."
    )
    name: _Text | None = Field(None, description="The signature's title.")
    link: _Text | None = Field(None, description="Where the bug is tracked.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.ids or self.kind or self.type or self.message or self.frame):
            raise ValueError("a rule names no crash. Give it ids, kind, type, message or frame.")
        if not (self.merge or self.split or self.name or self.link):
            raise ValueError("a rule does nothing. Give it merge, split, name or link.")
        if self.merge and not self.name:
            raise ValueError(
                "a merged signature gets its id from its name. Give the rule a `name`."
            )
        if self.merge and self.split:
            raise ValueError("a rule has both `merge` and `split`. Keep one of them.")
        return self

    def to_record(self) -> UserRule:
        return UserRule(
            ids=tuple(self.ids),
            kind=self.kind.value if self.kind else None,
            type=self.type,
            message=self.message,
            frame=self.frame,
            merge=self.merge,
            split=self.split,
            name=self.name,
            link=self.link,
        )


class RulesSection(BaseModel):
    """Your own additions to the rules that turn a crash into a signature."""

    model_config = ConfigDict(extra="forbid")

    skip_frames: Annotated[list[_Text], BeforeValidator(_listed, list[_Text] | _Text)] = Field(
        [], description="Globs for functions that are never to blame."
    )
    blank: Annotated[list[_Pattern], BeforeValidator(_listed, list[str] | str)] = Field(
        [], description="Regular expressions for the parts of a message that vary."
    )
    rules: list[RuleEntry] = Field([], description="Merge, split, name or link signatures.")

    def to_record(self) -> UserRules:
        return UserRules(
            skip_frames=tuple(self.skip_frames),
            blank=tuple(self.blank),
            rules=tuple(rule.to_record() for rule in self.rules),
        )
