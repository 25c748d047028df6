"""An explanation, in plain words."""

import shlex
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence

from recrash.model.commands import as_argument, store_command, to_run_file
from recrash.model.explanation import OWN_FIX, Explanation, Lead, NotTried, OtherFailure, Tried
from recrash.model.text import counted, duration_text, one_line, printable
from recrash.report.asked import Asked, doubled_budget
from recrash.report.causes import CauseText, cause_texts, settings_text
from recrash.report.document import render_json
from recrash.report.markup import code_block, escape, table
from recrash.report.patch import patch_sentences
from recrash.report.results import results_text

_WIDTH = 100
_WIDEST_SOURCE = 60  # that other rows are aligned with
_MOST_TESTS = 5


def render_explanation(found: Explanation, format: str, asked: Asked | None = None) -> str:
    if format == "json":
        return render_json(found)
    failure, rest = [*_opening(found), *_recipe(found)], list(_rest(found))
    next_step = f"Next: {_next_step(found, asked or Asked())}"
    if format == "markdown":
        parts = [f"## recrash explain: {escape(one_line(found.name))}", *causes_in_markdown(found)]
        parts += patch_in_markdown(found)
        parts += [*map(escape, failure), "\n".join(f"- {escape(line)}" for line in rest)]
        parts.append(escape(next_step))
    else:
        parts = [part for text in cause_texts(found) for part in _cause(text)]
        parts.append(found.patch.diff.replace("\r\n", "\n").rstrip("\n") if found.patch else "")
        parts.append("\n".join(map(_wrapped, patch_sentences(found))))
        parts.append("\n".join([*failure, *map(_wrapped, rest), next_step]))
    return printable("\n\n".join(filter(None, parts)))


def causes_in_markdown(found: Explanation) -> Iterator[str]:
    """Yield the Markdown paragraphs of every cause."""
    for text in cause_texts(found):
        yield f"**{escape(text.headline)}**"
        if text.rows:
            yield table(
                ("place", "source", "role"), [(r.where, r.source, r.role) for r in text.rows]
            )
        yield escape(" ".join((*text.facts, text.advice)))
        yield from ["Without recrash:", code_block(text.command, "sh")] if text.command else []


def patch_in_markdown(found: Explanation) -> Iterator[str]:
    yield from [code_block(found.patch.diff.rstrip(), "diff")] if found.patch else []
    yield escape(" ".join(patch_sentences(found)))


def _cause(text: CauseText) -> Iterator[str]:
    yield _wrapped(text.headline)
    where = max((len(row.where) for row in text.rows), default=0)
    source = max((len(r.source) for r in text.rows if len(r.source) <= _WIDEST_SOURCE), default=0)
    rows = (f"  {row.where:{where}}   {row.source:{source}}   {row.role}" for row in text.rows)
    yield "\n".join(map(str.rstrip, rows))
    command = [f"Without recrash: {text.command}"] if text.command else []
    yield "\n".join([*map(_wrapped, text.facts), *command, _wrapped(text.advice)])


def _wrapped(line: str) -> str:
    return textwrap.fill(
        line, _WIDTH, subsequent_indent="  ", break_on_hyphens=False, break_long_words=False
    )


def _opening(found: Explanation) -> Iterator[str]:
    name, tally = (
        one_line(found.test or found.name, 300),
        f"{found.baseline_failures}/{found.baseline_attempts}",
    )
    if found.results:
        yield f"{name}: {results_text(found.results)}"
        yield f"With nothing changed, a result differs from the one before it {tally}."
        if found.parting:
            yield "The output of two attempts first parts here:"
            yield from (f"    {one_line(line, 200) or '(it has ended)'}" for line in found.parting)
        yield from [] if found.causes else [_no_cause(found)]
        return
    if found.signature:
        yield f"{name}: {found.signature.id} {one_line(found.signature.title)}"
        for other in found.other_symptoms:
            yield f"The same bug, by another symptom: {other.id} {one_line(other.title)}"
        if found.like and found.like != found.signature:
            yield f"It resembles the log's {found.like.id} {one_line(found.like.title)}."
    elif found.like:
        yield f"{name}: nothing brought on a failure like the log's ({one_line(found.like.title)})."
    elif found.causes:
        yield f"{name}: no failure was seen, but it grows."
    else:
        yield f"{name}: no failure could be brought on{' reliably' * bool(found.other_failures)}."
    that_way = " that way" if any(other.at_baseline for other in found.other_failures) else ""
    stored = f" ({found.stored_attempts} of these are from earlier runs)" * bool(
        found.stored_attempts
    )
    yield f"With nothing changed it fails{that_way} {tally}: {found.baseline}{stored}."
    if found.signature and not found.causes:
        yield _no_cause(found)
    if suspect := found.suspect:
        place = suspect.place
        yield f"A suspect, not a cause: attempts first part at {place.file}:{place.line}."
        yield f"    {one_line(place.source or '', 200)}"
        yield f"    in a failure: {one_line(suspect.failing, 200)}"
        yield f"    in every pass: {one_line(suspect.passing, 200)}"
    if lead := found.lead:
        high, low = (f"{s.failures}/{s.attempts}" for s in (lead.with_setting, lead.without))
        yield f"Best lead, perhaps chance: {high} with {_lead_setting(lead)}, {low} without."


def _no_cause(found: Explanation) -> str:
    return "No cause was confirmed" + (" before the time ran out." if found.out_of_time else ".")


def _lead_setting(lead: Lead) -> str:
    return settings_text({lead.factor: lead.with_setting.setting or 0})


def _next_step(found: Explanation, asked: Asked) -> str:
    recipe = found.recipe
    if found.patch and found.patch.path:
        return shlex.join(["git", "apply", as_argument(found.patch.path)])
    if found.patch and found.patch.kind == OWN_FIX:
        return "commit it."
    if any(each.kind == OWN_FIX for each in found.refused_patches):
        return f"change the fix, and check it again: {asked.again('explain')}"
    if found.causes and recipe and recipe.path:
        return to_run_file(recipe.path)
    if found.check_command:
        return f"make the change, and check it with: {found.check_command}"
    if found.causes and recipe and recipe.factors and not found.results:
        keep = asked.again("explain", ("output", "recipe.yaml"))
        return f"make the change, or keep a repro that fails on demand: {keep}"
    if found.causes:
        return f"make the change, and measure again: {asked.command('run')}"
    if found.interrupted or found.out_of_time:
        longer = [] if found.interrupted else [doubled_budget(found.seconds)]
        return f"run it again, and it goes on from here: {asked.again('explain', *longer)}"
    if found.lead:
        return f"try the lead alone: {asked.again('explain', ('factor', found.lead.factor))}"
    if found.results:
        entropy = "".join(f"{use}, so " for use in found.uses if "from the system" in use)
        return f"{entropy}look for what no pin holds: os.urandom, uuid4, a pid or the network."
    if not (found.signature or (found.other_failures and not found.like)):
        catch = asked.command("run", "--until-fail", "--budget", "10m")
        return f"give --like a log of the failure, or catch one: {catch}"
    if not found.signature:
        return f"read the stacks: {store_command('show', found.other_failures[0].signature.id)}"
    if found.baseline_failures == found.baseline_attempts:
        return f"it fails every time, so shrink it: {asked.command('minimize', '-o', 'small')}"
    return f"read the stacks: {store_command('show', found.signature.id)}"


def _recipe(found: Explanation) -> Iterator[str]:
    recipe = found.recipe
    if found.pinned:
        yield f"Attempts agreed with factors: {settings_text(found.pinned)}"
    if recipe is None or (found.results and not recipe.path):
        return
    what = f"factors: {settings_text(recipe.factors)}" if recipe.factors else "the repro as it is"
    what = f"test: {recipe.test}, {what}" if recipe.test and recipe.factors else what
    yield f"Recipe: {what} fails {recipe.failures}/{recipe.attempts}: {recipe.rate}."
    if recipe.path and not found.causes:
        yield f"It is in {recipe.path}."


def _rest(found: Explanation) -> Iterator[str]:
    article = "Another" if found.signature or found.like else "A"
    yield from (f"{article} {_other(other)}" for other in found.other_failures)
    if not found.causes:
        yield from _factors(f"Ruled out, in that {found.excluded}", found.ruled_out)
        tried = [factor for factor in found.not_reached if factor.attempts]
        yield from _factors("Tried, and still open (attempts with each)", tried)
        untried = [factor.factor for factor in found.not_reached if not factor.attempts]
        if untried and (found.out_of_time or found.interrupted):
            yield f"There was no time for: {', '.join(untried)}."
        yield from _not_tried(found.not_tried)
        if found.blind_spots and found.not_tried:
            yield f"The survey could not see into {' or '.join(found.blind_spots)}."
    yield from _tests("Failed every time, in every order tried", found.always_failing)
    yield from _tests("Also passed and failed, and not explained (give --test)", found.unexplained)
    yield from found.notes
    ending = ", until the budget ran out" if found.out_of_time else ""
    ending = ", until it was interrupted" if found.interrupted else ending
    earlier = f" It went on from {found.resumed_attempts:,} earlier ones." * bool(
        found.resumed_attempts
    )
    made = f"{counted(found.attempts, 'attempt')} in {duration_text(found.seconds)}"
    yield f"{made}{ending}.{earlier}"


def _tests(title: str, tests: Sequence[str]) -> Iterator[str]:
    more = f" and {len(tests) - _MOST_TESTS} more" * (len(tests) > _MOST_TESTS)
    if tests:
        yield f"{title}: {', '.join(tests[:_MOST_TESTS])}{more}."


def _not_tried(items: Sequence[NotTried]) -> Iterator[str]:
    names = defaultdict(list)
    for item in items:
        whole = item.setting is None or str(item.setting) in item.reason
        names[item.reason].append(item.factor if whole else f"{item.factor} {item.setting}")
    for reason, named in names.items():
        yield f"Not tried ({', '.join(named)}): {one_line(reason, 200)}."


def _factors(title: str, factors: Sequence[Tried]) -> Iterator[str]:
    if factors:
        counts = (f"{f.factor} ({f.attempts})" for f in factors)
        yield f"{title}: {', '.join(counts)}."


def _other(other: OtherFailure) -> str:
    when = " also with nothing changed," if other.at_baseline else ""
    when = f" with {settings_text(other.factors)}," if other.factors else when
    title = f"{other.signature.id} {one_line(other.signature.title)}"
    return f"failure,{when} seen {counted(other.count, 'time')}: {title}"
