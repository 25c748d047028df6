"""Downloads a source distribution, and makes an environment in which its tests run."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from uv import find_uv_bin

FOLDER = Path(tempfile.gettempdir()) / "recrash-order-benchmark"
UV = find_uv_bin()
TOOLS = ("pytest==7.4.4", "mock", "pip", "setuptools<58", "wheel")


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
        run(UV, "venv", "--python", python, home / "venv")
        run(UV, "pip", "install", "--compile-bytecode", *tools, *extras)
        source_only = ("--no-deps", "--no-binary", package.partition("==")[0])
        run("pip", "download", *source_only, "--dest", home / "sdist", package)
        shutil.unpack_archive(next((home / "sdist").iterdir()), home / "source")
        run("pip", "install", "--editable", next((home / "source").iterdir()))
        (home / "ready").touch()
    return next((home / "source").iterdir()), env
