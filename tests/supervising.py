"""Fixtures for the tests that make attempts with a real supervisor."""

import contextlib
import functools
import glob
import os
import re
import shutil
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path
from unittest import mock

import psutil
import pytest

from recrash.executors.local import LocalExecutor
from recrash.model.job import Environment, Job, Prepared, Surroundings
from recrash.model.repro import Repro, Step

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def make_job(
    what, *, python=sys.executable, stage=None, seed=1, warm=False, surroundings=None, **repro
):
    """`what` is inline code, a command (a list), a step or a tuple of steps."""
    if isinstance(what, str):
        what = Step(code=textwrap.dedent(what).lstrip("\n"))
    elif isinstance(what, list):
        what = Step(command=tuple(map(str, what)))
    steps = what if isinstance(what, tuple) else (what,)
    repro = Repro("test", steps, **{"timeout": 120.0, **repro})
    prepared = Prepared(repro, Environment(python), stage and str(stage))
    return Job(prepared, seed, Surroundings(**surroundings or {}), warm)


class Supervisor(contextlib.ExitStack):
    """A pool of one. It is forked at the first attempt, so it has what a test has patched."""

    @functools.cached_property
    def _executor(self):
        with mock.patch("recrash.executors.supervisor_pool._may_fork", return_value=True):
            return self.enter_context(contextlib.closing(LocalExecutor(1)))

    def attempt(self, job):
        return self._executor.attempt(job)


@pytest.fixture
def attempt():
    with Supervisor() as supervisor:
        yield lambda what, **options: supervisor.attempt(make_job(what, **options))


@functools.cache
def _interpreters():
    """By minor version: pyenv's, those in RECRASH_TEST_PYTHONS, and install-pythons.sh's."""
    listed = os.environ.get("RECRASH_TEST_PYTHONS", "").split(os.pathsep)
    listed += [f"{p}/bin/python{p.name}" for p in Path(__file__).parents[1].glob(".venv/pythons/*")]
    found = {f"3.{sys.version_info.minor}": sys.executable}
    for path in (*glob.glob(os.path.expanduser("~/.pyenv/versions/3.*/bin/python3.*")), *listed):
        if (version := re.search(r"python(3\.\d+t?)$", path)) and os.access(path, os.X_OK):
            found.setdefault(version[1], path)
    return found


@pytest.fixture(params=[*(f"3.{minor}" for minor in range(7, 15)), "3.14t"])
def python(request):
    return _interpreters().get(request.param) or pytest.skip(f"no Python {request.param} here")


def compile_library(source, folder, *flags, compiler="g++"):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    library = folder / f"lib{Path(source).stem}.so"
    command = [compiler, "-O1", "-shared", "-fPIC", "-pthread", source, "-o", library, *flags]
    subprocess.run(command, check=True, capture_output=True)
    return library


class Mark:
    """A variable that an attempt's processes inherit, by which any survivor can be found."""

    def __init__(self):
        self.env = {"RECRASH_TEST_MARK": uuid.uuid4().hex}

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if self.env.items() <= process.environ().items():
                    found.append(process)
        return found


@pytest.fixture
def mark():
    mark = Mark()
    yield mark
    for process in mark.processes():
        process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def functions(stack):
    return [frame.function for frame in stack]
