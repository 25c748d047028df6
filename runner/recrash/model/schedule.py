"""A command to run every night."""

from collections.abc import Mapping
from dataclasses import dataclass

UNKNOWN_SOURCE = "git+https://example.invalid/recrash"


@dataclass(frozen=True)
class Schedule:
    name: str  # safe in a file name
    hour: int
    minute: int
    folder: str  # for a hosted runner, this and all other paths are relative
    command: tuple[str, ...]
    results: str
    variables: Mapping[str, str]
    secrets: tuple[str, ...]  # the names of variables that the user must supply
    requirements: tuple[str, ...] = ()  # what a hosted runner gives to `pip install`
