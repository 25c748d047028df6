"""Scores the line that `recrash explain` names, on bugs in released packages.

python benchmarks/places.py [NAME...]

Each is explained once with the default budget, and its recipe is then run 20 times.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

CASES = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
RECIPE_ATTEMPTS = 20


def recrash(folder, *arguments):
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [sys.executable, "-m", "recrash", *map(str, arguments), "--format", "json"]
    done = subprocess.run(command, cwd=folder, env=env, input=b"", stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def score(case, folder):
    """Whether a right line came first or second, and whether the recipe fails 9 times in 10."""
    Path(folder, "bug.py").write_text(case["code"])
    repro = {key: case[key] for key in ("python", "packages") if key in case}
    Path(folder, "bug.yaml").write_text(yaml.safe_dump({"script": "bug.py", **repro}))
    recrash(folder, "run", "bug.yaml", "-n", 1, "--results", "only-to-build")
    found = recrash(folder, "explain", "--no-patch", "bug.yaml", "-o", "recipe.yaml")
    places = [place for cause in found["causes"] for place in cause["places"]]
    places = [place for place in places if place.get("role") != "meanwhile"]
    failures = 0
    if found["recipe"]:
        (run,) = recrash(folder, "run", "recipe.yaml", "-n", RECIPE_ATTEMPTS)["repros"]
        failures = sum(each["count"] for each in run["signatures"] if each["expected"])
    pattern = case.get("line")
    right = (
        any(re.search(pattern, p["source"]) for p in places[:2]) if pattern else not found["causes"]
    )
    print(
        f"{'ok  ' if right else 'MISS'} {case['name']:26} recipe {failures:2}/{RECIPE_ATTEMPTS}",
        f"baseline {found['baseline_failures']}/{found['baseline_attempts']}",
        f"{found['attempts']} attempts {found['seconds']:.1f} s",
        [(cause["factor"], cause["condition"] or cause["shared"]) for cause in found["causes"]],
        [f"{Path(p['file']).name}:{p['line']} {p['source']}" for p in places],
        flush=True,
    )
    return right, failures >= 0.9 * RECIPE_ATTEMPTS


if __name__ == "__main__":
    bugs, controls = [], []
    for case in (case for case in CASES if case["name"] in sys.argv or not sys.argv[1:]):
        with tempfile.TemporaryDirectory() as folder:
            (bugs if "line" in case else controls).append(score(case, folder))
    lines, recipes = (sum(each[column] for each in bugs) for column in (0, 1))
    print(f"| {len(bugs)} races, dates, sets and draws | the line, first or second | {lines} | |")
    print(f"| the same | a recipe that fails 18 times in 20 | {recipes} | |")
    print(f"controls with no cause: {sum(right for right, _ in controls)} of {len(controls)}")
