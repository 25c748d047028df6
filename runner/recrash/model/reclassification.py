"""The result of `classify --stored`. The records' fields are those of its JSON document."""

from dataclasses import dataclass

from recrash.model.crash import Signature


@dataclass(frozen=True)
class Move:
    """Stored attempts whose id or title changes."""

    old: Signature
    new: Signature
    attempts: int


@dataclass(frozen=True)
class Reclassification:
    applied: bool
    moves: tuple[Move, ...]
    unchanged: int  # failed attempts
    rules_version: int
