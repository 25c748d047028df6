import contextlib
import json
import os
import subprocess
import sys
import time

import pytest

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


class Cluster:
    """A real scheduler and workers. Each machine has its own temporary folder and cache."""

    def __init__(self, folder, *flags):
        self.folder = folder
        self.processes = []
        self.scheduler = self._start(
            "scheduler", "scheduler", "--port", "0", "--scheduler-file", "../address", *flags
        )
        self.address = until(self._address)

    def add_worker(self, machine, *flags, env=None):
        before = self._joined()
        arguments = (self.address, "--nthreads", "1", "--memory-limit", "0", *flags)
        worker = self._start(machine, "worker", *arguments, env=env)
        until(lambda: self._joined() > before)
        return worker

    def leftovers(self):
        return list(self.folder.glob("*/tmp/recrash-*"))

    def close(self):
        for process in reversed(self.processes):  # A worker may hang if its scheduler goes first.
            process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            process.kill()
            process.wait()

    def _address(self):
        try:
            return json.loads((self.folder / "address").read_text())["address"]
        except (OSError, ValueError):
            return None

    def _joined(self):
        return (self.folder / "scheduler" / "log").read_text().count("Starting worker compute")

    def _start(self, machine, *arguments, env=None):
        home = self.folder / machine
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        own = {
            "MACHINE": machine,
            "TMPDIR": str(home / "tmp"),
            "RECRASH_CACHE": str(home / "cache"),
            "VIRTUAL_ENV": sys.prefix,
            "PIP_CONFIG_FILE": os.devnull,
            "UV_CACHE_DIR": str(home / "uv"),
            "UV_OFFLINE": "1",
        }
        unset = ("PYTHONHASHSEED", "OMP_NUM_THREADS", "PYTHONDONTWRITEBYTECODE")
        inherited = {name: value for name, value in os.environ.items() if name not in unset}
        with open(home / "log", "a") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", arguments[0], *LOOPBACK, *arguments[1:]],
                cwd=home,
                env=inherited | own | (env or {}),
                stdout=log,
                stderr=log,
            )
        self.processes.append(process)
        return process


@pytest.fixture
def wait_for():
    return until


@pytest.fixture
def start_cluster(tmp_path_factory):
    """Starts a scheduler that has no worker yet."""
    pytest.importorskip("distributed")
    started = []

    def start(*flags):
        started.append(Cluster(tmp_path_factory.mktemp("cluster"), *flags))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two machines: `big` has two threads, and a program and a secret that `small` lacks."""
    pytest.importorskip("distributed")
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        tool = cluster.folder / "bin" / "only-on-big"
        tool.parent.mkdir()
        tool.write_text("#!/bin/sh\n")
        tool.chmod(0o755)
        big = {"PATH": f"{tool.parent}:{os.environ['PATH']}", "SITE_TOKEN": "kept-on-the-worker"}
        cluster.add_worker("big", "--nthreads", "2", env=big)
        cluster.add_worker("small", "--no-nanny")
        yield cluster
    finally:
        cluster.close()
