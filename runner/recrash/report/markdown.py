"""A run as Markdown, for an issue or a job summary. What changed comes first."""

import html
from collections.abc import Iterator

from recrash.model.commands import store_command
from recrash.model.results import ReproResult, RunResult, SignatureResult
from recrash.model.text import counted, one_line
from recrash.report.crash import crash_text
from recrash.report.markup import code_block, escape, table
from recrash.report.table import grid_rows, table_rows, test_rows
from recrash.report.words import headline, news, news_text, other_remarks, size_of_run, zoned_time

_ROOM = 60_000  # GitHub takes 65,536 characters in an issue
_LONGEST_CRASH = 8_000
_LONGEST_REMARK = 1_000
_MOST_DIFFERENCES = 10


def render_markdown(run: RunResult) -> str:
    parts = [
        f"## recrash run {run.id}: {headline(run)}",
        f"{size_of_run(run)}, {zoned_time(run.started)}.",
        *_section("What changed", _within(_ROOM // 4, "\n".join(map(_news_item, news(run))), run)),
        *_section("Repros", _within(_ROOM // 3, table(*table_rows(run)), run)),
    ]
    tests = "\n\n".join(table(*test_rows(repro)) for repro in run.repros if repro.tests)
    parts += _section("Tests", _within(_ROOM // 4, tests, run))
    grids = (f"{table(*grid_rows(g, run))}\n\n{escape(g.summary or '')}".strip() for g in run.grids)
    parts.append(_within(_ROOM // 6, "\n\n".join(grids), run))
    parts += _section("Notes", _within(_ROOM // 6, "\n".join(_notes(run)), run))
    parts += _section("Signatures", "\n\n".join(_signatures(run, _ROOM - sum(map(len, parts)))))
    parts.append(code_block(run.next_step) if run.next_step else "")
    return "\n\n".join(filter(None, parts))


def _within(room: int, text: str, run: RunResult) -> str:
    if len(text) <= room:
        return text
    kept = text[:room].rpartition("\n")[0]
    left_out = counted(text.count("\n", len(kept)), "more line")
    report = store_command("report", run.id)
    return f"{kept}\n\nThere is no room for {left_out}. `{report}` prints them."


def _section(title: str, body: str) -> list[str]:
    return [f"### {title}", body] if body else []


def _news_item(repro: ReproResult) -> str:
    text = escape(one_line(news_text(repro), _LONGEST_REMARK))
    item = f"- **{repro.change or repro.verdict}** {escape(repro.label)}: {text}"
    others = list(repro.differences[:_MOST_DIFFERENCES])
    if left_out := len(repro.differences) - len(others):
        others.append(f"and {left_out} more")
    return "\n".join([item, *(f"  - {escape(other)}" for other in others)])


def _notes(run: RunResult) -> Iterator[str]:
    for repro in run.repros:
        for remark in other_remarks(repro):
            yield f"- {escape(repro.label)}: {escape(one_line(remark, _LONGEST_REMARK))}"


def _signatures(run: RunResult, room: int) -> Iterator[str]:
    """Yield each signature once, those of changed repros first, for as long as there is room."""
    found: dict[str, SignatureResult] = {}
    for repro in (*news(run), *run.repros):
        for signature in repro.signatures:
            found.setdefault(signature.id, signature)
    for index, signature in enumerate(found.values()):
        text = _folded(signature)
        room -= len(text.encode(errors="replace"))
        if room < 0:
            left_out = counted(len(found) - index, "more signature")
            show = store_command("show", "ID")
            yield f"There is no room for {left_out}. `{show}` prints any of them."
            return
        yield text


def _folded(signature: SignatureResult) -> str:
    text = crash_text(signature.crash)
    if len(text) > _LONGEST_CRASH:
        show = store_command("show", signature.id)
        text = f"{text[:_LONGEST_CRASH]}\n[cut short: `{show}` has it all]"
    name = html.escape(one_line(f"{signature.id} {signature.title}", 200))
    return f"<details><summary><code>{name}</code></summary>\n\n{code_block(text)}\n\n</details>"
