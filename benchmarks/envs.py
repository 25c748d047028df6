"""What it costs to get a repro's environment, beside uv alone: python benchmarks/envs.py

It builds in a temporary cache, from your own package index.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from tabulate import tabulate
from uv import find_uv_bin

PACKAGES, DAY, ROUNDS = ("numpy", "requests"), "2024-01-01", 15
# In a new process each time, so that nothing is remembered.
PREPARE = f"""
import time
from recrash.envs import Preparer
from recrash.model.repro import Repro
started = time.perf_counter()
with Preparer(lambda _: None) as preparer:
    preparer.prepare(Repro("x", (), python="3.11", packages={PACKAGES}, exclude_newer="{DAY}"))
    print(time.perf_counter() - started)
"""


def with_recrash(cache):
    env = os.environ | {"RECRASH_CACHE": cache}
    return float(subprocess.check_output([sys.executable, "-c", PREPARE], env=env))


def with_uv(venv):
    started = time.perf_counter()
    if not os.path.exists(venv):
        subprocess.run([find_uv_bin(), "-q", "venv", "--python", sys.executable, venv], check=True)
    flags = ("--python", venv, "--compile-bytecode", "--exclude-newer", DAY)
    subprocess.run([find_uv_bin(), "-q", "pip", "install", *flags, *PACKAGES], check=True)
    return time.perf_counter() - started


def medians(pairs):
    return [round(1000 * statistics.median(column)) for column in zip(*pairs, strict=True)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as top:
        with_uv(f"{top}/downloads")
        build = [(with_recrash(f"{top}/r{n}"), with_uv(f"{top}/u{n}")) for n in range(3)]
        reuse = [(with_recrash(f"{top}/r0"), with_uv(f"{top}/u0")) for _ in range(ROUNDS)]
    rows = [("build, with the wheels downloaded", *medians(build)), ("reuse", *medians(reuse))]
    print(tabulate(rows, ("median ms", "recrash", "uv pip install")))
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
