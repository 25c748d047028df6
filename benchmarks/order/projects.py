"""Downloads a source distribution, and makes an environment in which its tests run."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

import recrash

FOLDER = Path(tempfile.gettempdir()) / "recrash-order-benchmark"
UV = find_uv_bin()
TOOLS = ("pytest==7.4.4", "mock", "pip", "setuptools<58", "wheel")


def interpreter(python):
    """The path of the one that recrash finds or fetches for a repro with this `python`."""
    with tempfile.TemporaryDirectory() as folder:
        repro = Path(folder, "python.yaml")
        repro.write_text(json.dumps({"python": python, "code": "pass"}))
        (made,) = recrash.run(repro, attempts=1, results=f"{folder}/store").repros
    if made.reason:
        sys.exit(made.reason)
    return made.environment.python


def project(package, extras=(), python="3.8", tools=TOOLS, parent=FOLDER):
    """Its folder, and variables that put its environment first. Kept for the next run."""
    home = parent / package
    env = os.environ | {
        "VIRTUAL_ENV": f"{home}/venv",
        "PATH": f"{home}/venv/bin:{os.environ['PATH']}",
    }
    env.pop("PYTHONDONTWRITEBYTECODE", None)

    def run(*words):
        subprocess.run(words, env=env, check=True, capture_output=True)

    if not (home / "ready").exists():
        shutil.rmtree(home, ignore_errors=True)
        run(UV, "venv", "--python", interpreter(python), home / "venv")
        run(UV, "pip", "install", "--compile-bytecode", *tools, *extras)
        source_only = ("--no-deps", "--no-binary", package.partition("==")[0])
        run("pip", "download", *source_only, "--dest", home / "sdist", package)
        shutil.unpack_archive(next((home / "sdist").iterdir()), home / "source")
        run("pip", "install", "--editable", next((home / "source").iterdir()))
        (home / "ready").touch()
    return next((home / "source").iterdir()), env
