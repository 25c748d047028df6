"""Writes a bug report and a bundle for a stored failure."""

import contextlib
import io
import os
import platform
import re
import shlex
import socket
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from recrash.campaign.known_bugs import KnownBugs
from recrash.factors import TEST_ORDER
from recrash.jobs.export.choose import Failure, choose_failure, choose_test_failure
from recrash.jobs.export.portable import ROOT, Portable, attempts_to_see, make_portable
from recrash.jobs.export.trials import Begin, Trial, Trials
from recrash.model.bisection import Bisection
from recrash.model.config import Options
from recrash.model.crash import Crash
from recrash.model.encoding import python_source
from recrash.model.errors import BadInput
from recrash.model.explanation import Explanation
from recrash.model.export import ARCHIVE_SUFFIXES, BugReport, BundledFile, Exported
from recrash.model.minimization import SmallCase
from recrash.model.redactor import Redactor
from recrash.model.repro import RECIPE_SUFFIX, Expect, Repro
from recrash.model.text import one_line
from recrash.report.bug_report import render_bug_report
from recrash.report.shell_script import render_shell_script
from recrash.signature import Signer
from recrash.spec.bundle import pack
from recrash.spec.writer import repro_yaml
from recrash.store import Reader
from recrash.store.repros import as_written
from recrash.triage.verdict import rate_of
from recrash.workspace.credentials import learn_secrets
from recrash.workspace.files import named_files
from recrash.workspace.output import Outputs


@dataclass(frozen=True)
class Findings:
    """A stored failure, with all that the investigations have found out about it."""

    failure: Failure
    explanation: Explanation | None
    bisection: Bisection | None
    small_case: SmallCase | None
    examples: list[Crash]  # one for each of its symptoms


def findings_on(reader: Reader, signer: Signer, subject: str | None, test: str | None) -> Findings:
    """Read what the store holds on the failure that `subject` and `test` name."""
    failure = (
        choose_test_failure(reader, test, subject) if test else choose_failure(reader, subject)
    )
    about, bugs = (failure.series, failure.signature.id), KnownBugs(reader, signer)
    ids = bugs.symptoms(failure.context.repro, failure.series.by_signature)
    return Findings(
        failure,
        bugs.explanation(failure.context.repro, failure.signature.id),
        reader.finding(Bisection, "bisect", *about),
        reader.finding(SmallCase, "minimize", *about),
        [found.crash for found in map(reader.example, sorted(ids)) if found],
    )


def export(
    found: Findings,
    output: str | None,
    options: Options,
    results: str,
    redactor: Redactor,
    begin: Begin,
) -> Exported:
    """Make a bundle, check that it reproduces the failure, and write it with its bug report."""
    failure, explanation, examples = found.failure, found.explanation, found.examples
    repro = failure.context.repro
    learn_secrets(
        redactor, as_written(repro) or repro
    )  # the store lacks secrets that its files may repeat
    folder = f"{_slug(redactor.hide(repro.name))}-{failure.signature.id}"
    report_path, bundle_path = _destinations(output, folder)
    outputs = Outputs(results, options.force, [repro.path, *named_files(repro)])
    outputs.check(str(report_path), str(bundle_path))
    trials = Trials(failure, explanation.recipe if explanation else None, options, begin)

    def check(portable: Portable) -> Trial:
        files = {**_own_files(portable, explanation, "", examples), **portable.files}
        return trials.bundle(pack(bundle_path.suffix, folder, files), bundle_path.name)

    usage = trials.usage()
    portable = make_portable(failure, usage, redactor)
    trial = check(portable)
    if usage.is_whole and trial.attempts and not trial.reproduced:
        # A file can matter without being read, as when the program asks whether it is there.
        fuller = make_portable(failure, replace(usage, is_whole=False), redactor)
        if fuller.files != portable.files and (second := check(fuller)).reproduced:
            portable, trial = fuller, second
    portable = replace(portable, caveats=(*portable.caveats, *_doubts(trial)))
    report = _bug_report(failure, portable, bundle_path.name, folder)
    report = replace(
        report, explanation=explanation, bisection=found.bisection, small_case=found.small_case
    )
    report = replace(report, variables=failure.attempt.variables if options.locals else ())
    report = _scrubbed(report, portable, redactor)
    files = {
        **_own_files(portable, explanation, render_bug_report(report), examples),
        **portable.files,
    }
    archive = pack(bundle_path.suffix, folder, files)
    outputs.write({str(report_path): files["report.md"].content, str(bundle_path): archive})
    reproduces = trial.reproduced or (None if trial.obstacle else False)
    paths = str(report_path), str(bundle_path)
    return Exported(*paths, report.signature, (*files,), report.caveats, reproduces)


def _doubts(trial: Trial) -> list[str]:
    if trial.reproduced:
        return []
    if trial.obstacle:
        return [f"The bundle could not be checked: {one_line(trial.obstacle, 300)}"]
    return [f"The bundle did not reproduce the failure from an empty folder: it {trial.shortfall}"]


def _scrubbed(report: BugReport, portable: Portable, redactor: Redactor) -> BugReport:
    """Return the report without secrets and local paths.

    Its programs are scrubbed by the rules for code, and not by those for text.
    """
    small = report.small_case
    source = small and portable.scrubber.paths(redactor.hide_code(small.source))
    output = redactor.hide_printed(report.output)
    rest = portable.scrubber.record(replace(report, code={}, output=output))
    small = rest.small_case and replace(rest.small_case, source=source or "")
    return replace(rest, repro=report.repro, code=report.code, small_case=small)


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name, flags=re.ASCII)[:40].strip("-") or "repro"


def _destinations(output: str | None, default: str) -> tuple[Path, Path]:
    """Return the paths of the report and of the bundle, given the value of `-o`."""
    stem = output or default
    if os.path.isdir(stem) and output:
        stem = os.path.join(stem, default)
    elif stem.endswith("/"):
        raise BadInput("there is no such folder", "Make it first.", stem)
    suffix = next((each for each in (*ARCHIVE_SUFFIXES, ".md") if stem.endswith(each)), "")
    stem = stem.removesuffix(suffix)
    report = Path(f"{stem}.md")
    bundle = Path(stem + (suffix if suffix in ARCHIVE_SUFFIXES else ARCHIVE_SUFFIXES[0]))
    return report, bundle


def _bug_report(failure: Failure, portable: Portable, bundle: str, folder: str) -> BugReport:
    series, attempt, environment = failure.series, failure.attempt, failure.context.environment
    failures = series.by_signature[failure.signature.id]
    is_this_machine = (attempt.host or series.host) == socket.gethostname()
    words = [w for step in portable.repro.steps for w in (step.script, *step.command, *step.args)]
    named = {os.path.normpath(word.partition("::")[0]) for word in words if word}
    scripts = sorted(
        (n for n in portable.repro.files if n.endswith(".py")), key=lambda n: n not in named
    )
    return BugReport(
        repro=portable.repro,
        signature=failure.signature,
        crash=failure.crash,
        output=attempt.output,
        failures=failures,
        attempts=series.attempts,
        rate=rate_of(series, failures),
        warm=series.warm,
        seen=series.started,
        hash_seed=attempt.hash_seed,
        system=platform.platform() if is_this_machine else None,
        python=environment.version if environment else None,
        packages=portable.requirements,
        commit=failure.context.provenance.commit,
        code=dict(_sources(portable, scripts)),
        explanation=None,
        bisection=None,
        small_case=None,
        bundle=bundle,
        folder=folder,
        caveats=portable.caveats,
    )


def _sources(portable: Portable, names: list[str]) -> Iterator[tuple[str, str]]:
    """Yield each script's name and text, skipping those whose encoding Python cannot tell."""
    for name in names:
        with contextlib.suppress(SyntaxError):
            yield name, python_source(io.BytesIO(portable.files[f"files/{name}"].content)).read()


def _own_files(
    portable: Portable, explanation: Explanation | None, report: str, failures: list[Crash]
) -> dict[str, BundledFile]:
    """Return the files that recrash adds to a bundle, beside the repro's."""
    repro = portable.repro
    if explanation and explanation.signature and explanation.other_symptoms:
        ids = sorted(each.id for each in (explanation.signature, *explanation.other_symptoms))
        repro = replace(repro, expect=Expect(None, signatures=tuple(ids)))
    likeliest = repro
    texts = {"report.md": report, "repro.yaml": repro_yaml(repro, ROOT)}
    if explanation and explanation.signature and (recipe := explanation.recipe):
        likeliest = replace(
            recipe.applied_to(repro),
            name=f"{repro.name}{RECIPE_SUFFIX}",
            attempts=attempts_to_see(max(1, recipe.failures), max(1, recipe.attempts)),
            expect=Expect(None, signatures=repro.expect.signatures),
        )
        texts["recipe.yaml"] = repro_yaml(likeliest, ROOT)
    if portable.requirements:
        texts["requirements.txt"] = "".join(f"{line}\n" for line in portable.requirements)
    # The shell may be unable to apply the recipe, so it makes as many attempts as the repro would.
    for_shell = _with_order_in_command(replace(likeliest, attempts=repro.attempts), explanation)
    scrubbed = [portable.scrubber.record(crash) for crash in failures]
    texts["run.sh"] = render_shell_script(for_shell, bool(portable.requirements), scrubbed)
    return {
        name: BundledFile(text.encode(errors="backslashreplace"), executable=name == "run.sh")
        for name, text in texts.items()
    }


def _with_order_in_command(repro: Repro, explanation: Explanation | None) -> Repro:
    """Return the repro with its test order as pytest arguments, if `explain` found them."""
    order, step = repro.factors.get(TEST_ORDER.name), repro.steps[-1]
    causes = explanation.causes if explanation else ()
    plain = next((c.command for c in causes if c.provoking and c.provoking.setting == order), None)
    words = shlex.split(plain or "")
    starts = [n for n, word in enumerate(words) if os.path.basename(word) in ("pytest", "py.test")]
    if not starts:
        return repro
    step = replace(step, command=(), module="pytest", args=tuple(words[starts[0] + 1 :]))
    factors = {name: setting for name, setting in repro.factors.items() if name != TEST_ORDER.name}
    return replace(repro, steps=(*repro.steps[:-1], step), factors=factors)
