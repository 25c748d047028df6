"""`recrash explain` on flaky tests that their maintainers fixed, scored against each fix.

python benchmarks/fixed_flakes.py [--recrash COMMAND] [--budget DURATION] [ROUND_OR_PACKAGE...]
python benchmarks/fixed_flakes.py --at-fix [ROUND_OR_PACKAGE...]
python benchmarks/fixed_flakes.py --prepare [ROUND_OR_PACKAGE...]

A round is blind only once: a score shows each case's kind. `--prepare` shows no label.
It runs other people's tests, also outside recrash, so use a machine that you can spare.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from unittest import mock

import yaml
from order import projects

CASES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
FOLDER = Path(tempfile.gettempdir()) / "recrash-fixed-flakes-benchmark"
# The factors that fit each kind of cause. A kind with none cannot be scored as found.
FACTORS = {
    "draw": ("random_seed", "entropy_seed"),
    "deadline": ("clock_delay", "cpu_load", "pause", "time_scale", "late_server"),
    "missing wait": ("pause", "thread_switching", "cpu_load"),
    "race": ("pause", "thread_switching", "cpu_load"),
    "test order": ("test_order",),
    "port": ("busy_port", "concurrency", "parallel_test"),
    "unordered rows": ("row_order",),
    "unordered collection": ("hash_seed", "listing_order", "aslr"),
    "clock resolution": ("clock_resolution", "clock", "clock_delay"),
    "date": ("clock",),
    "time zone": ("timezone",),
    "garbage warning": ("gc",),
    "uninitialised memory": ("empty_arrays", "allocator"),
    "other": (),
}


@dataclass(frozen=True)
class Score:
    has_cause: bool
    has_line: bool
    has_patch: bool
    is_mechanical: bool  # the maintainers' fix was
    seconds: float  # until the cause and its line


def install(case):
    """Return the case's source folder, and variables that put its environment first."""
    with mock.patch.dict(os.environ, case.get("variables", {})):
        return projects.project(case["package"], case["with"], case["python"], ("pip",), FOLDER)


def pytest_command(case, target):
    return ["pytest", *case.get("flags", ()), target]


def prepare(case):
    """Install the case and run its test once. Return whether it ran, to a pass or a failure."""
    folder, env = install(case)
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as home:
        done = subprocess.run(
            [*pytest_command(case, case["test"]), "--color=no", "-p", "no:cacheprovider"],
            cwd=folder,
            env=env | {"HOME": home},
            input="",
            capture_output=True,
            text=True,
        )
    has_run = bool(re.search(r"^=+ 1 (passed|failed)\b", done.stdout, re.MULTILINE))
    took = f"({time.monotonic() - started:.1f} s)"
    print("runs  " if has_run else "BROKEN", case["package"], case["test"], took, flush=True)
    if not has_run:
        print(done.stdout, done.stderr)
    return has_run


def explain(case, command, answers):
    """Return explain's answer and its seconds by the wall clock. Keep all that it printed."""
    folder, env = install(case)
    followed = ["--test", case["test"]] if "suite" in case else []
    target = pytest_command(case, case.get("suite", case["test"]))
    with tempfile.TemporaryDirectory() as store:
        started = time.monotonic()
        done = subprocess.run(
            [*command, "--format", "json", "--results", store, *followed, "--", *target],
            cwd=folder,
            env=env,
            input="",
            capture_output=True,
            text=True,
        )
        seconds = time.monotonic() - started
    name = f"{case['package']}-{case['test'].rpartition('::')[2]}"
    (answers / f"{name}.json").write_text(done.stdout)
    (answers / f"{name}.stderr").write_text(done.stderr)
    try:
        return json.loads(done.stdout), seconds
    except json.JSONDecodeError:
        return {"causes": [], "error": f"no JSON, status {done.returncode}: {done.stderr}"}, seconds


def is_line_to_change(place, case):
    """Whether the fix touched this place. Its path may be absolute or relative to the project."""
    return any(
        f"/{place['file']}".endswith(f"/{file}") and place["line"] in lines
        for file, lines in case["lines"].items()
    )


def score(case, command, answers):
    """Print and return whether the first cause is of the right kind, and its first place right."""
    found, seconds = explain(case, command, answers)
    seconds -= (patching := found.get("patch_seconds", 0))
    cause = next(iter(found["causes"]), {"factor": None, "kind": None, "places": []})
    has_cause = cause["factor"] in FACTORS[case["kind"]]
    has_line = any(is_line_to_change(place, case) for place in cause["places"][:1])
    verdict = f"{'cause' if has_cause else 'WRONG'} {'line ' if has_line else 'WRONG'}"
    took = f"{seconds:.1f} s and {patching} s for a patch, {found.get('attempts')} attempts"
    print(verdict, case["package"], case["test"], f"({case['kind']}; {took})")
    print("   ", cause["factor"], cause["kind"] or "")
    for place in cause["places"]:
        mark = "*" if is_line_to_change(place, case) else " "
        print(f"  {mark} {place['file']}:{place['line']}", place["source"] or "")
    for each in found.get("refused_patches", ()):
        print(f"    no patch to {each['kind']}: {each['reason']}")
    for line in (found.get("error") or (found.get("patch") or {}).get("diff", "")).splitlines():
        print("   ", line)
    sys.stdout.flush()
    return Score(
        has_cause, has_line, bool(found.get("patch")), case.get("mechanical", False), seconds
    )


def has_no_cause_once_fixed(case, command, answers):
    """Print and return whether the release with the fix gets no cause."""
    fixed = case | {"package": f"{case['package'].partition('==')[0]}=={case['cured_in']}"}
    found, seconds = explain(fixed, command, answers)
    is_clean = not (found["causes"] or "error" in found)
    print("none " if is_clean else "CAUSE", fixed["package"], case["test"], f"({seconds:.0f} s)")
    for text in (*(cause["evidence"] for cause in found["causes"]), *found.get("notes", ())):
        print("   ", text, flush=True)
    return is_clean


def print_totals(number, scores):
    bugs = f"{len(scores)} flaky tests that maintainers fixed, round {number}"
    median = statistics.median(s.seconds for s in scores)
    print(f"| {bugs} | the kind of cause | {sum(s.has_cause for s in scores)} | |")
    print(f"| the same | the line to change, first | {sum(s.has_line for s in scores)} | |")
    print(f"| the same | a proven patch | {sum(s.has_patch for s in scores)} | |")
    print(f"| the same | the median time | {median:.0f} s | |")
    if patched := [s.has_patch for s in scores if s.is_mechanical]:
        print(f"| {len(patched)} with a mechanical fix | a proven patch | {sum(patched)} | |")


def names_of(case):
    """The words that select a case: its round, and its package with or without the version."""
    return {str(case["round"]), case["package"], case["package"].partition("==")[0]}


def recrash_command(text):
    """Split a command, and find its program now, as it will run in another folder and PATH."""
    program, *words = shlex.split(text) or [""]
    if not (path := shutil.which(program)):
        raise argparse.ArgumentTypeError(f"there is no program {program!r}")
    return [Path(path).absolute(), *words]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("wanted", nargs="*", metavar="ROUND_OR_PACKAGE", help="default: all")
    parser.add_argument(
        "--recrash",
        type=recrash_command,
        default=[sys.executable, "-m", "recrash"],
        metavar="COMMAND",
        help="use this recrash",
    )
    parser.add_argument("--budget", metavar="DURATION", help="explain's, for each case")
    parser.add_argument("--prepare", action="store_true", help="install, and run each test once")
    parser.add_argument("--at-fix", action="store_true", help="explain the releases with the fix")
    options = parser.parse_args()
    if unknown := set(options.wanted).difference(*map(names_of, CASES)):
        parser.error(f"there is no round or package {', '.join(sorted(unknown))}")
    cases = [c for c in CASES if not options.wanted or names_of(c) & set(options.wanted)]

    if options.prepare:
        broken = sum(not prepare(case) for case in cases)
        sys.exit(f"{broken} of {len(cases)} tests did not run" if broken else 0)

    budget = ["--budget", options.budget] if options.budget else []
    command = [*options.recrash, "explain", *budget]
    FOLDER.mkdir(exist_ok=True)
    # A folder for each run, so that no later run replaces a first try.
    answers = Path(tempfile.mkdtemp(prefix=time.strftime("answers-%Y%m%d-%H%M%S-"), dir=FOLDER))
    print("The answers are kept in", answers, flush=True)
    if options.at_fix:
        clean = [has_no_cause_once_fixed(c, command, answers) for c in cases if "cured_in" in c]
        print(f"| {len(clean)} of those tests, once fixed | no cause | {sum(clean)} | |")
        return
    rounds = {
        number: [score(case, command, answers) for case in of_round]
        for number, of_round in groupby(cases, key=lambda case: case["round"])
    }
    for number, scores in rounds.items():
        print_totals(number, scores)


if __name__ == "__main__":
    main()
