"""Writes a new repro folder, as a starter or from a bug report. Nothing is run unless asked."""

import datetime
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextvars import copy_context
from pathlib import Path

from recrash.jobs.init.era import Era
from recrash.jobs.init.readings import Reading, readings_of
from recrash.model.commands import as_argument, store_command
from recrash.model.crash import Crash, Signature
from recrash.model.errors import BadInput, cannot_write
from recrash.model.logs import NewRepro
from recrash.model.repro import PLACEHOLDER
from recrash.model.text import one_line
from recrash.parse import file_text
from recrash.parse.issue.contents import Issue, read_issue
from recrash.parse.issue.failure import read_report
from recrash.parse.issue.versions import distribution
from recrash.signature import Signer
from recrash.signature.reported import doubt_about

# `try_readings`, left with two arguments: each reading's files, and whether the failure is flaky.
TryReadings = Callable[[list[dict[str, str]], bool], tuple[int, list[str]]]

_ELSEWHERE = "Choose another folder with -o."
_STARTER = """\
# Run this with `recrash run FOLDER`. Paths are relative to this file.
name: {name}
script: repro.py              # or one of: code, module, command
# args: [--tiny]
# files: [data.csv]           # copied beside the script, in a fresh folder for each attempt
# env: {{TF_CPP_MIN_LOG_LEVEL: 1}}

# Without these three, it runs in your active environment.
# python: "3.11"
# packages: [numpy==1.26.4]
# exclude_newer: 2024-03-01   # resolve packages as on that day

# timeout: 2m
# attempts: 20                # default: a few if they agree, more if they do not
# fail_if_output: "loss: nan"

# Without `expect`, a repro is expected to pass.
expect: {{verdict: flaky, type: ZeroDivisionError}}
"""
_STARTER_SCRIPT = '''\
"""Replace this with the code that fails. This one fails about one time in four."""

import random


def mean(values):
    return sum(values) / len(values)


mean([value for value in (3, 5) if random.random() < 0.5])
'''


def starter_repro(folder: str | None) -> NewRepro:
    path = Path(folder or "repro")
    files = {"repro.yaml": _STARTER.format(name=_name(path)), "repro.py": _STARTER_SCRIPT}
    _write(path, files)
    return NewRepro(str(path), tuple(files), None, ())


def repro_from_report(
    report: str, folder: str | None, signer: Signer, trying: TryReadings | None = None
) -> NewRepro:
    """Write a repro folder for a report's likeliest reading, or the one that `trying` keeps."""
    text = file_text(report)
    failure = next(iter(read_report(text).crashes), None)
    issue = read_issue(text, failure)
    if not failure and not issue.scripts:
        problem = "holds neither a failure nor a Python code block"
        raise BadInput(problem, "Paste the whole report, or run plain `recrash init`.", report)
    if trying and not (failure and issue.scripts):
        problem = f"holds no {'code to try' if failure else 'failure to compare a run with'}"
        raise BadInput(problem, "Leave out --try.", report)
    signature = signer.sign(failure).signature if failure else None
    path = Path(folder or ("repro" if report == "-" else _default_folder(Path(report))))
    _refuse_to_replace(path, ("repro.yaml", "repro.py", "report.txt"))

    def files(reading: Reading) -> dict[str, str]:
        return {
            "repro.yaml": "\n".join(_yaml_lines(path, issue, reading.era, signature)) + "\n",
            "repro.py": reading.script.source if reading.script else PLACEHOLDER,
            "report.txt": text,
        }

    readings = readings_of(issue)
    chosen = readings[0]
    to_do: list[str] = []
    if trying:
        # The trials get their own context, or printed commands would name their temporary store.
        index, to_do = copy_context().run(trying, [*map(files, readings)], issue.is_flaky)
        chosen = readings[index]
    elif chosen.script:
        to_do.append(
            "Read repro.py and the packages first: they come from the report, and run as you."
        )
    _write(path, files(chosen))
    to_do += _left_open(issue, chosen, failure, signer)
    argument = as_argument(str(path))
    for name, good in chosen.era.working.items():
        bad = dict(each.partition("==")[::2] for each in chosen.era.packages)[name]
        bisect = store_command("bisect", "--package", name, "--good", good, "--bad", bad, argument)
        to_do.append(f"It says that {name} {good} works. To find the release: {bisect}")
    if failure and issue.scripts and readings[1:] and not trying:
        source = os.path.join(argument, "report.txt") if report == "-" else as_argument(report)
        again = store_command("init", source, "--try", "-o", f"{argument}-tried")
        to_do.append(
            f"This is the likeliest of {len(readings)} ways to read the report."
            f" To run them, and keep the one that fails as it says: {again}"
        )
    return NewRepro(str(path), tuple(files(chosen)), signature, tuple(to_do))


def _default_folder(report: Path) -> str:
    return report.stem if report.suffix else f"{report.name}-repro"


def _name(folder: Path) -> str:
    return _quoted(re.sub(r"[^\w.-]+", "-", folder.resolve().name).strip("-.") or "repro")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)  # JSON's strings are YAML's too


def _yaml_lines(folder: Path, issue: Issue, era: Era, signature: Signature | None) -> Iterator[str]:
    yield "# Made from report.txt by `recrash init`. Check each line against the report."
    yield f"name: {_name(folder)}"
    if signature:
        yield f"description: {_quoted(one_line(signature.title))}"
    yield "script: repro.py"
    if era.python:
        yield f'python: "{era.python}"'
    if era.packages:
        yield f"packages: [{', '.join(era.packages)}]"
    for name, good in era.working.items():
        yield f"# The report says that it works with {name}=={good}."
    day_after = issue.day and str(issue.day + datetime.timedelta(days=1))
    if era.packages and day_after and day_after >= (era.day or ""):
        yield f"exclude_newer: {day_after}  # the day after the log's latest timestamp"
    elif era.day:
        yield f"exclude_newer: {era.day}  # the day of the newest release that is pinned"
    elif era.packages:
        yield "# exclude_newer: YYYY-MM-DD  # the report's date, to get the packages of that time"
    verdict = "flaky" if issue.is_flaky else "failing"
    if signature:
        yield f"expect: {{verdict: {verdict}, log: report.txt}}"
    else:  # a bare `expect: failing` would take a slip in the script for the reported bug
        yield f"# expect: {{verdict: {verdict}, type: NAME}}  # the report shows no failure"


def _left_open(
    issue: Issue, reading: Reading, failure: Crash | None, signer: Signer
) -> Iterator[str]:
    """Yield what was guessed, and what the user has yet to fill in."""
    script, era = reading.script, reading.era
    if not script:
        yield "The report has no Python code block: write repro.py."
    if not failure:
        yield (
            "No failure was found in the report, so `run` cannot tell whether it is reproduced."
            " Name the failure under `expect`."
        )
    elif doubt := doubt_about(failure, failure, signer):
        yield f"A run can prove little: {doubt}."
    if script and script.added:
        yield f"Guessed, and added to repro.py: {'; '.join(script.added)}."
    if script and script.undefined:
        yield f"The report does not say what these are: {', '.join(script.undefined)}. Define them."
    if issue.is_flaky:
        yield "Guessed from its words: it fails only sometimes."
    if not era.python:
        yield "The report does not give its Python version."
    yield from era.notes
    unstated = (name for name, said in issue.packages.items() if not said.failing)
    if unpinned := [name for name in unstated if name in era.packages]:
        yield f"The report gives no version for: {', '.join(unpinned)}."
    imports = script.imports if script else ()
    if others := [name for name in imports if distribution(name) not in issue.packages]:
        yield f"Add to `packages` or `files` whatever provides: {', '.join(others)}."


def _refuse_to_replace(folder: Path, names: Iterable[str]) -> None:
    for path in (folder / name for name in names):
        if path.exists() or path.is_symlink():
            raise BadInput("exists already, and was left alone", _ELSEWHERE, str(path))


def _write(folder: Path, files: dict[str, str]) -> None:
    _refuse_to_replace(folder, files)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            with open(folder / name, "x", encoding="utf-8", errors="replace", newline="") as file:
                file.write(text)
    except (FileExistsError, NotADirectoryError):
        raise BadInput("a file is in the way of this folder", _ELSEWHERE, str(folder)) from None
    except OSError as error:
        raise cannot_write(error, folder, _ELSEWHERE) from None
