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
    """Split a shell line, or an option with its value, into words that may be file names."""
    return list(dict.fromkeys(filter(None, _BETWEEN_WORDS.split(text))))


def named_files(repro: Repro) -> list[str]:
    """Return a repro's `files` and, if it runs in place, those that its steps and `setup` name."""
    listed = filter(os.path.exists, (*repro.files.values(), repro.requirements or ""))
    return list(dict.fromkeys([*listed, *filter(os.path.isfile, _named_paths(repro))]))


def named_folders(repro: Repro) -> list[str]:
    """Return the folders below a repro's `cwd` that its steps and `setup` name."""
    inside = (path for path in _named_paths(repro) if is_within(path, repro.cwd or ""))
    return [path for path in dict.fromkeys(inside) if os.path.isdir(path) and path != repro.cwd]


def folders_of(repro: Repro) -> list[str]:
    """Return a repro's `cwd` and the folders of its scripts, if it runs in place."""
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
    """Return the absolute paths in a repro's words and variables, which it is likely to use."""
    repro = prepared.repro
    words = [part for step in repro.steps for word in step.words for part in shell_words(word)]
    words += (*os.environ.values(), *repro.env.values(), prepared.environment.python)
    paths = (word for word in dict.fromkeys(words) if word.startswith("/") and "\0" not in word)
    return [os.path.realpath(path) for path in paths if os.pathsep not in path]


def with_words(repro: Repro, change: Callable[[str], str]) -> Repro:
    """Return the repro with `change` applied to each path in its steps.

    That includes the paths in `--option=PATH` and `PATH::test`.
    """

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
    """Yield (name, path) for a file, or for a folder and all that is in it. Links are followed."""
    if os.path.isfile(path):
        yield name, path
    elif os.path.isdir(path) and (real := os.path.realpath(path)) not in above:
        yield name, path
        for inner in sorted(os.listdir(path)):
            if not skip(inside := os.path.join(path, inner)):
                yield from walk(os.path.normpath(f"{name}/{inner}"), inside, skip, (*above, real))


def without_credentials(
    found: Iterator[tuple[str, str]], withheld: list[str]
) -> Iterator[tuple[str, str]]:
    """Yield what `walk` found except credentials, whose names are added to `withheld`."""
    for name, path in found:
        if not holds_credentials(name, path):
            yield name, path
        elif name not in withheld and os.path.dirname(name) + "/" not in withheld:
            withheld.append(name + "/" * os.path.isdir(path))


def with_substitutes(prepared: Prepared, substitutes: Mapping[str, Substitute]) -> Prepared:
    """Return a new preparation whose attempts find these substitutes in place of the files.

    They replace the real files, or the copies of those in a scratch folder.
    """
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
