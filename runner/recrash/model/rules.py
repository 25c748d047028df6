"""A user's own signature rules, from the `signatures` key of a config."""

from dataclasses import dataclass


@dataclass(frozen=True)
class UserRule:
    """What to do with the crashes that meet every condition given."""

    ids: tuple[str, ...] = ()  # any of these, as the built-in rules would give it
    kind: str | None = None
    type: str | None = None
    message: str | None = None  # a part of the message
    frame: str | None = None  # a glob for any function on either stack

    merge: bool = False  # one signature, which `name` identifies
    split: str | None = None  # a regular expression: what it finds in the message tells bugs apart
    name: str | None = None  # the title
    link: str | None = None


@dataclass(frozen=True)
class UserRules:
    skip_frames: tuple[str, ...] = ()  # globs for functions that are never to blame
    blank: tuple[str, ...] = ()  # regular expressions for the parts of a message that vary
    rules: tuple[UserRule, ...] = ()
