"""Finds the files that a repro needs, and rewrites the repro to run in a scratch folder."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from recrash.model.crash import Crash
from recrash.model.errors import BadInput
from recrash.model.patterns import regex
from recrash.model.repro import Repro
from recrash.workspace import files
from recrash.workspace.needs import Needs
from recrash.workspace.paths import is_installed, is_within

_INTERPRETER = regex(r"python[\d.]*")


@dataclass(frozen=True)
class Usage:
    """What is known of the files that a repro's attempts used."""

    paths: Collection[str] = ()
    is_whole: bool = False  # otherwise, a file that the code names may be needed too


@dataclass(frozen=True)
class Gathered:
    """A repro that runs in a scratch folder, with what it needs and what was left out."""

    repro: Repro  # its `files` name single files
    modules: frozenset[str]  # the top-level ones that it imports, and that are not its own
    programs: frozenset[str]
    withheld: tuple[str, ...]  # credentials
    beyond: tuple[str, ...]  # files on the stack that are neither installed nor gathered


def gather(repro: Repro, python: str | None, crash: Crash, usage: Usage) -> Gathered:
    """Return the repro rewritten for a scratch folder, with the files that it needs.

    `python` is the interpreter that it ran on.
    """
    for source in repro.files.values():
        if not os.path.exists(source):
            cure = "Run the repro again with `recrash run`, and export that failure."
            raise BadInput("is needed, but is no longer there", cure, source)
    on_stack = list(dict.fromkeys(_files_on_stack(crash, repro.cwd)))
    needs, names = Needs(repro), _Names(repro.cwd)
    moved = _in_scratch(repro, names, os.path.dirname(python or ""))
    if repro.cwd:
        _add_what_was_used(needs, repro, Usage({*usage.paths, *on_stack}, usage.is_whole))
        sources = {names.of(str(path)): str(path) for path in needs.files}
    else:
        sources = dict(repro.files) | names.outside_scripts
    withheld: list[str] = []
    taken = dict(each for item in sources.items() for each in files_in(*item, withheld))
    env = dict(repro.env)
    if needs.roots_used:
        env["PYTHONPATH"] = os.pathsep.join(sorted(names.of(str(r)) for r in needs.roots_used))
    real = set(map(os.path.realpath, taken.values()))
    return Gathered(
        replace(moved, files=taken, cwd=None, env=env, share=(), servers=(), real_files=False),
        frozenset(needs.modules),
        frozenset(os.path.basename(step.command[0]) for step in moved.steps if step.command),
        tuple(withheld),
        tuple(path for path in on_stack if os.path.realpath(path) not in real),
    )


def files_in(name: str, path: str, withheld: list[str]) -> Iterator[tuple[str, str]]:
    """Yield (name, path) for a file or each file in a folder. Credentials go to `withheld`."""
    for inner_name, inner in files.without_credentials(files.walk(name, path), withheld):
        if re.search("[\ud800-\udfff]", inner_name):
            cure = "Rename it, run the repro again, and export that failure."
            raise BadInput("has a name that is not UTF-8, which a bundle cannot hold", cure, inner)
        if os.path.isfile(inner):
            yield os.path.normpath(inner_name), inner


def _add_what_was_used(needs: Needs, repro: Repro, usage: Usage) -> None:
    near = files.folders_of(repro)
    used = [p for p in usage.paths if os.path.isfile(p) and any(is_within(p, f) for f in near)]
    needs.take(*map(Path, sorted(used)))
    for folder in files.named_folders(repro):
        # If none of its files was read, the program may depend on their names.
        if not (usage.is_whole and any(is_within(path, folder) for path in used)):
            needs.take(Path(folder))
    while not usage.is_whole and (guessed := needs.mentioned.keys() - needs.files.keys()):
        needs.take(*guessed)
        if guessed.isdisjoint(needs.files):
            break


def _files_on_stack(crash: Crash, cwd: str | None) -> Iterator[str]:
    """Yield the source files on a crash's stack, outermost first, unless installed or generated."""
    for file in (frame.file or "" for frame in crash.python_stack[::-1]):
        path = os.path.abspath(os.path.join(cwd or os.devnull, file))
        is_generated = os.path.dirname(path) == tempfile.gettempdir() != cwd
        if path.endswith(".py") and os.path.isfile(path):
            yield from () if is_generated or is_installed(path) else [path]
    for related in filter(None, (crash.cause, crash.context, *crash.members)):
        yield from _files_on_stack(related, cwd)


class _Names:
    """The names that files get in the scratch folder.

    The content of a folder outside `cwd` goes to the top of the scratch folder.
    """

    def __init__(self, cwd: str | None) -> None:
        self._folders = [cwd] if cwd else []
        self.outside_scripts: dict[str, str] = {}

    def of(self, path: str) -> str:
        base = next((folder for folder in self._folders if is_within(path, folder)), None)
        if base is None:
            self._folders.append(base := os.path.dirname(path))
        return os.path.relpath(path, base)


def _in_scratch(repro: Repro, names: _Names, programs: str) -> Repro:
    """Return the repro with its steps naming the copies.

    `programs` is the folder that holds its environment's programs.
    """
    cwd = repro.cwd

    def word(typed: str) -> str:
        path = os.path.abspath(os.path.join(cwd or "", typed))
        is_inside = cwd and path != cwd and is_within(path, cwd) and os.path.exists(path)
        is_script = path.endswith(".py") and os.path.isfile(path) and (cwd or os.path.isabs(typed))
        if not (is_inside or is_script):
            return typed
        name = names.of(path)
        names.outside_scripts |= {} if is_inside else {name: path}
        return name if os.path.isabs(typed) or ".." in Path(typed).parts else typed

    def program(typed: str) -> str:
        folder, name = os.path.split(typed)
        path = os.path.abspath(os.path.join(cwd or "", typed))
        if _INTERPRETER.fullmatch(name):
            return "python"
        if folder and os.path.dirname(path) == programs:
            return name
        is_own = folder and cwd and is_within(path, cwd) and os.path.isfile(path)
        return f"./{names.of(path)}" if is_own else typed

    steps = (
        replace(
            new,
            script=new.script and os.path.normpath(new.script),
            command=old.command and (program(old.command[0]), *new.command[1:]),
        )
        for old, new in zip(repro.steps, files.with_words(repro, word).steps, strict=True)
    )
    return replace(repro, steps=tuple(steps))
