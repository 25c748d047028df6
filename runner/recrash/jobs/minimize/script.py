"""`minimize -o SMALL.py`: shrinks a script and its settings."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from recrash.campaign import Campaign
from recrash.jobs.minimize.case import Bench, Shrunk
from recrash.jobs.minimize.code import (
    Reduction,
    explain_results,
    removed_settings,
    with_copied_inputs,
)
from recrash.jobs.minimize.draft import Draft
from recrash.jobs.minimize.subject import Subject, encoded
from recrash.model.bisection import CutShort
from recrash.model.errors import BadInput
from recrash.model.minimization import Minimization, SmallCase
from recrash.model.repro import Repro
from recrash.workspace.imports import imports_in, is_local
from recrash.workspace.output import Outputs


class Script:
    """A repro's one script and its settings. A YAML file is written too if it needs one."""

    def __init__(self, repro: Repro, output: str) -> None:
        self._subject, self._output = Subject(repro, output), output
        self.source = self._subject.path
        needs_yaml = repro.env or not (repro.path or "").lower().endswith(".py")
        self._yaml = str(Path(output).with_suffix(".yaml")) if needs_yaml else None

    def check(self, outputs: Outputs) -> None:
        output = Path(self._output)
        if output.suffix != ".py":
            raise BadInput("is not the name of a Python file", "End it with .py.", self._output)
        outputs.check(*filter(None, (self._output, self._yaml)))
        is_beside = self.source and output.resolve().parent == Path(self.source).resolve().parent
        if is_beside and output.stem in _imports(self._subject.original):
            cure = "Give -o another name."
            raise BadInput("is a module that the script imports", cure, self._output)

    def prepare(self, bench: Bench) -> None:
        self._bench = bench
        if (repro := bench.ordered(self._subject.repro)) is not self._subject.repro:
            self._subject = Subject(repro, self._output)
        explain_results(bench, repro)
        self._reduction = Reduction(bench, self._subject, Path(bench.drafts.add({})))

    def shrink(self) -> CutShort | None:
        campaign, reducer = self._bench.campaign, self._reduction.reducer
        if seen := campaign.retry_without_overlap(self._reduction.tester.measure_anew):
            reducer.run()
        if not campaign.time_left:
            is_finished = reducer.finished and reducer.confirmed
        else:
            is_finished = reducer.finished or not (
                seen or campaign.attempts == self._bench.most_attempts
            )
        return None if is_finished else self._reduction.limit_reached

    def shrunk(self) -> Shrunk:
        campaign, subject, reduction = self._bench.campaign, self._subject, self._reduction
        best, tester = reduction.best, reduction.tester
        contents = {self._output: encoded(best.source)}
        if self._yaml:
            script = Path(self._output).absolute()
            smaller = subject.repro_of(best, script, as_file=True)
            if subject.repro.test and subject.repro.cwd and tester.before.failures:
                smaller = _beside_its_suite(campaign, subject, script)
            contents[self._yaml] = reduction.yaml(smaller, script)
        return Shrunk(
            contents,
            self._output,
            (subject.original.lines, best.lines),
            tester.before,
            tester.after(best),
            reduction.reducer.confirmed,
            repro=self._yaml,
            removed=tuple(removed_settings(subject.original, best, campaign.redactor)),
            notes=tuple(_notes(subject, best, Path(self._output))),
        )

    def finish(self, result: Minimization) -> None:
        """Store a smaller script that was confirmed, for `export`."""
        campaign, repro, signature = (
            self._bench.campaign,
            self._subject.repro,
            result.before.signature,
        )
        if signature and result.confirmed and result.lines_after < result.lines_before:
            source = campaign.redactor.hide_code(self._reduction.best.source)
            small = SmallCase(self._subject.name, source, repro.factors, result)
            campaign.recorder.add_finding(repro, signature.id, small)


def _beside_its_suite(campaign: Campaign, subject: Subject, script: Path) -> Repro:
    """Return a repro that copies what the tests read, with the script as the test's file."""
    campaign.set_budget(math.inf)
    staged, _ = with_copied_inputs(campaign, subject.repro)
    original = os.path.realpath(subject.path or "")
    files = {
        name: str(script) if os.path.realpath(source) == original else source
        for name, source in staged.files.items()
    }
    return replace(staged, files=files)


def _notes(subject: Subject, best: Draft, output: Path) -> Iterator[str]:
    if subject.repro.test:
        yield f"The YAML file runs it as {subject.name}, beside the files that it needs."
    elif subject.path and subject.repro.cwd:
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
    return {each.name.partition(".")[0] for each in imports_in(encoded(draft.source))}
