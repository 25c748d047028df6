"""Suites whose runner is started by another program."""

import socket
import sys
import venv
from pathlib import Path

import pytest

import machines
from recrash.model.job import Copy
from recrash.model.runners import runner_of
from recrash.workspace.intercept.interceptor import can_intercept
from recrash.workspace.view.mirror import Mirror, Plan

pytestmark = pytest.mark.skipif(not can_intercept(), reason="no system call can be intercepted")

# As tox does: it makes an environment, installs into it, and passes on few variables.
INSTALLER = """
    import os, site, subprocess, sys, sysconfig, venv
    open("calls", "a").write(".")
    assert not os.path.islink(".env")
    os.path.exists(".env") or venv.create(".env", symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": os.path.abspath(".env")})
    open(f"{packages}/outer.pth", "w").write(site.getsitepackages()[0])
    open(f"{packages}/installed.py", "w").write("VERSION = 2")
    os.mkdir("reports")
    open("reports/seed", "w").close()
    os.remove("stale")
    env = {"MODE": "wrapped", "PYTHONHASHSEED": "31415926", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    python = os.path.abspath(".env/bin/python")
    sys.exit(subprocess.call([python, "-m", "pytest", "tests"], env=env))
"""
CHECKS = """
    import os, installed
    def test_what_the_wrapper_made():
        assert (installed.VERSION, os.environ["MODE"]) == (2, "wrapped")
        assert "OUTER" not in os.environ and not os.path.exists("stale")
        assert os.environ.get("PYTHONHASHSEED") != "31415926"
        open("reports/out", "w").close()
    def test_broken():
        assert False
"""


def rates(result):
    return {test["id"]: (test["failures"], test["attempts"]) for test in result["tests"]}


@pytest.mark.parametrize("traits", [(), ("no-namespaces",)], ids=["overlay", "copy"])
@pytest.mark.parametrize("has_environment", [False, True], ids=["new", "outdated"])
def test_what_a_wrapper_installs_is_set_up(
    recrash, suite, write, tmp_path, traits, has_environment
):
    suite(a=CHECKS)
    write("wrap.py", INSTALLER)
    write("stale", "")
    write("calls", "")
    old = f".env/lib/python3.{sys.version_info[1]}/site-packages/installed.py"
    if has_environment:
        venv.create(tmp_path / ".env", symlinks=True)
        write(old, "VERSION = 1  # outdated")
    recrash.share(tmp_path / "calls")
    if traits:
        recrash.argv = (sys.executable, machines.__file__, *traits, "--", *recrash.argv)
    command = ("--", "python", "-m", "wrap")
    (result,) = recrash.json("run", "-n", 3, "-j", 1, *command, env={"OUTER": "1"})["repros"]
    assert rates(result) == {"tests/test_a.py::test_broken": (3, 3)}
    assert (tmp_path / "calls").read_text() == "."
    assert (tmp_path / "stale").exists()
    assert not (tmp_path / "reports").exists()
    assert (tmp_path / old).exists() == has_environment
    assert "`python -m wrap` was set-up" in str(result)
    assert ".env" not in str(result["notes"])


def test_a_victim_is_explained_behind_a_script(recrash, suite, write):
    polluter = "import state\ndef test_polluter():\n    state.set_mode('odd')"
    victim = "import state\ndef test_victim():\n    assert state.settings['mode'] == 'plain'"
    suite(a=polluter, z=victim)
    write("test.sh", "env -i PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(which python) -m pytest -q")
    flags = ("--test", "tests/test_z.py::test_victim", "--factor", "test_order", "--budget", "10m")
    (cause,) = recrash.json("explain", "--no-patch", *flags, "--", "sh", "test.sh", code=0)[
        "causes"
    ]
    assert cause["tests"] == ["tests/test_a.py::test_polluter"]
    assert (cause["places"][0]["file"], cause["places"][0]["line"]) == ("state.py", 5)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("sleep 600 &\npython -m unittest\nkill $!", "keeps"),
        ("umask 0\npython -m unittest", "changes the umask"),
        ("python -m unittest\nls", "runs ls afterwards"),
    ],
)
def test_a_wrapper_that_does_more_is_kept(recrash, write, script, reason):
    write("test_a.py", "import unittest\nclass A(unittest.TestCase):\n def test_a(self): 1 / 0")
    write("test.sh", script)
    (result,) = recrash.json("run", "-n", 2, "--", "sh", "test.sh")["repros"]
    assert rates(result) == {"test_a.py::A::test_a": (2, 2)}
    assert f"Each attempt went through it, as it {reason}" in str(result)


def test_only_an_installer_reaches_a_server_that_is_not_shared(recrash, write):
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"import socket; socket.create_connection({server.getsockname()})"
        write("pip.py", connect)
        write("other.py", connect)
        write("test_a.py", "import unittest\nclass A(unittest.TestCase):\n def test_a(self): pass")
        flags = ("--factor", "test_order", "--budget", "10m", "--", "sh", "-ec")
        found = recrash.json(
            "explain", "--no-patch", *flags, "python -m pip install; python -m unittest", code=0
        )
        assert "was set-up" in str(found["notes"])
        server.settimeout(0)
        server.accept()[0].close()
        refused = recrash(
            "explain", "--no-patch", *flags, "python -m other install; python -m unittest"
        )
        assert "--share" in refused.stdout + refused.stderr


@pytest.mark.parametrize(
    ("line", "runner"),
    [
        ("/env/bin/python3.12 -W error -Im pytest -x", "pytest"),
        ("python /env/bin/coverage run --branch -m pytest", "pytest"),
        ("python -m coverage run manage.py test app", "django"),
        ("python -munittest discover", "unittest"),
        ("python manage.py migrate", None),
        ("python -m pip install pytest", None),
        ("python /bin/poetry run python -m pytest", None),
        ("python -c pytest", None),
    ],
)
def test_a_runner_is_known_by_its_command_line(line, runner):
    assert runner_of(line.split()) == runner


def test_a_copy_view_removes_nothing_through_a_folder_that_it_has_put_back(write, tmp_path):
    real, kept = write("project/env/file", "real"), write("kept/file", "kept")
    plan, environment = Plan(), str(real.parent)
    plan.add(str(tmp_path / "project"))
    mirror = Mirror(str(tmp_path / "root"), plan)
    mirror.restore({environment: Copy(str(kept.parent))})
    Path(f"{mirror.root}{real}").unlink()
    mirror.restore({})
    assert real.read_text() == "real"
