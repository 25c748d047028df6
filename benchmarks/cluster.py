"""How many attempts a second one client can feed to a cluster, and how much explain gains.

python benchmarks/cluster.py [STAND-IN ATTEMPTS]
python benchmarks/cluster.py explain
The command, its store, the scheduler and the workers are real, on loopback. Where a row says
"stand-in", each worker thread answers for an attempt without starting a process, because no one
machine has a thousand cores.
"""

import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from distributed import Client

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
SLOW_FLAKE = """
import time
time.sleep(1)
assert next(iter({"cat", "dog"})) == "cat"
"""
STAND_IN = """
import os, time
from recrash.executors import cluster_task
from recrash.executors.cluster_messages import Reply
from recrash.model.attempt import Attempt, Outcome
from recrash.model.crash import Crash, Kind, PythonFrame
from recrash.model.job import Environment

def attempt(seed):
    common = dict(started=time.time(), seconds=1.0, output=f"seed {seed}\\n" * 10, seed=seed)
    if seed % 10:
        return Attempt(Outcome.PASSED, **common)
    stack = tuple(PythonFrame(f"step_{n}", "train.py", n) for n in range(10))
    crash = Crash(Kind.EXCEPTION, type="ValueError", message=f"bad {seed}", python_stack=stack)
    return Attempt(Outcome.FAILED, crash=crash, **common)

def answer(run, batch, *_):
    time.sleep(float(os.environ["PAUSE"]) * len(batch.assignments))
    made = tuple((each.ticket, attempt(each.job.seed)) for each in batch.assignments)
    return Reply(made, None if made else Environment("python"))

cluster_task.pass_on = answer
"""


@contextlib.contextmanager
def cluster(folder, workers, threads, pause=None):
    file = folder / "scheduler.json"
    file.unlink(missing_ok=True)
    (folder / "stand_in.py").write_text(STAND_IN)
    worker = ["worker", "--no-nanny", "--nthreads", str(threads), "--memory-limit", "0"]
    if pause is not None:
        worker += ["--preload", str(folder / "stand_in.py")]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *role, "--scheduler-file", file, *LOOPBACK],
            env=os.environ
            | {"PAUSE": str(pause), "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"},
            stderr=subprocess.DEVNULL,
        )
        for role in [["scheduler", "--port", "0"], *[worker] * workers]
    ]
    try:
        with Client(scheduler_file=file) as client:
            client.wait_for_workers(workers, timeout=120)
            address = client.scheduler.address
        yield address
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait()


def measure(folder, attempts, *flags):
    """Attempts a second, and the client's CPU milliseconds for each. Start-up is included."""
    command = [sys.executable, "-m", "recrash", "run", "tiny.yaml", "-n", str(attempts), *flags]
    with tempfile.TemporaryDirectory() as results:
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        done = subprocess.run(
            [*command, "--results", results, "--format", "json"], cwd=folder, capture_output=True
        )
        after, seconds = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - started
    assert json.loads(done.stdout)["repros"][0]["attempts"] == attempts, done.stderr
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return round(attempts / seconds), round(1000 * cpu / attempts, 2)


def show(work, attempts, rate, cpu=None):
    client = f"; client CPU {cpu} ms each, which allows {1000 / cpu:,.0f} a second" if cpu else ""
    load = f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    print(f"{work}: {attempts:,} attempts at {rate} a second{client} ({load})", flush=True)


def main(folder, attempts):
    (folder / "tiny.yaml").write_text("code: pass")
    for name, pause in (("of 1 s each", 1), ("answering at once", 0)):
        with cluster(folder, workers=4, threads=250, pause=pause) as address:
            figures = measure(folder, attempts, "--scheduler", address)
            show(f"1,000 stand-ins {name}", attempts, *figures)
    with cluster(folder, workers=2, threads=1) as address:
        show("a tiny script, 2 local jobs", 500, measure(folder, 500, "-j", "2")[0])
        show("a tiny script, 2 workers", 500, measure(folder, 500, "--scheduler", address)[0])


def explain(folder):
    """Time to the answer, for a flake that takes a second."""
    (folder / "slow.py").write_text(SLOW_FLAKE)
    command = [sys.executable, "-m", "recrash", "explain", "slow.py", "--budget", "30m"]
    command.append("--no-patch")  # which takes as long as it is given
    for workers in (8, 1) * 5:
        with cluster(folder, workers, threads=1) as address, tempfile.TemporaryDirectory() as store:
            flags = ("--scheduler", address, "--results", store, "--format", "json")
            found = json.loads(subprocess.check_output([*command, *flags], cwd=folder))
        causes = ", ".join(cause["factor"] for cause in found["causes"])
        print(f"{workers} workers: {causes} in {found['seconds']} s, {found['attempts']} attempts")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        if sys.argv[1:] == ["explain"]:
            explain(Path(temporary))
        else:
            main(Path(temporary), int(sys.argv[1]) if sys.argv[1:] else 40_000)
