"""What a failure depends on.

    search      screens mixes of settings, and decides which lead to follow next
    leads       which mix or setting looks as if it matters, and the part of a mix that does
    confirm     the one test that can name a cause
    conclusion  what was found, in plain words

They see attempts only through a `notebook`, whose bench is the `lab` or a simulation.
"""

from recrash.investigate.explain.conclusion import conclude
from recrash.investigate.explain.lab import Lab
from recrash.investigate.explain.mixer import Mixer
from recrash.investigate.explain.notebook import Notebook
from recrash.investigate.explain.search import Search

__all__ = ["Lab", "Mixer", "Notebook", "Search", "conclude"]
