"""A bisection as text or Markdown."""

import math

from recrash.model.bisection import Bisection, Conclusion, CutShort, Direction, Suspect, Tried
from recrash.model.commands import store_command
from recrash.model.patterns import regex
from recrash.model.text import counted, one_line, printable
from recrash.report import markup
from recrash.report.asked import Asked, doubled_budget
from recrash.report.document import render_json
from recrash.report.table import plain_table

CUT_SHORT = {
    CutShort.BUDGET: "The budget ended first",
    CutShort.ATTEMPTS: "The limit on attempts was reached first",
    CutShort.INTERRUPTED: "It was interrupted",
}
_MOST_NAMED = 4
_COMMIT = regex(r"[0-9a-f]{40,}")


def render_bisection(found: Bisection, format: str, asked: Asked | None = None) -> str:
    if format == "json":
        return render_json(found)
    headers = ("release" if found.package else "commit", "failed", "", "")
    rows = [_row(found, tried) for tried in found.candidates]
    next_step = _next_step(
        found, asked or Asked(own_flags=(("good", found.good), ("bad", found.bad)))
    )
    lines = [*conclusion_lines(found), *_remarks(found), f"Next: {next_step}"]
    if format == "markdown":
        table = markup.table((*headers[:2], "", "date" if found.package else "subject"), rows)
        return "\n\n".join([*map(markup.escape, lines), table])
    table = "\n".join(line.rstrip() for line in plain_table(headers, rows).splitlines())
    return printable("\n".join([table, "", *lines]))


def conclusion_lines(found: Bisection) -> list[str]:
    """Return the answer in a sentence or two that can stand alone."""
    made = counted(found.attempts, "warm attempt" if found.warm else "attempt")
    if not found.signature:
        sought = "as the repro expects " if any(t.other_failures for t in found.candidates) else ""
        so = "" if found.cut_short else ", so there is nothing to search for"
        return [f"Nothing failed {sought}in {made}{so}."]
    failure = f"{found.signature.id} {found.signature.title}"
    if found.probability is None:
        return [f"Too little was run to say anything about {failure}."]
    odds = f"probability {_percent(found.probability)}, after {made}"
    if found.conclusion is Conclusion.NO_DIFFERENCE:
        skipped = any(t.skipped for t in found.candidates if t.id in (found.good, found.bad))
        ends = "The candidates that could be run" if skipped else "The two ends"
        return [f"{ends} do not differ in how often they fail with {failure} ({odds})."]
    verb = "was fixed by" if found.direction is Direction.FIX else "came with"
    if found.culprit:
        return [f"{failure} {verb} {_named(found, found.range[0])} ({odds})."]
    names = [_name(suspect.id) for suspect in found.range]
    where = " or ".join(names)
    if len(names) > _MOST_NAMED:
        where = f"one of {len(names):,}, from {names[0]} to {names[-1]}"
    prefix = f"{found.package} " if found.package else ""
    lines = [f"{failure} {verb} {prefix}{where} ({odds})."]
    likeliest = max(found.range, key=lambda suspect: suspect.probability)
    if sum(suspect.probability == likeliest.probability for suspect in found.range) == 1:
        lines.append(
            f"The likeliest is {_named(found, likeliest)}: {_percent(likeliest.probability)}."
        )
    suspects = {suspect.id for suspect in found.range}
    in_the_way = [tried for tried in found.candidates if tried.skipped and tried.id in suspects]
    return lines + [_why_skipped(tried) for tried in in_the_way[:_MOST_NAMED]]


def _remarks(found: Bisection) -> list[str]:
    lines = list(found.notes)
    if found.cut_short:
        lines.insert(0, f"{CUT_SHORT[found.cut_short]}, so this is the best answer so far.")
    suspects = {suspect.id for suspect in found.range}
    unbuilt = (t for t in found.candidates if t.skipped and not t.attempts and t.id not in suspects)
    if first := next(unbuilt, None):
        lines.append(_why_skipped(first))
    return lines


def _next_step(found: Bisection, asked: Asked) -> str:
    if found.cut_short is CutShort.ATTEMPTS:
        more = ("max-attempts", str(max(100, 2 * found.attempts)))
        return f"search again, with more attempts: {asked.again('bisect', more)}"
    if found.cut_short is CutShort.BUDGET:
        longer = doubled_budget(asked.budget or 0)
        return f"search again, for longer: {asked.again('bisect', longer)}"
    if found.cut_short:
        return f"search again: {asked.again('bisect')}"
    if not (found.signature and found.probability):
        return (
            f"check that it fails at all: {asked.command('run', '--until-fail', '--budget', '10m')}"
        )
    if found.conclusion is Conclusion.NO_DIFFERENCE:
        return f"try a --good that is further away, or find the cause: {asked.command('explain')}"
    ids = [suspect.id for suspect in found.range]
    if all(map(_COMMIT.fullmatch, ids)):
        first, last = (_name(id) for id in (ids[0], ids[-1]))
        return f"git show {first}" if found.culprit else f"git log --stat {first}^..{last}"
    if found.direction is Direction.FIX:
        return f"use {' '.join(filter(None, (found.package, ids[-1])))} or later."
    return f"report it: {store_command('export', found.signature.id)}"


def _why_skipped(tried: Tried) -> str:
    return f"{_name(tried.id)} is no evidence, because it {tried.skipped}"


def _row(found: Bisection, tried: Tried) -> list[str]:
    evidence = tried.attempts - tried.other_failures
    marks = [
        "good" if tried.id == found.good else "bad" if tried.id == found.bad else "",
        "culprit" if tried.id == found.culprit else "",
        f"skipped: {one_line(tried.skipped, 70)}" if tried.skipped else "",
        f"{tried.other_failures} failed otherwise" if tried.other_failures and evidence else "",
    ]
    failed = f"{tried.failures}/{evidence}" if evidence else "-"
    title = one_line(tried.title or "", 60)
    return [_name(tried.id), failed, ", ".join(filter(None, marks)), title]


def _name(candidate: str) -> str:
    return candidate[:10] if _COMMIT.fullmatch(candidate) else candidate


def _named(found: Bisection, suspect: Suspect) -> str:
    if found.package:
        return f"{found.package} {suspect.id}"
    return f'{_name(suspect.id)} "{one_line(suspect.title or "", 72)}"'


def _percent(probability: float) -> str:
    return f"{math.floor(round(probability * 1000, 6)) / 10:g}%"
