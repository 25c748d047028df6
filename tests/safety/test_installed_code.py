"""Whose code a file is, as the package says it and as the child helper's own copy does."""

import os
import runpy
from pathlib import Path

import pytest

import recrash
from recrash.workspace.paths import is_in_package, is_installed, is_standard_library, short_path

CHILD = Path(recrash.__file__).with_name("child")
STANDARD = os.path.dirname(os.__file__)
FILES = {
    f"{STANDARD}/json/decoder.py": "standard",
    "<frozen importlib._bootstrap>": "standard",
    f"{STANDARD}/site-packages/numpy/a.py": "package",
    "/usr/lib/python3/dist-packages/numpy/a.py": "package",
    "/srv/.venv/lib64/python3.14t/site-packages/numpy/a.py": "package",
    "/srv/shop/train.py": "own",
    "/srv/shop/lib/python_tools/a.py": "own",
    "/srv/shop-packages/cart/a.py": "own",
    "train.py": "own",
}


@pytest.mark.parametrize(("path", "whose"), FILES.items())
def test_the_child_helper_agrees(path, whose):
    (tools,) = (f for f in CHILD.rglob("*.py") if b"\ndef is_own(" in f.read_bytes())
    is_own = runpy.run_path(str(tools))["is_own"]
    assert is_own(path) == (not is_installed(path)) == (whose == "own")
    assert is_in_package(path) == (whose == "package")
    assert is_standard_library(path) == (whose == "standard")
    assert short_path(path) == ("numpy/a.py" if whose == "package" else path)


def test_a_path_from_a_windows_log():
    path = r"C:\Python312\Lib\site-packages\numpy\a.py"
    assert (is_installed(path), short_path(path)) == (True, r"numpy\a.py")
