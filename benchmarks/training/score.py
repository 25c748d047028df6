"""Whether recrash gives the guilty line first for each job here: python score.py [NAME ...]

The jobs are model-written after faults that users often report, and the marks are model-labelled.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXPLAIN = ("explain", "--budget", os.environ.get("BUDGET", "90s"))
TORCHRUN = ("--", "torchrun", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2")
RESULT = ("--result-pattern", r"loss (\S+)")
COMMANDS = {
    "torch_validates_alone": (*EXPLAIN, *TORCHRUN),
    "torch_stops_early": (*EXPLAIN, *TORCHRUN),
    "torch_split_first": (*EXPLAIN, *RESULT),
    "tf_noise": (*EXPLAIN, *RESULT),
    "tf_cluster": ("run", "-n", "1", "--timeout", "30s"),
}


def first_place(document):
    if "causes" in document:
        return next((place for cause in document["causes"] for place in cause["places"]), None)
    stacks = (each["crash"]["python_stack"] for each in document["repros"][0]["signatures"])
    return next((f for stack in stacks for f in stack if "-packages" not in f["file"]), None)


def score(job):
    lines = job.read_text().splitlines()
    guilty = next(number for number, line in enumerate(lines, 1) if line.endswith("# guilty"))
    verb, *flags = COMMANDS.get(job.stem, EXPLAIN)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(job, folder)
        began = time.monotonic()
        done = subprocess.run(
            ["recrash", verb, "--format", "json", *flags, job.name],
            cwd=folder,
            env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    place = first_place(json.loads(done.stdout)) if done.stdout else None
    is_right = bool(place) and (Path(place["file"]).name, place["line"]) == (job.name, guilty)
    answer = "right" if is_right else f"wrong: line {place['line']}" if place else "no line"
    print(f"{job.stem:24} {answer:16} {time.monotonic() - began:3.0f} s", flush=True)
    return is_right


if __name__ == "__main__":
    jobs = [job for job in sorted(HERE.glob("*_*.py")) if job.stem in (sys.argv[1:] or [job.stem])]
    print(f"{sum(map(score, jobs))} of {len(jobs)}")
