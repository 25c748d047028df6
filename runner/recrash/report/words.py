"""Phrases that several renderings of a run share."""

import time
from collections import Counter
from dataclasses import replace

from recrash.model.repro import Verdict
from recrash.model.results import ReproResult, RunResult
from recrash.model.stored import Change, RunStatus
from recrash.model.text import counted
from recrash.report.table import expected_text as expected_text
from recrash.report.table import remarks


def headline(run: RunResult) -> str:
    """Return a run's summary, such as `1 new, 2 fixed, 1 could not be run`."""
    changes = Counter(repro.change for repro in run.repros)
    parts = [f"{changes[change]} {change}" for change in Change if changes[change]]
    if errors := sum(repro.verdict == Verdict.ERROR for repro in run.repros):
        parts.append(f"{errors} could not be run")
    if run.status != RunStatus.FINISHED:
        parts.append("still running" if run.status == RunStatus.RUNNING else "interrupted")
    if parts:
        return ", ".join(parts)
    unexpected = sum(not repro.as_expected for repro in run.repros)
    return "no change seen, " + (f"{unexpected} not" if unexpected else "all") + " as expected"


def size_of_run(run: RunResult) -> str:
    attempts = sum(repro.attempts for repro in run.repros)
    return f"{counted(len(run.repros), 'repro')}, {counted(attempts, 'attempt')}"


def news(run: RunResult) -> list[ReproResult]:
    """Return the repros that changed, bad news first, and then those that could not be run."""
    order: list[Change | None] = [
        Change.NEW,
        Change.REGRESSED,
        Change.WORSE,
        Change.LARGER,
        Change.SLOWER,
        Change.SKIPPED,
        Change.VANISHED,
    ]
    order += [Change.FIXED, Change.BETTER, None]
    found = [repro for repro in run.repros if repro.change or repro.verdict == Verdict.ERROR]
    return sorted(found, key=lambda repro: order.index(repro.change))


def news_text(repro: ReproResult) -> str:
    titles = " and ".join(signature.title for signature in repro.signatures)
    return repro.reason or repro.change_summary or titles


def other_remarks(repro: ReproResult) -> list[str]:
    """Return a repro's remarks, without those that its news has already shown."""
    if repro.change or repro.verdict == Verdict.ERROR:
        repro = replace(repro, reason=None, change_summary=None, differences=())
    return list(remarks(repro))


def outcome_text(repro: ReproResult) -> str:
    if not repro.attempts:
        return repro.verdict
    verdict = repro.verdict + (" (warm)" if repro.warm else "")
    return f"{verdict}: failed {repro.failures}/{repro.attempts}, rate {repro.rate}"


def local_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def zoned_time(seconds: float) -> str:
    """Return a time with its zone, for text that will be read on another machine."""
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds))


def is_web_link(text: str | None) -> bool:
    """Return whether this is an http or https link. Another scheme could run code on a click."""
    scheme, _, rest = (text or "").partition("://")
    return scheme.lower() in ("http", "https") and rest.isprintable() and rest.split() == [rest]
