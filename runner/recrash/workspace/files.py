"""The files that a repro names, and those that are in its folders."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from recrash.model.job import Prepared, Substitute
from recrash.model.patterns import regex
from recrash.model.repro import Repro
from recrash.workspace.paths import holds_credentials, is_installed, is_litter, is_within

_BETWEEN_WORDS = regex(r"""[\s=;"'<>|&]+|::""")


def shell_words(text: str) -> list[str]:
    """What may be file names in a line for a shell, or in an option with its value."""
    return list(dict.fromkeys(filter(None, _BETWEEN_WORDS.split(text))))


def named_files(repro: Repro) -> list[str]:
    """Its `files` and, where it runs in place, the files that its steps and `setup` name."""
    listed = filter(os.path.exists, (*repro.files.values(), repro.requirements or ""))
    return list(dict.fromkeys([*listed, *filter(os.path.isfile, _named_paths(repro))]))


def named_folders(repro: Repro) -> list[str]:
    """Those inside the folder that it runs in."""
    inside = (path for path in _named_paths(repro) if is_within(path, repro.cwd or ""))
    return [path for path in dict.fromkeys(inside) if os.path.isdir(path) and path != repro.cwd]


def folders_of(repro: Repro) -> list[str]:
    """Where a repro that runs in place keeps its files: there, and beside its scripts."""
    scripts = (path for path in named_files(repro) if path.endswith(".py"))
    beside = (os.path.dirname(path) for path in scripts if not is_installed(path))
    return list(dict.fromkeys([repro.cwd, *beside])) if repro.cwd else []


def _named_paths(repro: Repro) -> Iterator[str]:
    if not repro.cwd:
        return
    words = [word for step in repro.steps for word in step.words]
    words += (command[-1] for command in repro.setup)
    words += [part for word in words for part in shell_words(word)]
    words += (f"{m.replace('.', '/')}.py" for step in repro.steps for m in step.modules_run)
    yield from (os.path.abspath(os.path.join(repro.cwd, word)) for word in words)


def absolute_paths_in(prepared: Prepared) -> list[str]:
    """Those in a repro's words and variables, which it may well use."""
    repro = prepared.repro
    words = [part for step in repro.steps for word in step.words for part in shell_words(word)]
    words += (*os.environ.values(), *repro.env.values(), prepared.environment.python)
    paths = (word for word in dict.fromkeys(words) if word.startswith("/") and "\0" not in word)
    return [os.path.realpath(path) for path in paths if os.pathsep not in path]


def with_words(repro: Repro, change: Callable[[str], str]) -> Repro:
    """The repro with each path in its steps changed, also in `--option=PATH` and `PATH::test`."""

    def changed(word: str) -> str:
        option, equals, value = word.partition("=")
        if equals and option.startswith("-"):
            return f"{option}={changed(value)}"
        path, colons, test = word.partition("::")
        return change(path) + colons + test if path else word

    steps = (
        replace(
            step,
            script=step.script and changed(step.script),
            command=tuple(map(changed, step.command)),
            args=tuple(map(changed, step.args)),
        )
        for step in repro.steps
    )
    return replace(repro, steps=tuple(steps))


def walk(
    name: str,
    path: str,
    skip: Callable[[str], bool] = is_litter,
    above: tuple[str, ...] = (),
) -> Iterator[tuple[str, str]]:
    """A file, or a folder and all that is in it, each with its name. Links are followed."""
    if os.path.isfile(path):
        yield name, path
    elif os.path.isdir(path) and (real := os.path.realpath(path)) not in above:
        yield name, path
        for inner in sorted(os.listdir(path)):
            if not skip(inside := os.path.join(path, inner)):
                yield from walk(os.path.normpath(f"{name}/{inner}"), inside, skip, (*above, real))


def fit_to_leave(
    found: Iterator[tuple[str, str]], withheld: list[str]
) -> Iterator[tuple[str, str]]:
    """What `walk` found, less credentials, whose names go to `withheld`."""
    for name, path in found:
        if not holds_credentials(name, path):
            yield name, path
        elif name not in withheld and os.path.dirname(name) + "/" not in withheld:
            withheld.append(name + "/" * os.path.isdir(path))


def with_substitutes(prepared: Prepared, substitutes: Mapping[str, Substitute]) -> Prepared:
    """Attempts find these in place of the real files, or of their copies in a scratch folder."""
    repro = prepared.repro
    copied = {} if repro.cwd else {os.path.realpath(path): n for n, path in repro.files.items()}
    in_view, in_scratch = {}, {}
    for path, content in substitutes.items():
        if source := next((source for source in copied if is_within(path, source)), None):
            in_scratch[copied[source] + path.removeprefix(source)] = content
        else:
            in_view[path] = content
    return replace(
        prepared,
        id=os.urandom(8).hex(),
        made_from=prepared.made_from or prepared.id,
        substitutes=in_view,
        scratch_substitutes=in_scratch,
    )
