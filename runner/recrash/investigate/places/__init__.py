"""From a factor to the line at which it matters.

search    what is tried when, and what it adds to an explanation
race      finds a race by pausing at lines
witness   what else happened during a pause
deadline  whether it fails when the clock shows more time to have passed
seeds     looks for a rare seed that fails
splits    the draw, set, listing, clock reading or `open` that decides
calendar  the edges of the calendar, and the condition under which a date fails
"""

from recrash.investigate.places.search import PlaceSearch

__all__ = ["PlaceSearch"]
