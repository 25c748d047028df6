"""recrash beside a shell loop and its other peers, on the same scripts and the same cores.

    python benchmarks/overhead.py [--only passing raising segfault tensorflow start-up scale]

Peers take turns within each round, and the median round counts. One that is not installed is
left out: hyperfine, gdb, or pytest with pytest-forked and pytest-repeat (see --pytest).
"""

import argparse
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

SCRIPTS = {
    "passing": "total = sum(range(100))\n",
    "raising": "def ratio(count):\n    return 1 / count\nratio(0)\n",
    "segfault": "import ctypes\ndef peek():\n    ctypes.string_at(8)\npeek()\n",
    "tensorflow": "import tensorflow as tf\ntf.matmul(tf.ones([8, 8]), tf.ones([8, 8]))\n",
}
TEST = "import runpy\ndef test_script():\n    runpy.run_path('script.py', run_name='__main__')\n"
RECRASH = f"{shlex.quote(sys.executable)} -m recrash"
LAUNCHER = Path(__file__).parents[1] / "tests/machines.py"
JOBS = len(os.sched_getaffinity(0))


class Cost(NamedTuple):
    wall: float
    cpu: float
    mebibytes: float  # of the largest process


def user_environment(prefix):
    """With the environment at `prefix` active, and Python's defaults."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    return env | {"VIRTUAL_ENV": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}"}


def bare_environment(folder):
    """Packages with .pth files slow every start, which would flatter any ratio."""
    venv.create(folder / "bare", symlinks=True)
    return user_environment(folder / "bare")


def timed(command, folder, env):
    started = time.perf_counter()
    with subprocess.Popen(
        command, shell=True, cwd=folder, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        complaint = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1, 123):  # 123 is xargs's "some failed"
        sys.exit(f"{command} did not work: {complaint.decode()}")
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - started, cpu, usage.ru_maxrss / 1024)


def recrash_run(count, *flags):
    return f"rm -rf results; {RECRASH} run script.py -n {count} -j {JOBS} {' '.join(flags)}"


def peers(work, count, pytest):
    """Name -> (command, attempts). gdb is too slow to make them all."""
    loop = f"xargs -P {JOBS} -I@"
    # xargs gives up at the first death by a signal, unless a shell stands between.
    script = "sh -c 'python script.py; exit 0'" if work == "segfault" else "python script.py"
    found = {
        "xargs": (f"seq {count} | {loop} {script} 2>/dev/null", count),
        "recrash": (recrash_run(count), count),
    }
    if shutil.which("hyperfine"):
        each = f"hyperfine -N -i -r {count // JOBS} 'python script.py'"
        found["hyperfine"] = (f"seq {JOBS} | {loop} {each}", count)
    plugins = [pytest, "-c", "import pytest_forked, pytest_repeat"]
    if work != "tensorflow" and subprocess.run(plugins, capture_output=True).returncode == 0:
        each = f"{pytest} -m pytest -q --forked --count {count // JOBS} test_script.py"
        found["pytest-forked"] = (f"seq {JOBS} | {loop} {each} 2>/dev/null", count)
    if shutil.which("gdb"):
        few = max(count // 100, JOBS)
        debugger = "gdb -nx -batch -ex run -ex 'thread apply all bt' --args python script.py"
        found["gdb"] = (f"seq {few} | {loop} {debugger} 2>/dev/null", few)
    return found


def compare(work, folder, env, options):
    (folder / "script.py").write_text(SCRIPTS[work])
    (folder / "test_script.py").write_text(TEST)
    count = options.attempts
    if work == "tensorflow":
        count, env = 2 * JOBS, user_environment(sys.prefix)
    commands = peers(work, count, options.pytest)
    if options.release:
        line, attempts = commands["recrash"]
        commands["the release"] = (line.replace(RECRASH, options.release), attempts)
    if sys.platform == "linux":
        line, attempts = commands["recrash"]
        forbidding = f"{shlex.quote(sys.executable)} -S {shlex.quote(str(LAUNCHER))} no-namespaces"
        commands["in a copy"] = (line.replace(RECRASH, f"{forbidding} -- {RECRASH}"), attempts)
    commands = {name: run for name, run in commands.items() if name not in options.without}
    rounds = {name: [] for name in commands}
    for _ in range(options.rounds):
        for name, (command, attempts) in commands.items():
            cost = timed(command, folder, env)
            rounds[name].append(Cost(cost.wall / attempts, cost.cpu / attempts, cost.mebibytes))
    for name, costs in rounds.items():
        pairs = list(zip(costs, rounds["xargs"], strict=True))
        wall = [ours.wall / theirs.wall for ours, theirs in pairs]
        cpu = [ours.cpu / theirs.cpu for ours, theirs in pairs]
        each = statistics.median(cost.wall for cost in costs) * 1000
        yield work, name, f"{each:.1f} ms an attempt", spread(wall), spread(cpu)


def spread(ratios):
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f}–{max(ratios):.2f})"


def start_up(folder, env):
    log = subprocess.run(["python", "-c", SCRIPTS["raising"]], env=env, capture_output=True).stderr
    (folder / "crash.log").write_bytes(log)
    for arguments in ("--help", "classify crash.log"):
        seconds = [timed(f"{RECRASH} {arguments}", folder, env).wall for _ in range(15)]
        yield "start-up", f"recrash {arguments}", f"{statistics.median(seconds):.3f} s", ""


def scale(folder, env):
    """With a command that does nothing, so that recrash's own share is as large as it can be."""
    for count in (10_000, 100_000):
        command = f"rm -rf results; {RECRASH} run -n {count} -j {JOBS} -- true"
        seconds, _, memory = timed(command, folder, env)
        yield (
            "scale",
            f"{count:,} attempts",
            f"{count / seconds:.0f} a second, {memory:.0f} MiB",
            "",
        )


def main():
    parts = [*SCRIPTS, "start-up", "scale"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--without", nargs="+", default=(), metavar="PEER")
    parser.add_argument("--attempts", type=int, default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--pytest", default=sys.executable, help="a Python with its two plugins")
    parser.add_argument("--release", help="the command of another recrash, to run beside this one")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        env = bare_environment(folder)
        timed(f"{RECRASH} run -n 1 -- true", folder, env)  # compiles recrash's own bytecode
        for part in options.only:
            others = {"start-up": start_up, "scale": scale}
            rows += (
                others[part](folder, env) if part in others else compare(part, folder, env, options)
            )
    print(tabulate(rows, headers=("work", "tool", "result", "wall, × xargs", "CPU, × xargs")))
    print(f"\n{JOBS} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
