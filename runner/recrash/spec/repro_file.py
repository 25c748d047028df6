"""Reads a YAML file into repros, and checks every path before anything runs."""

import glob
import os
from pathlib import Path

from recrash.model.config import Config
from recrash.model.outputs import ResultRule
from recrash.model.repro import PLACEHOLDER, Edit, Expect, Repro, Step, Verdict
from recrash.model.servers import split_shares
from recrash.spec.documents import Document, Location, read_documents
from recrash.spec.fields import did_you_mean, validate
from recrash.spec.matrix import Cell, expand
from recrash.spec.repro_schema import (
    RUNNERS,
    EditSection,
    ExpectSection,
    ReproDocument,
    StepSection,
)


def read_repros(path: Path, config: Config) -> list[Repro]:
    """Return one repro for each cell of each document in a file.

    `plain_name` is set where the name is a default.
    """
    documents = read_documents(path)
    repros = []
    names: set[str] = set()
    for number, document in enumerate(documents, start=1):
        written = validate(ReproDocument, document)
        default = path.stem if len(documents) == 1 else f"{path.stem}-{number}"
        name = written.name or default
        if name in names:
            raise document.error(("name",), f"two repros are named {name!r}", "Rename one.")
        names.add(name)
        for cell, varied in expand(written, document):
            repros.append(_Resolver(document, varied).repro(name, cell, config))
    return repros


class _Resolver:
    def __init__(self, document: Document, written: ReproDocument) -> None:
        self.document = document
        self.written = written
        self.folder = Path(os.path.abspath(document.path)).parent
        self.files: dict[str, str] = {}
        self.cwd = self._existing(written.cwd, "cwd", folder=True) if written.cwd else None
        if not self.cwd and _needs_its_project(written):
            self.cwd = self.folder
        # Copies keep their places relative to this folder, so they end up beside the script.
        self.base = self._absolute(written.script).parent if written.script else self.folder

    def repro(self, name: str, cell: Cell, config: Config) -> Repro:
        written = self.written
        for index, (copy, typed) in enumerate(written.files):
            if copy:
                self.files[copy] = str(self._existing(typed, "files", copy, folder=None))
            else:
                self._copy_listed(typed, index)
        requirements = written.requirements and self._existing(written.requirements, "requirements")
        share, servers = split_shares(written.share, self._absolute, str(self.document.path))
        return Repro(
            name=name,
            plain_name=None if written.name else name,
            steps=self._steps(),
            variant=", ".join(f"{axis}={value}" for axis, value in cell) or None,
            cell=cell,
            path=str(self.folder / self.document.path.name),
            description=written.description,
            source=written.source,
            tags=written.tags,
            files=self.files,
            cwd=str(self.cwd) if self.cwd else None,
            real_files=written.real_files,
            share=share,
            servers=servers,
            setup=tuple(("sh", "-ec", line) for line in written.setup),
            env={**config.env, **written.env},
            python=written.python and self._maybe_path(written.python),
            packages=tuple(map(self._package, written.packages)),
            requirements=str(requirements) if requirements else None,
            exclude_newer=written.exclude_newer,
            prerelease=written.prerelease,
            platforms=written.platforms,
            requires=written.requires,
            timeout=written.timeout or config.timeout,
            memory=written.memory or config.memory,
            attempts=written.attempts or config.attempts,
            fail_if_output=written.fail_if_output,
            fail_if_matches=written.fail_if_matches,
            result=ResultRule(**dict(written.result)) if written.result else None,
            fail_on_thread_exception=written.fail_on_thread_exception,
            fail_on_worker_crash=written.fail_on_worker_crash,
            test=written.test,
            capture=written.capture or config.capture,
            preload=written.preload,
            factors=written.factors,
            expect=self._expect(written.expect),
        )

    def _absolute(self, typed: str) -> Path:
        path = os.path.abspath(self.folder / os.path.expanduser(typed))
        if "\\" in typed and not os.path.lexists(path):
            return self._absolute(typed.replace("\\", "/"))
        return Path(path)

    def _existing(self, typed: str, *location: str | int, folder: bool | None = False) -> Path:
        path = self._absolute(typed)
        check = {True: os.path.isdir, False: os.path.isfile, None: os.path.exists}[folder]
        if check(path):
            return path
        cure = "Paths are relative to the YAML file."
        if os.path.isdir(path.parent):
            guess = did_you_mean(path.name, sorted(set(os.listdir(path.parent)) - {path.name}))
            cure = f"{guess} {cure}" if guess.startswith("Did") else cure
        problem = f"there is no {'folder' if folder else 'file'} {typed} (looked for {path})"
        raise self.document.error(location, problem, cure)

    def _maybe_path(self, typed: str) -> str:
        return str(self._absolute(typed)) if "/" in typed else typed

    def _package(self, typed: str) -> str:
        local = typed.startswith((".", "~")) or typed.endswith((".whl", ".zip", ".tar.gz"))
        return str(self._absolute(typed)) if local and "://" not in typed else typed

    def _copy_listed(self, pattern: str, index: int) -> None:
        literal = os.path.exists(self._absolute(pattern))
        matches = [] if literal else glob.glob(pattern, root_dir=self.folder, recursive=True)
        for typed in sorted(matches) or [pattern]:
            path = self._existing(typed, "files", index, folder=None)
            for item in sorted(path.iterdir()) if path == self.base else [path]:
                self._copy(item, ("files", index))

    def _copy(self, path: Path, location: Location) -> str:
        bases = [base for base in (self.base, self.folder) if base in path.parents]
        name = str(path.relative_to(bases[0])) if bases else path.name
        if self.files.setdefault(name, str(path)) != str(path):
            problem = f"{path} and {self.files[name]} would both be copied to {name}"
            raise self.document.error(location, problem, "Rename one, or use `cwd`.")
        return name

    def _steps(self) -> tuple[Step, ...]:
        written = self.written
        if not written.steps:
            return (self._step(written, (), ()),)
        if beside := [key for key in (*RUNNERS, "edit") if getattr(written, key)]:
            problem = f"`{beside[0]}` stands beside `steps`"
            raise self.document.error((beside[0],), problem, "Move it into a step.")
        return tuple(
            self._step(step, ("steps", index), written.args)
            for index, step in enumerate(written.steps)
        )

    def _step(self, step: StepSection, location: Location, shared_args: tuple[str, ...]) -> Step:
        runners = [key for key in RUNNERS if getattr(step, key)]
        if not runners:
            cure = "Add one of `script`, `code`, `module` and `command`."
            raise self.document.error(location, "nothing says what to run", cure)
        if len(runners) > 1:
            problem = f"both `{runners[0]}` and `{runners[1]}` say what to run"
            raise self.document.error((*location, runners[1]), problem, "Keep one, or use `steps`.")
        if step.edit and self.cwd:
            cure = "Remove `cwd`, so that the edit is made in a scratch copy."
            raise self.document.error((*location, "edit"), "an edit would change your files", cure)
        self._copy_mentioned(step, location)
        return Step(
            script=step.script and self._script(step.script, (*location, "script")),
            code=step.code,
            module=step.module,
            command=step.command,
            args=step.args + shared_args,
            edits=tuple(map(_edit, step.edit)),
        )

    def _script(self, typed: str, location: Location) -> str:
        edits = [edit for step in (self.written, *self.written.steps) for edit in step.edit]
        made = any(edit.file == typed and edit.write is not None for edit in edits)
        if made and not os.path.exists(self._absolute(typed)):
            return typed
        path = self._existing(typed, *location)
        if (
            path.stat().st_size < 2 * len(PLACEHOLDER)
            and os.access(path, os.R_OK)
            and path.read_bytes().split() == PLACEHOLDER.encode().split()
        ):
            raise self.document.error(
                location, f"{typed} has no code yet", "Write what fails in it."
            )
        named = (copy for copy, _ in self.written.files if copy and self.files[copy] == str(path))
        name = next(named, None) or self._copy(path, location)
        return os.path.relpath(path, self.cwd) if self.cwd else name

    def _copy_mentioned(self, step: StepSection, location: Location) -> None:
        """Add the files that a step itself names, so that they need not be listed in `files`."""
        words = [*step.command, *step.args, *(edit.file for edit in step.edit)]
        if step.module:
            top = step.module.partition(".")[0]
            words.append(f"{top}.py")
            if os.path.isdir(self.folder / top):
                self._copy(self.folder / top, location)
        for word in words:
            path = Path(os.path.normpath(self.folder / word.partition("::")[0]))
            if not os.path.isabs(word) and self.folder in path.parents and os.path.isfile(path):
                self.files.setdefault(str(path.relative_to(self.folder)), str(path))

    def _expect(self, expect: ExpectSection | None) -> Expect:
        if expect is None or not expect.model_fields_set:
            return Expect()
        return Expect(
            verdict=Verdict(expect.verdict) if expect.verdict else None,
            types=expect.type,
            kind=expect.kind,
            message=expect.message,
            signatures=expect.signature,
            log=str(self._existing(expect.log, "expect", "log")) if expect.log else None,
        )


def _needs_its_project(written: ReproDocument) -> bool:
    """Tell whether a repro runs a test runner and has no files, setup or edits of its own.

    Such a repro runs in place: the runner finds its settings and tests by itself, so nothing would
    copy them.
    """
    steps = (written, *written.steps)
    if written.files or written.setup or any(step.edit for step in steps):
        return False
    return any(Step(module=step.module, command=step.command).names_a_runner for step in steps)


def _edit(edit: EditSection) -> Edit:
    return Edit(
        file=edit.file,
        prepend=edit.prepend,
        append=edit.append,
        replace=(edit.replace.old, edit.replace.new) if edit.replace else None,
        write=edit.write,
        on_output=edit.on_output,
        after=(edit.after[0], edit.after[-1]) if edit.after else None,
    )
