"""The command, started by a parent that leaves it something unusual."""

import os
import signal
import subprocess
import sys

import pytest

import recrash as library


@pytest.fixture
def from_shell(recrash, write):
    """Runs a line of bash, in which "$@" is the command."""
    write("fine.py", "pass")
    write("broken.yaml", "{code: pass, setup: exit 7}")

    def from_shell(line):
        argv = ["bash", "-c", line, "bash", *recrash.argv]
        return subprocess.run(
            argv, cwd=recrash.folder, env=recrash.env, capture_output=True, text=True
        )

    return from_shell


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ('mkdir gone; cd gone; rmdir ../gone; "$@" run ../fine.py', 3, "current folder is gone"),
        ('"$@" run fine.py -n 1 <&- >&- 2>&-', 0, ""),
        ('"$@" classify - <&-', 0, "no failure"),
        ("trap '' CHLD; exec \"$@\" run broken.yaml", 3, "exited with 7"),
        ('PYTHONOPTIMIZE=2 "$@" --help', 0, "classify"),
        pytest.param(
            '"$@" schema >/dev/full',
            3,
            "No space left",
            marks=pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full"),
        ),
    ],
)
def test_it_works_or_says_why_not(from_shell, line, code, said):
    done = from_shell(line)
    assert done.returncode == code, done.stderr
    assert said in done.stdout + done.stderr
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr


def test_a_fault_of_its_own_does_not_pass_for_a_failing_repro(tmp_path):
    code = "import recrash.api.run, recrash.cli; recrash.api.run.Session = None; recrash.cli.main()"
    argv = [sys.executable, "-c", code, "run", "--", "true"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 3
    assert "TypeError" in done.stderr and "a fault in recrash itself" in done.stderr


def test_a_host_that_ignores_its_children_is_told_so(write, tmp_path):
    repro = write("broken.yaml", "{code: pass, setup: exit 7}")
    before = signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    try:
        (result,) = library.run(repro, results=tmp_path / "store").repros
    finally:
        signal.signal(signal.SIGCHLD, before)
    assert result.verdict == "error" and "ignores SIGCHLD" in result.reason


def test_a_reason_is_given_once(recrash):
    assert recrash("run", "--", "no-such-program").stdout.count("could not be started") == 1


def test_code_with_accents_runs_under_an_ascii_locale(recrash, write):
    write("r.yaml", "name: café\ncode: assert 0, 'größe'\nshare: [out.xml]")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    (repro,) = recrash.json("run", "r.yaml", "-n", 1, env=ascii_only, code=1)["repros"]
    assert repro["signatures"][0]["crash"]["message"] == "größe"
