"""What shrinking a script and shrinking a project have in common."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from recrash.campaign import Campaign
from recrash.campaign.rules import unless_refused
from recrash.jobs.minimize.case import Bench
from recrash.jobs.minimize.draft import Draft
from recrash.jobs.minimize.reducer import Reducer
from recrash.jobs.minimize.subject import Subject
from recrash.jobs.minimize.tester import DraftTester
from recrash.model.attempt import Attempt
from recrash.model.bisection import CutShort
from recrash.model.crash import Crash, Kind
from recrash.model.job import Surroundings
from recrash.model.redactor import Redactor
from recrash.model.repro import Expect, Repro
from recrash.spec.writer import repro_yaml
from recrash.workspace.gather import Usage, gather

_HEADER = "# Written by `recrash minimize`.\n"


class Reduction:
    """The shrinking of one source file: its drafts, and the attempts that judge them."""

    def __init__(self, bench: Bench, subject: Subject, folder: Path) -> None:
        self.subject, self._campaign = subject, bench.campaign
        self.tester = DraftTester(bench.campaign, subject, folder, bench.most_attempts)
        self.reducer = Reducer(subject.original, self.tester)

    @property
    def best(self) -> Draft:
        return self.reducer.trail[-1]

    @property
    def limit_reached(self) -> CutShort:
        """The limit that stopped the reduction. It means nothing unless one did."""
        is_attempts = self._campaign.time_left and self.tester.ran_out_of_attempts
        return CutShort.ATTEMPTS if is_attempts else CutShort.BUDGET

    def yaml(self, repro: Repro, script: Path) -> bytes:
        """Return the YAML for beside `script`, which runs `repro` and expects the failure."""
        repro, after = self.tester.pinned(repro), self.tester.after(self.best)
        signature = after and after.signature
        symptoms = self.tester.confirmed_symptoms
        expect = Expect(None, signatures=symptoms) if signature else repro.expect
        about = signature.title if signature else None  # a recipe's own would state the old rate
        repro = replace(repro, name=script.stem, description=about, attempts=None, expect=expect)
        return (_HEADER + repro_yaml(repro, script.parent, self._campaign.redactor)).encode()


def explain_results(bench: Bench, repro: Repro) -> None:
    """Find the pins under which a repro's results agree, if its failure is that they differ.

    Any script's results differ once its seed is cut, so a draft must agree under the same pins.
    """
    if repro.result:
        campaign = bench.campaign
        before = campaign.time_left
        bench.explain(repro)
        campaign.set_budget(min(before, campaign.time_left))
        campaign.bugs.forget()


def with_copied_inputs(
    campaign: Campaign, repro: Repro, substitutes: Mapping[str, bytes] | None = None
) -> tuple[Repro, set[str]]:
    """Return a repro that copies its files to a scratch folder, and the files an attempt read."""
    arm = campaign.arm(repro, warm=False, substitutes=substitutes, again=campaign.attempts > 0)
    arm.asks, made = Surroundings(watch_reads=True), list[Attempt]()
    campaign.sample({arm: unless_refused(1)}, on_attempt=lambda _, attempt: made.append(attempt))
    read = {path for each in made for path in (*each.modules, *(each.files_read or ()))}
    usage = Usage(read, is_whole=all(attempt.files_read for attempt in made))
    return gather(repro, arm.prepared.environment.python, Crash(Kind.EXIT), usage).repro, read


def removed_settings(original: Draft, best: Draft, redactor: Redactor) -> Iterator[str]:
    yield from (f"env {name}" for name, value in original.env if (name, value) not in best.env)
    kept = list(best.args)
    for word, shown in zip(original.args, redactor.hide_in_command(original.args), strict=True):
        if word in kept:
            kept.remove(word)
        else:
            yield f"argument {shown}"
    dropped = (name for name in original.packages if name not in best.packages)
    yield from (f"package {redactor.hide(name)}" for name in dropped)
