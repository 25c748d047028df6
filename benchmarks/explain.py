"""Scores `recrash explain` on a folder of ghosts: python benchmarks/explain.py zoo/first/*.py

Each script's first line names its causes, or `none` for a control. It is run as a user would,
in a folder and a HOME of its own, and its recipe is then run from another folder with -j 1.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

RECIPE_ATTEMPTS = 20
ON_DEMAND = 0.95


@dataclass(frozen=True)
class Score:
    name: str
    truth: list[str]
    causes: list[str]
    baseline: str
    recipe_failures: int
    attempts: int
    seconds: float
    load: float

    @property
    def right(self):
        return bool(self.causes) and self.causes[0] in self.truth if self.truth else not self.causes

    def __str__(self):
        return (
            f"{'ok  ' if self.right else 'MISS'} {self.name:20} baseline {self.baseline:6} "
            f"recipe {self.recipe_failures:2}/{RECIPE_ATTEMPTS} {self.attempts:4} attempts "
            f"{self.seconds:4.1f} s  load {self.load:.1f}  {' '.join(self.causes)}"
        )


def recrash(folder, *arguments):
    env = os.environ | {"HOME": str(folder), "VIRTUAL_ENV": sys.prefix}
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
        env.pop(name, None)
    command = [sys.executable, "-m", "recrash", *map(str, arguments), "--format", "json"]
    done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, check=False)
    return json.loads(done.stdout)


def score(script):
    truth = script.read_text(encoding="utf-8").splitlines()[0].split()[2:]
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as elsewhere:
        shutil.copy(script, here)
        recipe, began, load = Path(here, "recipe.yaml"), time.monotonic(), os.getloadavg()[0]
        found = recrash(here, "explain", "--no-patch", script.name, "-o", recipe)
        seconds, failures = time.monotonic() - began, 0
        if found["recipe"]:
            (run,) = recrash(elsewhere, "run", recipe, "-j", 1, "-n", RECIPE_ATTEMPTS)["repros"]
            followed = found["signature"]["id"]
            failures = sum(s["count"] for s in run["signatures"] if s["id"] == followed)
    return Score(
        script.stem,
        [name for name in truth if name != "none"],
        [cause["factor"] for cause in found["causes"]],
        f"{found['baseline_failures']}/{found['baseline_attempts']}",
        *(failures, found["attempts"], seconds, load),
    )


def summarise(scores):
    ghosts, controls = [s for s in scores if s.truth], [s for s in scores if not s.truth]
    on_demand = sum(s.recipe_failures >= ON_DEMAND * RECIPE_ATTEMPTS for s in ghosts)
    print(f"\nright cause first: {sum(s.right for s in ghosts)} of {len(ghosts)}")
    print(f"recipe fails 95% of the time: {on_demand} of {len(ghosts)}")
    print(f"false causes: {sum(not s.right for s in controls)} of {len(controls)} control runs")
    for title, group in (("ghosts", ghosts), ("controls", controls)):
        for unit in ("attempts", "seconds", "load") if group else ():
            values = [getattr(s, unit) for s in group]
            print(
                f"{title}, {unit}: median {statistics.median(values):.1f}, most {max(values):.1f}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scripts", nargs="*", type=Path)
    parser.add_argument("--keep", type=Path, help="add the scores to this file, and sum up all")
    options = parser.parse_args()
    scores = []
    if options.keep and options.keep.exists():
        scores = [Score(**json.loads(line)) for line in options.keep.read_text().splitlines()]
    for script in options.scripts:
        scores.append(score(script))
        print(scores[-1], flush=True)
        if options.keep:
            with options.keep.open("a") as kept:
                print(json.dumps(asdict(scores[-1])), file=kept)
    summarise(scores)


if __name__ == "__main__":
    main()
