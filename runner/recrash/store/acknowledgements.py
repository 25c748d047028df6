"""Stores the notes and links with which users acknowledge a signature."""

from recrash.model.stored import Acknowledgement
from recrash.store.database import Database


def acknowledge(database: Database, signature: str, known: Acknowledgement) -> None:
    """Store a signature's acknowledgement.

    A note or link that is None leaves the earlier one in place, and an empty one clears it.
    """
    with database.transaction():
        database.rows(
            "INSERT INTO acknowledgements VALUES (?1, nullif(?2, ''), nullif(?3, ''), ?4)"
            " ON CONFLICT (signature) DO UPDATE SET note = nullif(coalesce(?2, note), ''),"
            " link = nullif(coalesce(?3, link), ''), time = ?4",
            *(signature, known.note, known.link, known.time),
        )


def withdraw(database: Database, signature: str) -> None:
    with database.transaction():
        database.rows("DELETE FROM acknowledgements WHERE signature = ?", signature)
