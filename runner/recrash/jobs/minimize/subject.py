"""Finds the script inside a repro, and builds the repro with a draft in its place."""

import ast
import io
import os
import tokenize
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from recrash.factors import PAUSE
from recrash.factors.pauses import with_file_renamed
from recrash.jobs.minimize.draft import Draft
from recrash.jobs.minimize.syntax import parse
from recrash.model.errors import BadInput
from recrash.model.repro import Repro, Step
from recrash.supervise.process.launch import INLINE_CODE
from recrash.workspace.files import with_words


class Subject:
    """The script to shrink, and the repro that runs it.

    It is the script of the last step that has one, unless `module` gives another file. `beside`
    holds the substitutes for the project's other files.
    """

    def __init__(
        self,
        repro: Repro,
        output: str,
        module: str | None = None,
        beside: Mapping[str, bytes] | None = None,
    ) -> None:
        self.repro, self._beside = repro, beside
        found = [(number, self._script_of(step)) for number, step in enumerate(repro.steps)]
        usable = [(len(found) - 1, module)] if module else [(n, word) for n, word in found if word]
        if not usable:
            cure = "Give a script, a repro with `script` or `code`, or a command with one .py file."
            if any(step.modules_run and not step.runs_pytest for step in repro.steps):
                cure = "To shrink a package's modules, give -o a folder."
            raise BadInput("has no Python script to shrink", cure, repro.path or repro.name)
        self._number, self._word = usable[-1]
        step = repro.steps[self._number]
        self.path = module or (None if step.code is not None else self._source_of(self._word))
        self.name = os.path.basename(self._word)
        # Its copy in a scratch folder keeps its name wherever something else may refer to that.
        is_alone = repro.steps == (replace(step, edits=()),) and step.script and not repro.setup
        keeps_name = self.path and not repro.cwd and (not is_alone or self.name != self._word)
        self.new_name = (
            self.name if keeps_name or repro.test or module else os.path.basename(output)
        )
        source = _read(self.path) if self.path else step.code or ""
        self.original = Draft(source, tuple(repro.env.items()), step.args, repro.packages)
        try:
            ast.unparse(parse(source))
        except RecursionError:
            cure = "Split its longest expression."
            raise BadInput(
                "is nested too deeply to shrink", cure, self.path or repro.path
            ) from None
        except (SyntaxError, ValueError) as error:
            cure = "Mend it, or run recrash on a Python as new as the script's syntax."
            raise BadInput(f"is not valid Python: {error}", cure, self.path or repro.path) from None

    def substitute(self, draft: Draft) -> tuple[Repro, dict[str, bytes]] | None:
        """Return the repro and the substitute files that show a draft at the script's own path.

        Return None for inline code, and for a lone script that is copied to a scratch folder.
        """
        if not (self.path and (self.repro.cwd or self._beside is not None)):
            return None
        content = {**(self._beside or {}), os.path.realpath(self.path): encoded(draft.source)}
        return self.with_settings(draft), content

    def repro_of(self, draft: Draft, script: Path, *, as_file: bool = False) -> Repro:
        """Return the repro that runs a draft, whose source is in the file `script`.

        Inline code stays inline, unless `as_file` is set.
        """
        repro, files = self.with_settings(draft), dict(self.repro.files)
        steps = list(repro.steps)
        step = steps[self._number]
        word = os.path.relpath(script, repro.cwd) if as_file and repro.cwd else str(script)
        if self.path is None and not as_file:
            steps[self._number] = replace(step, code=draft.source)
        elif as_file and (self.path is None or (step.script and self.new_name != self.name)):
            files = {name: source for name, source in files.items() if source != self.path}
            files[script.name] = str(script)
            steps[self._number] = replace(
                step, code=None, script=word if repro.cwd else script.name
            )
        else:
            files = {name: str(script) if was == self.path else was for name, was in files.items()}
            if repro.cwd or os.path.isabs(self._word):
                steps = [*with_words(repro, lambda was: word if was == self._word else was).steps]
        factors, lines = dict(repro.factors), repro.factors.get(PAUSE.name)
        if as_file and isinstance(lines, tuple):
            factors[PAUSE.name] = with_file_renamed(lines, self.name, self.new_name)
        return replace(repro, steps=tuple(steps), files=files, factors=factors)

    def with_settings(self, draft: Draft) -> Repro:
        steps = list(self.repro.steps)
        steps[self._number] = replace(steps[self._number], args=draft.args)
        return replace(self.repro, steps=tuple(steps), env=dict(draft.env), packages=draft.packages)

    def _script_of(self, step: Step) -> str | None:
        if step.code is not None:
            return INLINE_CODE
        words = [step.script] if step.script else [*step.command, *step.args]
        if self.repro.test and step.runs_pytest:
            return self._file_of_test(self.repro.test, words)
        named = {word.partition("::")[0] for word in words}
        scripts = [w for w in named if (step.script or w.endswith(".py")) and self._source_of(w)]
        return scripts[0] if len(scripts) == 1 else None

    def _file_of_test(self, test: str, words: list[str]) -> str | None:
        """Return the path of the file that holds a test, or None.

        A node id starts from pytest's root, which is in or above one of the paths given.
        """
        above = (folder for word in words for folder in (Path(word), *Path(word).parents))
        roots = (Path(), *above, Path(".."), Path("../.."))
        files = (os.path.normpath(root / test.partition("::")[0]) for root in roots)
        return next(filter(self._source_of, files), None)

    def _source_of(self, word: str) -> str | None:
        if self.repro.cwd or os.path.isabs(word):
            path = os.path.abspath(os.path.join(self.repro.cwd or "", word))
            return path if os.path.isfile(path) else None
        return self.repro.files.get(os.path.normpath(word))


def _read(path: str) -> str:
    try:
        with tokenize.open(path) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError) as error:
        raise BadInput(
            f"cannot be read: {error}", "Check the file and its encoding.", path
        ) from None


def encoded(source: str) -> bytes:
    """Return the source as bytes, in the encoding that it declares."""
    encoding, _ = tokenize.detect_encoding(io.BytesIO(source.encode(errors="replace")).readline)
    return source.encode(encoding, errors="backslashreplace")
