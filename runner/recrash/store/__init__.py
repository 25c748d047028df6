"""Keeps runs, attempts and their evidence in SQLite."""

from recrash.store.database import Database
from recrash.store.reader import Reader
from recrash.store.recorder import Recorder

__all__ = ["Database", "Reader", "Recorder"]
