"""From a factor to the line at which it matters.

search    what is tried when, and what it adds to an explanation
race      finds a race by pausing at lines
witness   what else happened during a pause
splits    the draw, set, listing, clock reading or `open` that decides
calendar  the edges of the calendar, and the condition under which a date fails
"""

from recrash.investigate.places.search import PlaceSearch

__all__ = ["PlaceSearch"]
