"""Turns targets into repros. A script or a command needs no YAML, so that is imported on use."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from recrash.model.config import Config, Targets
from recrash.model.errors import BadInput
from recrash.model.repro import Repro, Step
from recrash.model.runners import TestRunner, runner_of

CONFIG_NAME = "recrash.yaml"
_YAML = (".yaml", ".yml")
_LAUNCHERS = (
    *("torchrun", "torch.distributed.run", "torch.distributed.launch", "accelerate", "deepspeed"),
    *("mpirun", "mpiexec", "horovodrun", "srun"),
)


def load_config(path: str | None) -> Config:
    if path is None and not os.path.isfile(CONFIG_NAME):
        return Config()
    from recrash.spec.config_file import read_config

    return read_config(Path(path or CONFIG_NAME))


def load_repros(targets: Targets, config: Config) -> list[Repro]:
    if not targets.paths and not targets.command:
        raise BadInput("nothing to run", "Name a YAML file, a folder, a script, or -- COMMAND.")
    found = [repro for typed in targets.paths for repro in _from_path(typed, config)]
    if targets.are_scripts:
        found = [_with_arguments(repro, targets.command) for repro in found]
    elif targets.command:
        found.append(_from_command(targets.command, config))
    # The same file may be reached through two targets.
    distinct = {(repro.path, repro.name, repro.variant): repro for repro in found}
    return _chosen(_with_unique_names(list(distinct.values())), targets)


def _with_arguments(repro: Repro, words: tuple[str, ...]) -> Repro:
    """Return a script's repro with these arguments.

    They become part of its name, so that other arguments have another history.
    """
    name = f"{repro.name} {shlex.join(words)}".rstrip()
    return replace(repro, name=name, plain_name=name, steps=(replace(repro.steps[0], args=words),))


def _from_command(words: tuple[str, ...], config: Config) -> Repro:
    """Return the repro for a command.

    A suite or a launcher is named after what it runs, but its history follows the whole command.
    """
    repro = _direct(shlex.join(words), step := Step(command=words), config)
    starts = [n for n, word in enumerate(words) if runner_of([word]) is TestRunner.PYTEST]
    if not (step.names_a_runner and starts):
        short = _launcher_name(words)
        return replace(repro, name=short, plain_name=repro.name) if short else repro
    named = [w for w in words[starts[0] + 1 :] if os.path.exists(w.partition("::")[0] or "\0")]
    name = " ".join(["pytest", *named[:1], *(["…"] if named[1:] else [])])
    return replace(repro, name=name, plain_name=repro.name)


def _launcher_name(words: tuple[str, ...]) -> str | None:
    """Return a launcher's name and its script, without options, or None for any other command."""
    named = (os.path.basename(word) for word in words[:3])
    launcher = next((name for name in named if name in _LAUNCHERS), None)
    script = next((word for word in words if word.endswith(".py")), None)
    return f"{launcher} {script}" if launcher and script else None


def _direct(name: str, step: Step, config: Config) -> Repro:
    return Repro(
        name=name,
        steps=(step,),
        cwd=os.getcwd(),
        env=config.env,
        timeout=config.timeout,
        memory=config.memory,
        attempts=config.attempts,
        capture=config.capture,
    )


def _from_path(typed: str, config: Config) -> list[Repro]:
    path = Path(typed)
    if not os.path.exists(path):
        cure = "Check the path. To run a command, put -- before it."
        raise BadInput("no such file or folder", cure, typed)
    if path.suffix.lower() == ".py" and path.is_file():
        repro, script = _direct(path.stem, Step(script=typed), config), os.path.abspath(path)
        return [replace(repro, plain_name=path.stem, path=script, files={path.name: script})]
    if path.name.lower().endswith((".tar.gz", ".tgz", ".zip")) and path.is_file():
        from recrash.spec.bundle import unpack

        path = unpack(path, Path(config.results))
    if not path.is_dir() and path.suffix.lower() not in _YAML:
        cure = f"Give a .yaml, .yml or .py file, or run it as a command: -- {shlex.quote(typed)}"
        raise BadInput("is not a repro", cure, typed)
    from recrash.spec.repro_file import read_repros

    repros = _from_folder(path, config) if path.is_dir() else read_repros(path, config)
    if not repros:
        raise BadInput("holds no repro", "`recrash init` writes one to start from.", typed)
    return repros


def _from_folder(folder: Path, config: Config) -> list[Repro]:
    from recrash.spec.repro_file import read_repros

    read: dict[Path, list[Repro] | BadInput] = {}
    for path in sorted(_yaml_files(folder)):
        try:
            read[Path(os.path.abspath(path))] = read_repros(path, config)
        except BadInput as error:
            read[Path(os.path.abspath(path))] = error  # raised later, unless it is a repro's data
    owners: dict[Path, set[Path]] = defaultdict(set)
    for path, repros in read.items():
        for repro in repros if isinstance(repros, list) else ():
            for source in repro.files.values():
                owners[Path(source)].add(path)
    found = []
    for path, repros in read.items():
        is_data = any(owners[place] - {path} for place in (path, *path.parents))
        if is_data or str(path) == config.path:
            continue
        if isinstance(repros, BadInput):
            raise repros
        found += repros
    return found


def _yaml_files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        problem = f"cannot be searched: {error.strerror}"
        raise BadInput(problem, "Check its permissions.", error.filename)

    for parent, folders, names in os.walk(folder, onerror=refuse):
        # What is deeper in a bundle is the repro's own files.
        is_bundle = {"repro.yaml", "report.md", "run.sh"} <= set(names)
        folders[:] = [name for name in folders if not is_bundle and not name.startswith(".")]
        for name in names:
            if name.lower().endswith(_YAML) and name != CONFIG_NAME and not name.startswith("."):
                yield Path(parent, name)


def _with_unique_names(repros: list[Repro]) -> list[Repro]:
    """Rename by their paths the repros that took the same name from different files."""
    paths: dict[str, set[str]] = defaultdict(set)
    for repro in repros:
        paths[repro.name].add(repro.path or "")
    named: dict[str, str | None] = {}
    result = []
    for repro in repros:
        if len(paths[repro.name]) > 1 and repro.plain_name and repro.path:
            path, namesakes = Path(repro.path), paths[repro.name] - {""}
            shared = os.path.commonpath([os.path.dirname(other) for other in namesakes])
            siblings = sum(Path(other).parent == path.parent for other in namesakes) > 1
            name = repro.name + (path.suffix if siblings else "")
            repro = replace(repro, name=str(path.parent.relative_to(shared) / name))
        if named.setdefault(repro.name, repro.path) != repro.path:
            problem = f"the name {repro.name!r} is also that of {named[repro.name]}"
            raise BadInput(problem, "Give one of them another `name`.", repro.path)
        result.append(repro)
    return result


def _chosen(repros: list[Repro], targets: Targets) -> list[Repro]:
    def is_named(repro: Repro, pattern: str) -> bool:
        texts = (repro.name, repro.label, repro.variant or "")
        return any(pattern == text or fnmatchcase(text, pattern) for text in texts)

    chosen = [
        repro
        for repro in repros
        if (not targets.tags or set(targets.tags) & set(repro.tags))
        and not set(targets.skip_tags) & set(repro.tags)
        and (not targets.names or any(is_named(repro, pattern) for pattern in targets.names))
    ]
    if not chosen:
        names = ", ".join(list(dict.fromkeys(repro.name for repro in repros))[:20])
        tags = ", ".join(sorted({tag for repro in repros for tag in repro.tags})) or "none"
        raise BadInput("the filters leave no repro", f"Names: {names}. Tags: {tags}.")
    return chosen
