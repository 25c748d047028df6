"""`recrash init --try`: runs each reading of a report until one fails as the report says."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from recrash.model.config import Options, Targets
from recrash.model.results import Reproduction, ReproResult, RunResult
from recrash.model.stored import Request, RunStatus
from recrash.model.text import one_line

_FOR_A_FLAKE = 20  # attempts at most


def try_readings(
    readings: Sequence[Mapping[str, str]],
    is_flaky: bool,
    options: Options,
    say: Callable[[str], None],
    measure: Callable[[Request], RunResult],
) -> tuple[int, list[str]]:
    """Return the index of the reading to keep, and a sentence on each reading that was tried.

    A reading is a repro's files by name. The attempts go to a temporary store.
    """
    told: list[str] = []
    for index, files in enumerate(readings):
        name = f"Reading {index + 1} of {len(readings)}"
        say(f"trying {name.lower()}")
        result = _run(files, _FOR_A_FLAKE if is_flaky else 1, options, measure)
        if result.reproduction is Reproduction.REPRODUCED:
            return index, [*told, f"{name} fails as the report says, and was kept."]
        told.append(f"{name} {_outcome(result)}.")
    return 0, [*told, "None was reproduced, so the first was kept."]


def _outcome(result: ReproResult) -> str:
    if not result.reproduction:
        return f"could not be run: {one_line(result.reason or '', 200).rstrip('.')}"
    titles = (signature.title for signature in result.signatures[:1])
    return ": ".join((result.reproduction, *titles))


def _run(
    files: Mapping[str, str],
    attempts: int,
    options: Options,
    measure: Callable[[Request], RunResult],
) -> ReproResult:
    with tempfile.TemporaryDirectory(prefix="recrash-reading-") as folder:
        repro = Path(folder, "repro")
        repro.mkdir()
        for name, text in files.items():
            (repro / name).write_text(text, encoding="utf-8", errors="replace", newline="")
        options = replace(options, results=f"{folder}/store", attempts=attempts)
        result = measure(Request(Targets((str(repro),)), options, True))
        if result.status == RunStatus.INTERRUPTED:
            raise KeyboardInterrupt
        return result.repros[0]
