"""The ranks of a distributed job as a short table, with like ranks in one row."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recrash.model.crash import Crash, Kind, Rank
from recrash.model.text import number_ranges, one_line, ranks_text

_MOST_ROWS = 8


def like_ranks(ranks: Sequence[Rank]) -> list[list[Rank]]:
    """Group the ranks that differ only in their numbers, the smallest group first."""
    groups: dict[Rank, list[Rank]] = {}
    for each in ranks:
        groups.setdefault(replace(each, rank=0, pid=0), []).append(each)
    return sorted(groups.values(), key=len)


def ranks_table(ranks: Sequence[Rank]) -> str:
    if not ranks:
        return ""
    from tabulate import tabulate

    groups = like_ranks(ranks)
    shown = [*groups[: _MOST_ROWS - 1], groups[-1]] if groups[_MOST_ROWS:] else groups
    rows = [_row(group) for group in sorted(shown, key=lambda group: group[0].rank)]
    columns = 4 if any(each.collectives is not None for each in ranks) else 3
    headers = ("rank", "state", "line", "collectives")[:columns]
    table = tabulate([row[:columns] for row in rows], headers, "plain", disable_numparse=True)
    hidden = len(ranks) - sum(map(len, shown))
    more = f"\nand {hidden} more, which `--format json` lists" if hidden else ""
    return "\n".join(map(str.rstrip, table.splitlines())) + more


def waits_summary(ranks: Sequence[Rank]) -> str:
    """Return a table of where a stuck job's ranks are, and say which is the odd one."""
    return "\n".join([ranks_table(ranks), *_odd_one(ranks)])


def hang_summary(crash: Crash | None) -> str:
    """Return the summary of the ranks for a hang, and nothing for any other failure."""
    return waits_summary(crash.ranks) if crash and crash.kind is Kind.TIMEOUT else ""


def _odd_one(ranks: Sequence[Rank]) -> Iterator[str]:
    """Name the ranks that hold the others up, where the evidence singles some out."""
    waiting = [each for each in ranks if each.collective]
    counts = [each.collectives for each in ranks if each.collectives is not None]
    places = Counter((each.state, each.place) for each in ranks).most_common()
    if waiting and len(waiting) < len(ranks):
        odd, why = [each for each in ranks if not each.collective], "not in a collective"
    elif len(counts) == len(ranks) and len(set(counts)) > 1:
        odd = [each for each in ranks if each.collectives == min(counts)]
        why = f"behind, with {min(counts):,} collectives against {max(counts):,}"
    elif places[1:] and places[0][1] > places[1][1]:
        odd = [each for each in ranks if (each.state, each.place) != places[0][0]]
        why = "elsewhere than most"
    else:
        if len(ranks) > 1:
            where = "at different lines" if places[1:] else "all at the same line"
            yield f"No rank stands out: they are {where}."
        return
    verb = "are the odd ones" if odd[1:] else "is the odd one"
    yield f"{ranks_text([each.rank for each in odd]).capitalize()} {verb}: {why}."


def _row(group: Sequence[Rank]) -> list[str]:
    first, line = group[0], ""
    if place := first.place:
        function = f" in {place.function}" if place.function not in (None, "<module>") else ""
        line = one_line(f"{os.path.basename(place.file or '')}:{place.line}{function}", 100)
    count = "" if first.collectives is None else f"{first.collectives:,}"
    return [number_ranges([each.rank for each in group]), one_line(first.state), line, count]
