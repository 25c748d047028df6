"""A bug report in Markdown, for an issue, and what `export` says when it has written one."""

import shlex
import time
from collections.abc import Iterator, Mapping

from recrash.model.export import BugReport, Exported
from recrash.model.repro import FactorSetting, Step
from recrash.model.text import counted, one_line, printable, setting_text
from recrash.model.version import RULES_VERSION, __version__
from recrash.report.bisect import conclusion_lines
from recrash.report.crash import crash_text, variables_text
from recrash.report.explain import causes_in_markdown
from recrash.report.markup import code_block, escape, table

# GitHub takes 65,536 characters in an issue.
_LONGEST_CRASH, _LONGEST_OUTPUT, _LONGEST_CODE, _LONGEST_LIST = 16_000, 6_000, 20_000, 6_000
_LONGEST_SMALL_CASE = 4_000
_OUTPUT_LINES = 40
_MOST_FILES_SHOWN = 30


def render_bug_report(report: BugReport) -> str:
    sections = {
        "Failure": _failure(report),
        "A small case": _small_case(report),
        "Code": _code(report),
        "To reproduce": _instructions(report),
        "What provokes it": _causes(report),
        "Since when": _culprit(report),
        "Environment": _environment(report),
    }
    mark = f"<!-- Written by recrash export {__version__}, signature rules {RULES_VERSION} -->"
    parts = [mark, f"# {escape(report.signature.title)}", *_summary(report)]
    for title, section in sections.items():
        if paragraphs := list(section):
            parts += [f"## {title}", *paragraphs]
    return "\n\n".join(parts) + "\n"


def render_exported(exported: Exported) -> str:
    shown, more = exported.files[:_MOST_FILES_SHOWN], len(exported.files) - _MOST_FILES_SHOWN
    lines = [
        f"{exported.signature.id} {exported.signature.title}",
        f"report  {exported.report}",
        f"bundle  {exported.bundle}",
        *(f"          {one_line(name)}" for name in shown),
        *([f"          and {more:,} more"] if more > 0 else []),
        "",
        *["The bundle reproduced the failure from an empty folder."] * bool(exported.reproduces),
        *exported.notes,
        "Read both before you share them: only secrets that look like secrets are removed.",
    ]
    return printable("\n".join(lines))


def _summary(report: BugReport) -> Iterator[str]:
    if report.repro.description:
        yield escape(report.repro.description)
    kind = "attempts forked from a warm interpreter" if report.warm else "attempts"
    yield (
        f"It failed this way in **{report.failures:,} of {report.attempts:,}** {kind}: a rate of"
        f" {report.rate}, with 95% confidence. Its signature is `{report.signature.id}`."
    )


def _failure(report: BugReport) -> Iterator[str]:
    yield code_block(_cut(crash_text(report.crash), _LONGEST_CRASH))
    if tail := "\n".join(report.output.splitlines()[-_OUTPUT_LINES:])[-_LONGEST_OUTPUT:].strip():
        yield _folded("The end of its output", tail)
    if variables := "\n".join(filter(None, map(variables_text, report.variables))):
        yield _folded("Its variables", _cut(variables, _LONGEST_LIST))


def _small_case(report: BugReport) -> Iterator[str]:
    small = report.small_case
    if not (small and small.result.after):
        return
    result, after = small.result, small.result.after
    setting = " and with the factors below" if small.factors else ""
    yield (
        f"In place of the {counted(result.lines_before, 'line')} of {escape(small.name)}{setting},"
        f" this failed in {after.failures:,} of {after.attempts:,} attempts: a rate of"
        f" {after.rate}."
    )
    yield code_block(_cut(small.source, _LONGEST_SMALL_CASE), "python")
    if small.factors:
        yield _factors(small.factors)
    if result.removed:
        yield escape(f"It does not need: {one_line(', '.join(result.removed), 1000)}.")


def _code(report: BugReport) -> Iterator[str]:
    inline = {
        f"step {n}": s.code for n, s in enumerate(report.repro.steps, 1) if s.code is not None
    }
    room = _LONGEST_CODE
    for name, text in {**inline, **report.code}.items():
        if room > 0 and text.strip():
            yield f"**{escape(name)}**"
            yield code_block(_cut(text, room), "python")
        room -= len(text)
    yield code_block("\n".join(map(_command, report.repro.steps)), "sh")
    if any(step.edits for step in report.repro.steps):
        yield "The repro also edits a file. The bundle's `repro.yaml` says how and when."


def _command(step: Step) -> str:
    target = [step.script] if step.script else ["-m", step.module] if step.module else ["CODE"]
    return shlex.join([*(step.command or ("python", *target)), *step.args])


def _instructions(report: BugReport) -> Iterator[str]:
    bundle, folder = shlex.quote(report.bundle), shlex.quote(report.folder)
    unpack = "unzip" if report.bundle.endswith(".zip") else "tar xzf"
    yield "The attached bundle holds the files, and the exact version of each package."
    yield code_block(
        f"recrash run {bundle}\n# or, without recrash:\n{unpack} {bundle} && sh {folder}/run.sh",
        "sh",
    )
    if report.caveats:
        yield "\n".join(f"- {escape(caveat)}" for caveat in report.caveats)


def _causes(report: BugReport) -> Iterator[str]:
    if not report.explanation:
        return
    yield from causes_in_markdown(report.explanation)
    if recipe := report.explanation.recipe:
        yield (
            f"With this recipe, the bundle's `recipe.yaml`, it failed in {recipe.failures:,} of"
            f" {recipe.attempts:,} attempts: a rate of {recipe.rate}."
        )
        yield _factors(recipe.factors)


def _factors(factors: Mapping[str, FactorSetting]) -> str:
    settings = "".join(f"\n  {name}: {setting_text(value)}" for name, value in factors.items())
    return code_block(f"factors:{settings}", "yaml")


def _culprit(report: BugReport) -> Iterator[str]:
    if report.bisection:
        yield from map(escape, conclusion_lines(report.bisection))


def _environment(report: BugReport) -> Iterator[str]:
    repro = report.repro
    facts = {
        "System": report.system,
        "Python": report.python,
        "Git commit": report.commit,
        "Variables": " ".join(f"{name}={shlex.quote(value)}" for name, value in repro.env.items()),
        "Factors": " ".join(
            f"{name}={setting_text(value)}" for name, value in repro.factors.items()
        ),
        "Hash seed": None if report.hash_seed is None else str(report.hash_seed),
        "Seen": time.strftime("%Y-%m-%d", time.gmtime(report.seen)),
    }
    yield table(("", ""), [(name, one_line(fact, 2000)) for name, fact in facts.items() if fact])
    if report.packages:
        yield _folded("Packages", _cut("\n".join(report.packages), _LONGEST_LIST))


def _folded(summary: str, text: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{code_block(text)}\n\n</details>"


def _cut(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}\n[cut short]"
