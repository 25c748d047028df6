"""Attempts with `--warm` beside a loop over the same command, start-up included.

    python benchmarks/warm.py [ATTEMPTS…]

The loop's attempts all cost the same, so a few are made before and after, and their time is scaled.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from overhead import JOBS, RECRASH, SCRIPTS, timed, user_environment
from tabulate import tabulate

WORK = {
    "a quick test": ("test_it.py", "def test_it():\n    assert sum(range(100))\n", "pytest -q"),
    "a tiny script": ("tiny.py", SCRIPTS["passing"], "python"),
    "TensorFlow": ("model.py", SCRIPTS["tensorflow"], "python"),
}


def seconds_in_a_loop(command, count, folder):
    loop = f"seq {count} | xargs -P {JOBS} -I@ {command}"
    return timed(loop, folder, user_environment(sys.prefix)).wall


def seconds_warm(command, count, folder):
    flags = f"--warm -n {count} -j {JOBS} --budget 1h --format json"
    run = f"rm -rf results; {RECRASH} run {flags} -- {command} > report.json"
    seconds = timed(run, folder, user_environment(sys.prefix)).wall
    (repro,) = json.loads((folder / "report.json").read_text())["repros"]
    if (repro["attempts"], repro["verdict"], repro["warm"]) != (count, "passed", True):
        sys.exit(f"{run} gave {repro}")
    return seconds


def row(work, count, folder):
    file, source, program = WORK[work]
    (folder / file).write_text(source)
    command, few = f"{program} {file}", min(count, 2 * JOBS if work == "TensorFlow" else 10 * JOBS)
    before = seconds_in_a_loop(command, few, folder)
    warm = seconds_warm(command, count, folder)
    loop = (before + seconds_in_a_loop(command, few, folder)) / (2 * few) * count
    return work, count, f"{loop:.1f} s", f"{warm:.1f} s", f"{loop / warm:.1f}×"


def main():
    counts = list(map(int, sys.argv[1:] or (100, 1000)))
    with tempfile.TemporaryDirectory() as name:
        rows = [row(work, count, Path(name)) for work in WORK for count in counts]
    print(tabulate(rows, headers=("work", "attempts", "loop, scaled", "warm", "speed-up")))
    print(f"\n{JOBS} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
