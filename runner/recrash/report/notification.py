"""A run's news as a short plain message."""

from typing import NamedTuple

from recrash.model.commands import store_command
from recrash.model.patterns import regex
from recrash.model.results import ReproResult, RunResult
from recrash.model.stored import Change, RunStatus
from recrash.model.text import one_line
from recrash.report.words import headline, news, news_text, outcome_text

_ROOM = 1700  # the body and the title fit Discord's 2,000 characters
_MENTION = regex(r"(?<=@)(?=\w)|(?<=<)(?=[!@])")  # a log must not page a whole channel


class Notification(NamedTuple):
    title: str
    body: str
    kind: str  # as apprise names them


def render_notification(run: RunResult) -> Notification:
    items, lines = news(run), list[str]()
    for item in map(_item, items):
        if sum(map(len, lines)) + len(item) > _ROOM:
            lines.append(f"and {len(items) - len(lines)} more")
            break
        lines.append(item)
    lines.append(f"On {one_line(run.host)}: {store_command('report', run.id)}")
    good = all(repro.change in (Change.FIXED, Change.BETTER) for repro in items)
    return Notification(
        title=f"recrash run {run.id}: {headline(run)}",
        body=_MENTION.sub("\u2060", "\n".join(lines)),
        kind="success" if good and run.status == RunStatus.FINISHED else "failure",
    )


def render_failed_start(error: str, host: str) -> Notification:
    body = f"{one_line(error, _ROOM)}\nOn {one_line(host)}"
    return Notification("recrash could not run", _MENTION.sub("\u2060", body), "failure")


def _item(repro: ReproResult) -> str:
    lines = [f"{repro.change or repro.verdict}: {one_line(repro.label)}"]
    lines.append(one_line(news_text(repro), 300))
    if repro.attempts:
        lines.append(outcome_text(repro))
    if repro.differences:
        lines.append(one_line(f"what else changed: {'; '.join(repro.differences)}", 300))
    return "\n  ".join(lines)
