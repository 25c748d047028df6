"""The record by which a bug is recognised when it is seen again."""

from dataclasses import dataclass

from recrash.model.crash import Crash


@dataclass(frozen=True)
class InScript:
    """Where a bug strikes in a script that is being cut. A field is None if its crashes differ."""

    file_name: str
    line: int | None = None  # the innermost of the script's own
    callers: frozenset[int | None] | None = None  # all of its lines that are on the stack
    message: str | None = None  # without what a cut may change


@dataclass(frozen=True)
class Bug:
    """What tells one bug's crashes from others.

    With no `symptoms`, `examples` or `report`, it is any crash that fits the rest.
    """

    symptoms: frozenset[str] = frozenset()  # the ids of its signatures
    examples: tuple[Crash, ...] = ()  # as other builds of the program showed it
    report: Crash | None = None  # as it was pasted, perhaps without its stacks
    # Whether a crash counts if it only resembles an example or the report.
    takes_lookalikes: bool = False
    in_script: InScript | None = None
    needs_a_start: bool = False  # a program that could not be loaded does not show it
    # What each of its crashes has:
    types: tuple[str, ...] = ()  # any of these
    kind: str | None = None
    message: str | None = None  # a part of the message
