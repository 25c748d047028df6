"""recrash installs with no compiler wherever its users are."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Later uploads are ignored, so that they cannot change the result. Move the date when
# pyproject.toml asks for something newer.
AS_OF = "2026-12-31T00:00:00Z"


@pytest.mark.parametrize(
    ("platform", "python"),
    [
        ("x86_64-manylinux_2_28", "3.11"),
        # Wheels come last for the newest Python.
        ("aarch64-manylinux_2_28", "3.14"),
        ("x86_64-unknown-linux-musl", "3.14"),
        ("x86_64-apple-darwin", "3.14"),
        ("aarch64-apple-darwin", "3.14"),
        ("x86_64-pc-windows-msvc", "3.14"),
    ],
)
def test_every_dependency_has_a_wheel(platform, python):
    extras = [] if "musl" in platform else ["--extra=tensorflow"]
    target = [f"--python-platform={platform}", f"--python-version={python}", "--only-binary=:all:"]
    command = [sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", *target, *extras]
    command += [f"--exclude-newer={AS_OF}"]
    command += [f"--python={sys.executable}"]  # or it would try to fetch that version
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ("pystack==" in done.stdout) == ("linux" in platform)


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target=wheel",
        f"--directory={tmp_path}",
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    files = (path for path in (ROOT / "runner/recrash").rglob("*.*") if path.suffix != ".pyc")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {str(path.relative_to(ROOT / "runner")) for path in files} <= {*wheel.namelist()}
