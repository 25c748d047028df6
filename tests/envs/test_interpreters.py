import importlib.metadata
import os
import platform
import subprocess
import sys
import sysconfig

import pytest
from packaging.utils import canonicalize_name

from recrash.envs import prune, skip_reason
from recrash.envs.interpreters import installed_packages
from recrash.model.errors import CannotRun
from recrash.model.repro import Repro

BASE = os.path.realpath(sys.executable)
MINOR = "{}.{}".format(*sys.version_info)


@pytest.fixture
def program(write):
    def program(name, lines):
        path = write(name, f"#!/bin/sh\n{lines}\n")
        path.chmod(0o755)
        return path

    return program


@pytest.fixture
def venv(tmp_path):
    subprocess.run([BASE, "-m", "venv", "--without-pip", tmp_path / "my é venv"], check=True)
    next(tmp_path.glob("my*/lib/*/site-packages")).joinpath("Some_Thing-1.5.dist-info").mkdir()
    return tmp_path / "my é venv"


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    """One with no Python to be found."""
    for name in ("PYENV_ROOT", "ASDF_DATA_DIR", "MISE_DATA_DIR", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "nowhere" / "python"))


@pytest.mark.parametrize("variable", ["VIRTUAL_ENV", "CONDA_PREFIX"])
def test_the_active_environment_is_used_as_it_is(environment, venv, monkeypatch, variable):
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv(variable, str(venv))
    found = environment()
    assert (found.python, found.version) == (str(venv / "bin/python"), platform.python_version())
    assert found.packages == {"some-thing": "1.5"}
    assert found.variables["PATH"].startswith(f"{venv}/bin:")


def test_a_shim_is_seen_through(environment, venv, program, monkeypatch):
    shim = program("shims/python3", f'echo chatter; exec "{venv}/bin/python" "$@"')
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("PATH", str(shim.parent))
    assert environment().python == str(venv / "bin/python")


def test_versions_read_from_folder_names_agree_with_importlib():
    site = sysconfig.get_path("purelib")
    installed = importlib.metadata.distributions(path=[site])
    assert installed_packages([site]) == {canonicalize_name(d.name): d.version for d in installed}


def test_a_path_keeps_its_packages_and_a_version_starts_empty(environment, venv):
    assert environment(python=str(venv)).packages == {"some-thing": "1.5"}
    by_version = environment(python=MINOR)
    assert (by_version.version.startswith(f"{MINOR}."), by_version.packages) == (True, {})


@pytest.mark.parametrize(
    ("python", "message"),
    [("/no/such/python", "no interpreter at"), ("3.6", "too old"), ("3.1", "too old")],
)
def test_an_unusable_python_is_named(environment, python, message):
    with pytest.raises(CannotRun, match=message):
        environment(python=python)


def test_a_program_that_is_no_python_is_named(environment, program):
    with pytest.raises(CannotRun, match=r"not a working Python(.|\n)*not today"):
        environment(python=str(program("python", "echo not today; exit 1")))


@pytest.mark.parametrize("place", [".pyenv/versions/3.0.0", "miniforge3/envs/old"])
def test_pyenv_and_conda_are_searched_past_a_dead_shim(
    environment, bare_machine, program, place, said
):
    program(f"bin/python{MINOR}", "exit 127")
    program(f"home/{place}/bin/python{MINOR}", f'exec {BASE} "$@"')
    assert environment(python=MINOR).version == platform.python_version()
    assert not any("fetching" in line for line in said)


def test_with_no_way_to_get_a_python_it_says_how(environment, bare_machine):
    with pytest.raises(CannotRun, match=r"micromamba is not on PATH(.|\n)*pyenv install 3\.9"):
        environment(python="3.9")


def test_a_python_is_fetched_once_and_pruned_last(environment, bare_machine, program, tmp_path):
    program(
        "bin/micromamba",
        f"""echo "$@" >> {tmp_path}/calls
        while [ "$1" != --prefix ]; do shift; done
        {BASE} -m venv --without-pip $2""",
    )
    assert environment(python=MINOR).version == platform.python_version()
    assert environment(python=MINOR, packages=("sprocket",)).packages == {"sprocket": "1.2"}
    (call,) = (tmp_path / "calls").read_text().splitlines()
    assert call.endswith(f"python={MINOR}")
    assert ["interpreters" in each.path for each in prune(0)] == [False, False, True]


def test_what_this_machine_lacks_is_the_reason_to_skip():
    here, other = ("macos", "linux") if sys.platform == "darwin" else ("linux", "macos")
    assert skip_reason(Repro("a", (), platforms=(here, other), requires=("sh",))) is None
    assert f"needs {other}, and this is {here}-" in skip_reason(Repro("a", (), platforms=(other,)))
    assert skip_reason(Repro("a", (), requires=("sh", "no-such"))) == "needs no-such on PATH"
