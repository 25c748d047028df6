"""`recrash export`: writes a bug report and a bundle for a stored failure."""

import os
import platform
import re
import socket
from dataclasses import replace
from pathlib import Path

from recrash.api.settings import settings
from recrash.investigate.export import (
    ROOT,
    Failure,
    Portable,
    attempts_to_see,
    choose_failure,
    make_portable,
)
from recrash.model.bisection import Bisection
from recrash.model.config import Options
from recrash.model.errors import BadInput, cannot_write
from recrash.model.explanation import Explanation
from recrash.model.export import ARCHIVE_SUFFIXES, BugReport, BundledFile, Exported
from recrash.model.minimization import SmallCase
from recrash.model.repro import RECIPE_SUFFIX, Expect
from recrash.report.bug_report import MARK, render_bug_report
from recrash.report.shell_script import render_shell_script
from recrash.spec.bundle import pack
from recrash.spec.writer import repro_yaml
from recrash.store import Database, Reader
from recrash.supervise import check_platform
from recrash.triage.verdict import rate_of


def export_failure(subject: str | None, output: str | None, options: Options) -> Exported:
    check_platform()  # it asks the repro's interpreter for its packages
    with Database(settings(options).results) as database:
        reader = Reader(database)
        failure = choose_failure(reader, subject)
        about = failure.series, failure.signature.id
        explanation = reader.finding(Explanation, "explain", *about)
        bisection = reader.finding(Bisection, "bisect", *about)
        small_case = reader.finding(SmallCase, "minimize", *about)
    portable = make_portable(failure)
    folder = f"{_slug(portable.repro.name)}-{failure.signature.id}"
    report_path, bundle_path = _destinations(output, folder)
    report = _bug_report(failure, portable, bundle_path.name, folder)
    report = replace(report, explanation=explanation, bisection=bisection, small_case=small_case)
    report = portable.scrubber.record(report)
    text = render_bug_report(replace(report, repro=portable.repro))
    files = {**_own_files(portable, explanation, text), **portable.files}
    try:
        pack(bundle_path, folder, files)
        report_path.write_bytes(files["report.md"].content)
    except OSError as error:
        raise cannot_write(error, error.filename or bundle_path) from None
    return Exported(str(report_path), str(bundle_path), report.signature, (*files,), report.caveats)


def _slug(name: str) -> str:
    return re.sub(r"\W+", "-", name, flags=re.ASCII)[:40].strip("-") or "repro"


def _destinations(output: str | None, default: str) -> tuple[Path, Path]:
    stem = output or default
    if os.path.isdir(stem) and output:
        stem = os.path.join(stem, default)
    elif stem.endswith("/"):
        raise BadInput("there is no such folder", "Make it first.", stem)
    suffix = next((each for each in (*ARCHIVE_SUFFIXES, ".md") if stem.endswith(each)), "")
    stem = stem.removesuffix(suffix)
    report = Path(f"{stem}.md")
    bundle = Path(stem + (suffix if suffix in ARCHIVE_SUFFIXES else ARCHIVE_SUFFIXES[0]))
    is_ours = report.is_file() and report.read_bytes().startswith(MARK.encode())
    for path in (report, bundle):
        if path.exists() and not is_ours and path != Path(output or ""):
            problem = "is in the way, and is not from an earlier export"
            raise BadInput(problem, "Move it, or give another name with -o.", str(path))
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
        code={n: portable.files[f"files/{n}"].content.decode(errors="replace") for n in scripts},
        explanation=None,
        bisection=None,
        small_case=None,
        bundle=bundle,
        folder=folder,
        caveats=portable.caveats,
    )


def _own_files(
    portable: Portable, explanation: Explanation | None, report: str
) -> dict[str, BundledFile]:
    repro = likeliest = portable.repro
    texts = {"report.md": report, "repro.yaml": repro_yaml(repro, ROOT)}
    if explanation and explanation.signature and (recipe := explanation.recipe):
        likeliest = replace(
            repro,
            name=f"{repro.name}{RECIPE_SUFFIX}",
            factors=recipe.factors,
            timeout=recipe.timeout or repro.timeout,
            attempts=attempts_to_see(max(1, recipe.failures), max(1, recipe.attempts)),
            expect=Expect(None, signatures=repro.expect.signatures),
        )
        texts["recipe.yaml"] = repro_yaml(likeliest, ROOT)
    if portable.requirements:
        texts["requirements.txt"] = "".join(f"{line}\n" for line in portable.requirements)
    # The shell may be unable to apply the recipe, so it makes as many attempts as the repro would.
    for_shell = replace(likeliest, attempts=repro.attempts)
    texts["run.sh"] = render_shell_script(for_shell, bool(portable.requirements))
    return {
        name: BundledFile(text.encode(errors="backslashreplace"), executable=name == "run.sh")
        for name, text in texts.items()
    }
