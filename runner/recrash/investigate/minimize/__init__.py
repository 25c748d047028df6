"""How small: the least of a script, and of its settings, that still shows the same bug."""

from recrash.investigate.minimize.draft import Draft
from recrash.investigate.minimize.reducer import Reducer
from recrash.investigate.minimize.subject import Subject
from recrash.investigate.minimize.tester import DraftTester

__all__ = ["Draft", "DraftTester", "Reducer", "Subject"]
