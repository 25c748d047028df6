"""What reading a crash's stacks costs, beside gdb, and how often a crash in a race is seen.

    python benchmarks/capture.py [small] [tensorflow] [race]

A cost is the time from the script's last line to the end of the attempt, or to gdb's exit. Each
is measured with a new supervisor, so nothing is cached yet, and then again with the same one.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tabulate import tabulate

from recrash.executors.local import LocalExecutor
from recrash.model.job import Environment, Job, Prepared
from recrash.model.repro import Repro, Step

STAMP = "import time; open('stamp', 'w').write(str(time.time()))"
CRASHES = {
    "small": (f"import ctypes\n{STAMP}\nctypes.string_at(8)", 7),
    "tensorflow": (f"import tensorflow as tf\nx = tf.ones([1] * 254)\n{STAMP}\ntf.stack([x])", 1),
}
# One thread faults, without the GIL, and the main thread exits the process 2 ms later.
RACE = """
import ctypes, os, threading, time
strlen, go = ctypes.CDLL(None).strlen, threading.Event()
threading.Thread(target=lambda: (go.set(), strlen(8))).start()
go.wait(); time.sleep(0.002); os._exit(0)
"""


def job(folder, capture):
    repro = Repro(
        "crash", (Step(script="crash.py"),), cwd=str(folder), timeout=300, capture=capture
    )
    repro = replace(repro, real_files=True)  # for its stamp
    return Job(Prepared(repro, Environment(sys.executable)), seed=1)


def since_stamp(folder):
    return time.time() - float((folder / "stamp").read_text())


def with_recrash(folder, capture):
    with closing(LocalExecutor(1)) as supervisor:
        for when in ("first", "again"):
            attempt = supervisor.attempt(job(folder, capture))
            seconds = since_stamp(folder)
            if attempt.captured_by == capture and attempt.crash.python_stack:
                yield f"recrash, {capture}, {when}", seconds


def with_gdb(folder):
    if shutil.which("gdb"):
        orders = ["-nx", "-batch", "-ex", "run", "-ex", "thread apply all bt"]
        began = time.time()
        command = ["gdb", *orders, "--args", sys.executable, "crash.py"]
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        yield "gdb", since_stamp(folder)
        yield "gdb, from its start", time.time() - began


def costs(name, folder):
    code, rounds = CRASHES[name]
    (folder / "crash.py").write_text(code)
    times = {}
    for _ in range(rounds):
        for runs in (
            with_recrash(folder, "ptrace"),
            with_recrash(folder, "core"),
            with_gdb(folder),
        ):
            for tool, seconds in runs:
                times.setdefault(tool, []).append(seconds)
    return [(name, tool, f"{statistics.median(seconds):.3f} s") for tool, seconds in times.items()]


def race(folder, count=200):
    (folder / "crash.py").write_text(RACE)
    with closing(LocalExecutor(1)) as supervisor:
        made = {"ptrace": [], "output": []}
        for _ in range(count):
            for capture, attempts in made.items():
                attempts.append(supervisor.attempt(job(folder, capture)).crash is not None)
    return [
        ("race", f"recrash, {way}", f"{sum(seen)} of {count} seen") for way, seen in made.items()
    ]


def main():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or (*CRASHES, "race"):
            rows += race(Path(folder)) if name == "race" else costs(name, Path(folder))
    print(tabulate(rows, headers=("crash", "tool", "result")))
    print(f"\nload average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
