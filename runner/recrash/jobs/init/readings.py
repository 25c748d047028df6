"""The ways in which a report can be read: which of its code, with which of its versions."""

from dataclasses import dataclass
from itertools import product

from recrash.jobs.init.era import Era, eras_of
from recrash.parse.issue.contents import Issue
from recrash.parse.issue.scripts import Script

MOST_READINGS = 12  # each may need an environment of its own


@dataclass(frozen=True)
class Reading:
    script: Script | None
    era: Era


def readings_of(issue: Issue) -> list[Reading]:
    """Return the readings of a report, the likeliest first. There is always at least one."""
    eras, scripts = eras_of(issue.python, issue.packages), issue.scripts or (None,)
    ranks = sorted(product(range(len(eras)), range(len(scripts))), key=sum)
    return [Reading(scripts[script], eras[era]) for era, script in ranks[:MOST_READINGS]]
