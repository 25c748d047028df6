"""Writes a repro as a YAML document that loads back as the same repro."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from recrash.model.codec import to_plain
from recrash.model.config import Config
from recrash.model.redactor import Redactor
from recrash.model.repro import Edit, Expect, Repro, Step
from recrash.model.servers import is_server

_Section = dict[str, Any]
_WIDTH = 100
_MOST_FOLDERS_UP = 3  # farther than this, the two are unlikely to move together


def repro_yaml(repro: Repro, folder: Path, redactor: Redactor | None = None) -> str:
    """Return the YAML to save in `folder`.

    A variant is written as a repro of its own, with no matrix. Variables that hold secrets are left
    out and named in a comment: attempts inherit them.
    """
    redactor = redactor or Redactor()
    redactor.learn(repro)
    # What the user's own file spells out is no more exposed in a file beside it.
    hidden = redactor.hide_in_repro(repro, literals=repro.path is None)
    env = {name: value for name, value in repro.env.items() if hidden.env[name] == value}
    writer = _Writer(replace(hidden, env=env), Path(os.path.abspath(folder)))
    text = yaml.dump(
        writer.document(), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_WIDTH
    )
    if withheld := sorted(repro.env.keys() - env.keys()):
        names = ", ".join(ascii(name)[1:-1] for name in withheld)
        text += f"# Left out as secret, to be set in the environment: {names}\n"
    return text


class _Writer:
    def __init__(self, repro: Repro, folder: Path) -> None:
        self.repro = repro
        self.folder = folder

    def document(self) -> _Section:
        repro, defaults = self.repro, Config()
        steps = [self._step(step) for step in repro.steps]
        section = {
            "name": repro.name,
            "description": repro.description,
            "source": repro.source,
            "tags": repro.tags,
            **(steps[0] if len(steps) == 1 else {"steps": steps}),
            "files": self._files(),
            "cwd": repro.cwd and self._path(repro.cwd),
            "real_files": repro.real_files or None,
            "share": (*map(self._shared_path, repro.share), *repro.servers),
            "setup": [_shell_line(command) for command in repro.setup],
            "env": repro.env,
            "python": repro.python and self._path_or_name(repro.python),
            "packages": tuple(self._path_or_name(name) for name in repro.packages),
            "requirements": repro.requirements and self._path(repro.requirements),
            "exclude_newer": repro.exclude_newer,
            "prerelease": repro.prerelease or None,
            "platforms": repro.platforms,
            "requires": repro.requires,
            "timeout": _seconds(repro.timeout) if repro.timeout != defaults.timeout else None,
            "memory": repro.memory and _size(repro.memory),
            "attempts": repro.attempts,
            "fail_if_output": repro.fail_if_output,
            "fail_if_matches": repro.fail_if_matches,
            "result": repro.result and {k: v for k, v in to_plain(repro.result).items() if v},
            "fail_on_thread_exception": None if repro.fail_on_thread_exception else False,
            "fail_on_worker_crash": None if repro.fail_on_worker_crash else False,
            "capture": repro.capture if repro.capture != defaults.capture else None,
            "preload": repro.preload,
            "test": repro.test,
            "factors": to_plain(repro.factors),
            "expect": self._expect(repro.expect),
        }
        return _filled(section)

    def _step(self, step: Step) -> _Section:
        script = step.script and self._source_of(step.script)
        section = {
            "script": self._path(script) if script else step.script,
            "code": step.code,
            "module": step.module,
            "command": step.command,
            "args": step.args,
            "edit": [_edit(edit) for edit in step.edits],
        }
        return _filled(section)

    def _source_of(self, script: str) -> str | None:
        """Return the path of a step's script, or None for one that an edit writes."""
        if self.repro.cwd or os.path.isabs(script):
            return os.path.normpath(os.path.join(self.repro.cwd or "", script))
        return self.repro.files.get(script)

    def _files(self) -> tuple[str, ...] | dict[str, str]:
        """Return `files` as a list if that gives each copy its name again, or else as a mapping."""
        steps, files = self.repro.steps, self.repro.files
        scripts = [self._source_of(step.script) if step.script else None for step in steps]
        base = Path(scripts[0]).parent if len(steps) == 1 and scripts[0] else self.folder
        if all(self._copy_name(Path(source), base) == name for name, source in files.items()):
            return tuple(self._path(source) for source in files.values() if source not in scripts)
        return {name: self._path(source) for name, source in files.items()}

    def _copy_name(self, source: Path, base: Path) -> str | None:
        if source == base:
            return None  # listing it would copy its contents, and not the folder
        above = [folder for folder in (base, self.folder) if folder in source.parents]
        return str(source.relative_to(above[0])) if above else source.name

    def _expect(self, expect: Expect) -> _Section:
        if expect == Expect():
            return {}
        section = {
            "verdict": expect.verdict and expect.verdict.value,
            "type": _one_or_more(expect.types),
            "kind": expect.kind and str(expect.kind),
            "message": expect.message,
            "signature": _one_or_more(expect.signatures),
            "log": expect.log and self._path(expect.log),
        }
        return _filled(section)

    def _path(self, path: str) -> str:
        relative = os.path.relpath(path, self.folder)
        shared = Path(os.path.commonpath([path, self.folder]))
        ups = Path(relative).parts.count("..")
        if ups > _MOST_FOLDERS_UP or (ups and len(shared.parts) < 3):
            return path
        return f"./{relative}" if relative.startswith("~") else relative

    def _shared_path(self, path: str) -> str:
        relative = self._path(path)
        return f"./{relative}" if is_server(relative) else relative

    def _path_or_name(self, text: str) -> str:
        if not os.path.isabs(text):
            return text
        path = self._path(text)
        return path if path.startswith(("/", "./", "../")) else f"./{path}"


def _edit(edit: Edit) -> _Section:
    section = {
        "file": edit.file,
        "prepend": edit.prepend,
        "append": edit.append,
        "replace": edit.replace and {"old": edit.replace[0], "new": edit.replace[1]},
        "write": edit.write,
        "on_output": edit.on_output,
        "after": edit.after and _one_or_more(tuple(map(_seconds, dict.fromkeys(edit.after)))),
    }
    return _filled(section)


def _filled(section: Mapping[str, Any]) -> _Section:
    return {key: value for key, value in section.items() if value not in (None, (), [], {})}


def _one_or_more(items: tuple[Any, ...]) -> Any:
    return items[0] if len(items) == 1 else items


def _shell_line(command: tuple[str, ...]) -> str:
    return command[2] if command[:-1] == ("sh", "-ec") else shlex.join(command)


def _seconds(seconds: float | None) -> str | None:
    return None if seconds is None else f"{seconds:f}".rstrip("0").rstrip(".") + "s"


def _size(size: int) -> str | int:
    units = ((2**30, "GiB"), (10**9, "GB"), (2**20, "MiB"), (10**6, "MB"))
    return next((f"{size // unit}{name}" for unit, name in units if size % unit == 0), size)


class _Dumper(yaml.SafeDumper):
    """A YAML writer that puts tuples on one line, and keeps text of several lines readable."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def words(self, words: tuple[Any, ...]) -> yaml.Node:
        return self.represent_sequence("tag:yaml.org,2002:seq", words, flow_style=True)

    def text(self, text: str) -> yaml.Node:
        style = "|" if "\n" in text.strip("\n") else None
        if not text.replace("\n", "").isprintable() or (style is None and "\n" in text):
            style = '"'  # the only one that escapes
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(tuple, _Dumper.words)
_Dumper.add_representer(str, _Dumper.text)
