"""Attempts with `--warm` beside a loop over the same command, start-up included.

    python benchmarks/warm.py [ATTEMPTS…]

The loop's attempts all cost the same, so a few are made before and after, and their time is scaled.
The test is also repeated in one pytest by pytest-flakefinder, alone and with pytest-forked.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from overhead import JOBS, RECRASH, SCRIPTS, timed, user_environment
from tabulate import tabulate
from uv import find_uv_bin

WORK = {
    "a quick test": ("test_it.py", "def test_it():\n    assert sum(range(100))\n", "pytest -q"),
    "a tiny script": ("tiny.py", SCRIPTS["passing"], "python"),
    "TensorFlow": ("model.py", SCRIPTS["tensorflow"], "python"),
    "PyTorch": ("net.py", "import torch\ntorch.ones(8, 8) @ torch.ones(8, 8)\n", "python"),
}
FRAMEWORKS = ("TensorFlow", "PyTorch")
PLUGINS = ("pytest-flakefinder", "pytest-forked")


def environment(folder, *packages):
    """Return the variables of a new environment, which has no plugin to slow the loop."""
    uv, venv = find_uv_bin(), folder / "+".join(("venv", *packages))
    if not venv.exists():
        subprocess.run([uv, "venv", "-q", "--python", sys.executable, venv], check=True)
        install = [uv, "pip", "install", "-q", "--compile-bytecode", "--python", venv]
        subprocess.run([*install, *packages], check=True)
    return user_environment(venv)


def seconds_in_a_loop(command, count, folder, env):
    return timed(f"seq {count} | xargs -P {JOBS} -I@ {command}", folder, env).wall


def seconds_warm(command, count, folder, env):
    flags = f"--warm -n {count} -j {JOBS} --budget 1h --format json"
    run = f"rm -rf results; {RECRASH} run {flags} -- {command} > report.json"
    seconds = timed(run, folder, env).wall
    (repro,) = json.loads((folder / "report.json").read_text())["repros"]
    if (repro["attempts"], repro["verdict"], repro["warm"]) != (count, "passed", True):
        sys.exit(f"{run} gave {repro}")
    return seconds


def rows(work, count, folder):
    file, source, program = WORK[work]
    (folder / file).write_text(source)
    env = user_environment(sys.prefix) if work in FRAMEWORKS else environment(folder, "pytest")
    command = f"{program} {file}"
    few = min(count, JOBS * (2 if work in FRAMEWORKS else 10 if "pytest" in program else 200))
    before = seconds_in_a_loop(command, few, folder, env)
    times = {"--warm": seconds_warm(command, count, folder, env)}
    loop = (before + seconds_in_a_loop(command, few, folder, env)) / (2 * few) * count
    if "pytest" in program:
        repeated = f"{command} --flake-finder --flake-runs {count // JOBS}"
        with_plugins = environment(folder, "pytest", *PLUGINS)
        for plugin, flag in zip(PLUGINS, ("", " --forked"), strict=True):
            times[plugin] = seconds_in_a_loop(repeated + flag, JOBS, folder, with_plugins)
    for tool, seconds in times.items():
        yield work, count, tool, f"{loop:.1f} s", f"{seconds:.1f} s", f"{loop / seconds:.1f}×"


def main():
    counts = list(map(int, sys.argv[1:] or (100, 1000)))
    with tempfile.TemporaryDirectory() as name:
        table = [row for work in WORK for count in counts for row in rows(work, count, Path(name))]
    print(tabulate(table, headers=("work", "attempts", "tool", "loop, scaled", "time", "speed-up")))
    print(f"\n{JOBS} cores, load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
