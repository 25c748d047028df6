"""Scores `recrash explain` on results that differ, on leaks and on bad inputs.

python benchmarks/ghosts.py [NAME_OR_KIND...]

Each is explained once with the default budget. A leak is also run under tracemalloc.
"""

import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import yaml

from places import recrash

CASES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
KINDS = {"result": "results that differ", "leak": "leaks", "input": "bad inputs"}
# Takes its snapshot at the end of the script, whose globals it keeps.
TRACEMALLOC = """
import linecache, runpy, tracemalloc
tracemalloc.start()
kept = runpy.run_path("job.py", run_name="__main__")
for statistic in tracemalloc.take_snapshot().statistics("lineno")[:2]:
    frame = statistic.traceback[0]
    print("PLACE", linecache.getline(frame.filename, frame.lineno).strip() or frame.filename)
"""


def score(case, folder):
    """Whether the factors are right, and whether a right line came first or second."""
    Path(folder, "job.py").write_text(case["code"])
    subprocess.run([sys.executable, "-c", case.get("data", "")], cwd=folder, check=True)
    repro = {key: case[key] for key in ("python", "packages", "result", "memory") if key in case}
    Path(folder, "job.yaml").write_text(yaml.safe_dump({"script": "job.py", "cwd": ".", **repro}))
    (plain,) = recrash(folder, "run", "job.yaml", "-n", 1, "--results", "only-to-build")["repros"]
    found = recrash(folder, "explain", "job.yaml")
    factors = sorted(cause["factor"] for cause in found["causes"])
    places = [
        [f"{p['file']}:{p['line']} {p['source']}" for p in c["places"]] for c in found["causes"]
    ]
    first = [place for each in places for place in each[:2]]
    lines = case.get("lines", [])
    is_right = factors == sorted(case["factors"])
    has_line = bool(lines) and all(any(re.search(line, p) for p in first) for line in lines)
    print(
        f"{'ok  ' if is_right else 'MISS'} {'ok  ' if has_line else 'MISS' if lines else '-   '}",
        f"{case['name']:24} {found['attempts']} attempts {found['seconds']:.1f} s",
        factors,
        [place.rpartition("-packages/")[2] for each in places for place in each],
        flush=True,
    )
    theirs = case["kind"] == "leak" and beside_tracemalloc(lines, plain, folder)
    if "shrink" in case:
        small = recrash(folder, "minimize", "job.yaml", "--data", case["shrink"], "-o", "small")
        print(f"     minimize: {small['lines_before']} to {small['lines_after']}", end=" ")
        print(f"{small['unit']} in {small['attempts']} attempts, confirmed: {small['confirmed']}")
    return is_right, has_line, theirs


def beside_tracemalloc(lines, plain, folder):
    command, began = [plain["environment"]["python"], "-c", TRACEMALLOC], time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    named = re.findall("^PLACE (.*)", done.stdout, re.MULTILINE)
    is_right = any(re.search(lines[0], source) for source in named)
    cost = (time.monotonic() - began) / plain["seconds"]
    print(f"     tracemalloc: {'ok' if is_right else 'MISS'}, {cost:.1f} times as long {named}")
    return is_right


if __name__ == "__main__":
    totals = Counter()
    for case in (c for c in CASES if {c["name"], c["kind"]} & set(sys.argv) or not sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            scores = (1, *score(case, folder))
        totals.update({(case["kind"], column): int(each) for column, each in enumerate(scores)})
    for kind in dict.fromkeys(kind for kind, _ in totals):
        cases, factors, lines, theirs = (totals[kind, column] for column in range(4))
        if kind == "control":
            print(f"controls with no cause: {factors} of {cases}")
            continue
        if kind == "result":
            print(f"| {cases} {KINDS[kind]} | the factors | {factors} | |")
        peer = f"tracemalloc: {theirs}" * (kind == "leak")
        print(f"| {cases} {KINDS[kind]} | the place | {lines} | {peer} |")
