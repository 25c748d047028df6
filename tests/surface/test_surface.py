"""What scripts are written against. A line leaves surface.txt only with an upgrade step."""

import dataclasses
import importlib
import inspect
import json
import os
import subprocess
import sys
import typing
from enum import Enum
from pathlib import Path

import click
import pytest

import recrash as library
from recrash.api.keywords import Keywords
from recrash.cli.root import COMMANDS, root
from recrash.model.errors import ExitCode
from recrash.spec.json_schema import json_schema

PINNED = Path(__file__).with_name("surface.txt")
# The record behind each command's `--format json`.
DOCUMENTS = {
    "run": "model.results.RunResult",
    "classify": "model.logs.Classification",
    "explain": "model.explanation.Explanation",
    "compare": "model.compared.Compared",
    "bisect": "model.bisection.Bisection",
    "minimize": "model.minimization.Minimization",
    "export": "model.export.Exported",
    "history": "model.history.History",
    "classify-stored": "model.reclassification.Reclassification",
    "show-run": "model.details.RunDetails",
    "show-signature": "model.details.SignatureDetails",
    "show-attempt": "model.details.AttemptDetails",
    "doctor": "jobs.doctor.Diagnosis",
    "prune": "jobs.nightly.prune.Pruning",
}


def command(name):
    return root.get_command(click.Context(root), name)


def flags():
    for name in COMMANDS:
        yield f"command {name}"
        for option in command(name).params:
            if isinstance(option, click.Option):
                yield from (f"flag {name} {flag}" for flag in option.opts)
                for choice in getattr(option.type, "choices", ()):
                    yield f"flag {name} {option.opts[-1]} {choice}"


def keys():
    for document in ("repro", "config"):
        schema = json.loads(json_schema(document))
        for section, part in {"": schema, **schema["$defs"]}.items():
            name = section.removesuffix("Section").lower()
            yield from (f"key {document} {name or '.'} {key}" for key in part.get("properties", ()))


def fields(annotation, path, seen):
    """A record that several documents hold is listed under the first."""
    if dataclasses.is_dataclass(annotation) and annotation not in seen:
        seen.add(annotation)
        hints = typing.get_type_hints(annotation)
        for field in dataclasses.fields(annotation):
            yield f"json {path}.{field.name}"
            yield from fields(hints[field.name], f"{path}.{field.name}", seen)
    elif isinstance(annotation, type) and issubclass(annotation, Enum):
        yield from (f"value {annotation.__name__.lower()} {each.value}" for each in annotation)
    else:
        for argument in typing.get_args(annotation):
            yield from fields(argument, path, seen)


def surface():
    lines, seen = {*flags(), *keys()}, set()
    for name, record in DOCUMENTS.items():
        module, _, attribute = record.rpartition(".")
        document = getattr(importlib.import_module(f"recrash.{module}"), attribute)
        lines.update(fields(document, name, seen))
    lines.update(f"exit {code.value} {code.name.lower()}" for code in ExitCode)
    lines.update(f"name {name}" for name in library.__all__)
    for name in (name for name in library.__all__ if inspect.isfunction(getattr(library, name))):
        taken = {*inspect.signature(getattr(library, name)).parameters}
        taken = taken - {"keywords"} | {*Keywords.__annotations__} if "keywords" in taken else taken
        lines.update(f"argument {name} {argument}" for argument in taken)
    return lines


def test_the_surface_is_whole_and_grows_only_on_purpose():
    pinned, present = set(PINNED.read_text().splitlines()), surface()
    assert not pinned - present, "these were promised"
    assert not present - pinned, f"to promise these: python {__file__}"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_help_has_an_example(name):
    assert f"recrash {name}" in command(name).help


def test_shell_completion(recrash):
    def complete(line):
        words = {"COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        return recrash(env={"_RECRASH_COMPLETE": "bash_complete", **words}).stdout.split()

    assert complete("recrash min") == ["plain,minimize"]
    assert complete("recrash run --rule") == ["plain,--rule-out"]
    assert complete("recrash run --format ju") == ["plain,junit"]
    assert complete("recrash explain --like cra") == ["file,cra"]


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-m", "recrash", "--help"],
        env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"},
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"pydantic", "yaml", "rich", "jinja2", "sqlite3", "psutil", "tabulate"}


if __name__ == "__main__":
    PINNED.write_text("\n".join(sorted(surface() | set(PINNED.read_text().splitlines()))) + "\n")
