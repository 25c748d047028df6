"""`recrash minimize`: shrinks a script and its settings, and writes the result."""

import ast
import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from recrash.api.session import Session
from recrash.campaign import Progress
from recrash.campaign.loop import without_secrets
from recrash.envs.stages import Stages
from recrash.investigate.minimize import Bench, Draft, Reducer, Subject
from recrash.investigate.minimize.subject import encoded
from recrash.investigate.minimize.syntax import parse
from recrash.model.bisection import CutShort
from recrash.model.config import Options, Targets
from recrash.model.errors import BadInput, cannot_write
from recrash.model.minimization import Minimization, SmallCase
from recrash.model.repro import Expect, Repro
from recrash.model.secrets import Secrets
from recrash.model.stored import Request
from recrash.spec.writer import repro_yaml
from recrash.supervise.imports import is_local

_HEADER = "# Written by `recrash minimize`.\n"


def minimize_repro(
    targets: Targets, options: Options, output: str, progress: Progress | None = None
) -> Minimization:
    """Ctrl-C ends the search, and the smallest script so far is written."""
    with Session(options, progress) as session, closing(Stages()) as drafts:
        repro = session.load_one(targets)
        subject = Subject(repro, output)
        yaml = Path(output).with_suffix(".yaml") if _needs_yaml(repro, output) else None
        _check_outputs(subject, output, yaml, session.config.path)
        campaign = session.begin("minimize", Request(targets, options, folder=os.getcwd()))
        bench = Bench(campaign, subject, Path(drafts.add({})), options.attempts)
        reducer = Reducer(subject.original, bench)
        try:
            if bench.measure_input():
                reducer.run()
        except KeyboardInterrupt:
            session.interrupted = True
        best, seen = reducer.trail[-1], bench.before.failures > 0
        if seen:
            _write(Path(output), encoded(best.source))
        if seen and yaml:
            _write(yaml, _yaml_text(subject, best, bench, Path(output).absolute()).encode())
        cut_short = None
        if session.interrupted:
            cut_short = CutShort.INTERRUPTED
        elif not (reducer.finished and reducer.confirmed) and not campaign.time_left:
            cut_short = CutShort.BUDGET
        elif not reducer.finished and (seen or campaign.attempts == options.attempts):
            cut_short = CutShort.ATTEMPTS if bench.ran_out_of_attempts else CutShort.BUDGET
        result = Minimization(
            path=output if seen else None,
            lines_before=subject.original.lines,
            lines_after=best.lines,
            attempts=campaign.attempts,
            repro=str(yaml) if seen and yaml else None,
            confirmed=reducer.confirmed,
            before=bench.before,
            after=bench.after(best),
            removed=tuple(_removed(subject.original, best)),
            cut_short=cut_short,
            notes=tuple(_notes(subject, best, Path(output))),
        )
        secrets, signature = Secrets(os.environ, repro.env), result.before.signature
        if signature and result.confirmed and result.lines_after < result.lines_before:
            small = SmallCase(subject.name, best.source, repro.factors, result)
            campaign.recorder.found(without_secrets(repro), signature.id, secrets.hide(small))
    return secrets.hide(result)


def _needs_yaml(repro: Repro, output: str) -> bool:
    if Path(output).suffix != ".py":
        raise BadInput("is not the name of a Python file", "End it with .py.", output)
    return bool(repro.env) or not (repro.path or "").lower().endswith(".py")


def _check_outputs(subject: Subject, output: str, yaml: Path | None, config: str | None) -> None:
    repro = subject.repro
    inputs = [subject.path, repro.path, repro.requirements, config, *repro.files.values()]
    folder = Path(output).absolute().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK) or os.path.isdir(output):
        raise BadInput(
            "cannot be written", "Name a file in a folder that you can write to.", output
        )
    for path in filter(None, (Path(output), yaml)):
        sources = [each for each in inputs if each and os.path.exists(each)]
        if path.exists() and any(map(path.samefile, sources)):
            problem = "is part of the input, which is never overwritten"
            raise BadInput(problem, "Give -o another name.", str(path))
    is_beside = subject.path and folder.resolve() == Path(subject.path).resolve().parent
    if is_beside and Path(output).stem in _imports(subject.original):
        raise BadInput("is a module that the script imports", "Give -o another name.", output)
    if (
        yaml
        and yaml.exists()
        and not (yaml.is_file() and yaml.read_bytes().startswith(_HEADER.encode()))
    ):
        problem = "is in the way: the result's settings would be written there"
        raise BadInput(problem, "Move it, or give -o another name.", str(yaml))


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise cannot_write(error, path) from None


def _yaml_text(subject: Subject, best: Draft, bench: Bench, script: Path) -> str:
    repro = bench.pinned(subject.repro_of(best, script, as_file=True))
    after = bench.after(best)
    signature = after and after.signature
    expect = Expect(None, signatures=(signature.id,)) if signature else repro.expect
    about = signature.title if signature else None  # a recipe's gives the input's rate
    repro = replace(repro, name=script.stem, description=about, attempts=None, expect=expect)
    return _HEADER + repro_yaml(repro, script.parent)


def _removed(original: Draft, best: Draft) -> Iterator[str]:
    yield from (f"env {name}" for name, value in original.env if (name, value) not in best.env)
    kept = list(best.args)
    for word in original.args:
        if word in kept:
            kept.remove(word)
        else:
            yield f"argument {word}"
    yield from (f"package {name}" for name in original.packages if name not in best.packages)


def _notes(subject: Subject, best: Draft, output: Path) -> Iterator[str]:
    if subject.path and subject.repro.cwd:
        home = Path(subject.path).resolve().parent
        local = sorted(name for name in _imports(best) if is_local(name, str(home)))
        if local and output.resolve().parent != home:
            yield f"It still imports {', '.join(local)}, so it runs only beside {subject.name}."
        if any(step.command or step.module for step in subject.repro.steps):
            yield from _conftests_left_behind(home, output)


def _conftests_left_behind(home: Path, output: Path) -> Iterator[str]:
    for folder in (home, *home.parents):
        if folder not in output.resolve().parents and (folder / "conftest.py").is_file():
            yield (
                f"It was run in {os.path.relpath(home)}. Where it is now, pytest does not read "
                f"{os.path.relpath(folder / 'conftest.py')}: if it needs that, write it there."
            )


def _imports(draft: Draft) -> set[str]:
    nodes = list(ast.walk(parse(draft.source)))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names if name}
