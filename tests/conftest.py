import contextlib
import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from hypothesis import settings

from forkserver import PATIENCE, ForkServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")

os.environ.pop("PYTEST_ADDOPTS", None)  # or it would reach the pytests that tests start
os.environ.pop("GITHUB_ACTIONS", None)  # or `explain` would annotate this repository

if sys.platform != "darwin":
    os.environ["PATH"] += f"{os.pathsep}{Path(__file__).parent / 'platforms/bin'}"

# `&` and nohup leave these ignored, which the processes that the tests signal would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
for ignored in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTERM):
    signal.signal(ignored, signal.SIG_DFL)


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More workers than CPUs, since many tests mostly wait for a pause or a timeout."""
    return (yield) * 3 // 2


@pytest.fixture
def write(tmp_path):
    """write("a/b.py", "text") puts dedented text in the test's folder, and returns its path."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write


ARGV = (sys.executable, "-m", "recrash")
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")  # so a fork would not heed them


class Command:
    """The real command, in the test's folder, with this interpreter as the active environment."""

    def __init__(self, folder, cache, server):
        self.folder = folder
        self.server = server
        self.argv = ARGV
        self.shared = []
        self.env = os.environ | {
            "VIRTUAL_ENV": sys.prefix,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "RECRASH_CACHE": str(cache),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # this environment's would double each attempt
        }
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)

    def share(self, path):
        """From now on, attempts can signal to the test through this real file or folder."""
        self.shared.append(path)
        return path

    def words(self, args):
        words = [str(word) for word in args]
        if words[:1] in (["run"], ["explain"], ["compare"], ["bisect"], ["minimize"]):
            words[1:1] = [f"--share={path}" for path in self.shared]
        return words

    def __call__(self, *args, env=None, cwd=None, input=None):
        words = self.words(args)
        given = {"cwd": cwd or self.folder, "env": self.env | (env or {}), "input": input or ""}
        changed = {name for name, _ in given["env"].items() - os.environ.items()}
        if self.argv != ARGV or any(name.startswith(READ_AT_START) for name in changed):
            done = subprocess.run(
                [*self.argv, *words],
                capture_output=True,
                encoding="utf-8",
                timeout=PATIENCE,
                **given,
            )
        else:
            done = self.server.run(words, **given)
        assert "Traceback" not in done.stderr or "recrash/cli" not in done.stderr, done.stderr
        return done

    def json(self, command, *args, code=None, **options):
        done = self(command, "--format", "json", *args, **options)
        assert done.stdout, done.stderr
        assert code in (None, done.returncode), done.stdout + done.stderr
        return json.loads(done.stdout)

    def start(self, *args, env=None, **options):
        return subprocess.Popen(
            [*self.argv, *self.words(args)],
            cwd=self.folder,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            **options,
        )


@pytest.fixture
def recrash(tmp_path, command_in):
    return command_in(tmp_path)


@pytest.fixture(scope="session")
def command_in(tmp_path_factory):
    """command_in(folder) is `recrash` for a fixture that several tests share."""
    with contextlib.closing(ForkServer()) as server:
        yield lambda folder: Command(folder, tmp_path_factory.getbasetemp() / "cache", server)
