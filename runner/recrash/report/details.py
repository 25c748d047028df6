"""A run, a signature or an attempt in full, as text."""

import shlex
import textwrap
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from recrash.model.attempt import Attempt, Contact, Outcome, TestOutcome
from recrash.model.commands import store_command
from recrash.model.crash import Kind
from recrash.model.details import AttemptDetails, Details, RunDetails, SignatureDetails
from recrash.model.repro import Step
from recrash.model.stored import Context
from recrash.model.text import counted, duration_text, one_line, printable, setting_text, size_text
from recrash.report.crash import crash_text, excerpt_text, variables_text
from recrash.report.table import render_table
from recrash.report.threads import render_telling_threads, render_threads
from recrash.report.usage import usage_text

_TAIL = 20


def render_details(details: Details, *, fold: bool = True) -> str:
    if isinstance(details, RunDetails):
        sections = _run(details, fold)
    elif isinstance(details, SignatureDetails):
        sections = _signature(details, fold)
    else:
        sections = _attempt(details, fold, brief=False)
    return printable("\n\n".join(filter(None, sections)))


def _run(details: RunDetails, fold: bool) -> Iterator[str]:
    run = details.run
    yield f"run {run.id}, {run.status}, started {_when(run.started)} on {run.host}"
    yield render_table(replace(run, next_step=None))
    for example in details.examples:
        yield "-" * 72
        yield from _attempt(example, fold, brief=True)


def _signature(details: SignatureDetails, fold: bool) -> Iterator[str]:
    lines = [
        f"signature {details.signature.id}: {details.signature.title}",
        f"seen {counted(details.count, 'time')}, in {', '.join(details.repros)}",
        f"first {_when(details.first_seen)}, last {_when(details.last_seen)}",
    ]
    if known := details.acknowledgement:
        lines.append(" ".join(filter(None, ("acknowledged:", known.note, known.link))))
    yield "\n".join(lines)
    if details.example:
        yield from _attempt(details.example, fold, brief=False)
    else:
        yield crash_text(details.crash)


def _attempt(details: AttemptDetails, fold: bool, brief: bool) -> Iterator[str]:
    """Yield an attempt's sections. `brief` keeps only the failed thread and the output's end."""
    attempt = details.attempt
    yield "\n".join(_heading(details))
    hung = attempt.crash and attempt.crash.kind == Kind.TIMEOUT  # a deadlock takes two
    threads = [thread for thread in attempt.threads if thread.crashed or hung or not brief]
    if crash := attempt.crash:
        crash = replace(crash, ranks=()) if brief and hung else crash  # the run's table has them
        yield crash_text(crash, stacks=not any(thread.crashed for thread in threads))
    if attempt.crash and hung and fold:
        yield render_telling_threads(threads, attempt.crash.ranks)
    elif threads:
        yield render_threads(threads, fold=fold)
    yield from map(excerpt_text, attempt.excerpts)
    yield from map(variables_text, attempt.variables)
    yield "\n".join(_tests(attempt))
    yield _output(attempt, _TAIL if brief else None)
    yield usage_text(attempt.usage)
    yield _writes(attempt)
    yield "\n".join(_environment(details.context, attempt, brief))
    if brief:
        yield f"In full: {store_command('show', details.id)}"


def _tests(attempt: Attempt) -> Iterator[str]:
    counts = Counter(test.outcome for test in attempt.tests)
    if counts:
        yield "tests: " + ", ".join(
            f"{counts[each]} {each}" for each in TestOutcome if counts[each]
        )
    for test in [test for test in attempt.tests if test.outcome is TestOutcome.FAILED][:_TAIL]:
        how = f": {test.signature.id} {test.signature.title}" if test.signature else ""
        phase = "" if test.phase == "call" else f" (in {test.phase})"
        yield f"  {one_line(test.id, 200)}{phase}{how}"


def _heading(details: AttemptDetails) -> Iterator[str]:
    attempt = details.attempt
    label = details.context.repro.label
    yield f"attempt {details.id}: {label}, number {details.number} of run {details.run}"
    facts = [
        f"{attempt.outcome} after {duration_text(attempt.seconds)}",
        attempt.cpu_seconds is not None and f"CPU {duration_text(attempt.cpu_seconds)}",
        attempt.peak_memory and f"peak memory {size_text(attempt.peak_memory)}",
        attempt.captured_by and f"captured by {attempt.captured_by}",
        attempt.warm and "forked from a warm parent",
        attempt.on_leftovers and "on an earlier attempt's leftovers",
    ]
    yield ", ".join(str(fact) for fact in facts if fact)
    if attempt.result:
        yield f"result: {attempt.result.text}"
    if attempt.signature:
        yield f"signature {attempt.signature.id}: {attempt.signature.title}"
    yield from (f"note: {note}" for note in filter(None, (attempt.reason, *attempt.notes)))


def _output(attempt: Attempt, tail: int | None) -> str:
    lines = attempt.output.splitlines()
    if not lines:
        return "output: none"
    title = "output:"
    if tail and len(lines) > tail:
        title, lines = f"output, last {tail} of {len(lines):,} lines:", lines[-tail:]
    return "\n".join([title, *(f"  | {line}" for line in lines)])


def _writes(attempt: Attempt) -> str:
    lines = [f"  {write.effect:<8} {write.path}" for write in attempt.writes]
    fate = f"are kept in {attempt.kept_in}" if attempt.kept_in else "were discarded"
    return "\n".join([f"writes that {fate}:", *lines]) if lines else ""


def _contact(contact: Contact) -> str:
    how = "refused" if contact.refused else "reached"
    return f"{contact.server} ({how} {counted(contact.count, 'time')})"


def _environment(context: Context, attempt: Attempt, brief: bool) -> Iterator[str]:
    repro, environment = context.repro, context.environment
    facts: list[tuple[str, object]] = [("ran", _step(step)) for step in repro.steps]
    facts += [("in", repro.cwd or "a scratch folder"), ("repro", repro.path)]
    if environment and environment.python:
        facts.append(("python", f"{environment.version or ''} {environment.python}".strip()))
    facts += [
        ("view", None if attempt.outcome is Outcome.ERROR else attempt.view),  # it may be unknown
        ("shared", " ".join((*repro.share, *repro.servers))),
        ("servers", ", ".join(map(_contact, attempt.contacts))),
        ("host", attempt.host),
        ("started", _when(attempt.started)),
        ("hash seed", attempt.hash_seed),
        ("edit after", ", ".join(f"{delay:.3f} s" for delay in attempt.edit_delays)),
        ("factors", _assignments(repro.factors)),
        ("env", _assignments(repro.env)),
        ("git commit", context.provenance.commit),
    ]
    if environment and not brief:
        packages = " ".join(f"{name}=={version}" for name, version in environment.packages.items())
        facts += [("inherited", _assignments(context.provenance.variables)), ("packages", packages)]
    yield "environment:"
    for name, fact in facts:
        if fact not in (None, ""):
            yield textwrap.fill(
                str(fact),
                100,
                initial_indent=f"  {name:<12}",
                subsequent_indent=" " * 14,
                break_long_words=False,
                break_on_hyphens=False,
            )


def _step(step: Step) -> str:
    if step.command:
        return shlex.join([*step.command, *step.args])
    what = [step.script] if step.script else ["-m", step.module] if step.module else ["INLINE_CODE"]
    return shlex.join(["python", *what, *step.args])


def _assignments(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={shlex.quote(setting_text(value))}" for name, value in values.items())


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))
