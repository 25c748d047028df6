import os
import shutil
import sys

import pytest

from recrash.model.attempt import Outcome
from recrash.supervise.process import helper
from supervising import linux_only


@pytest.fixture
def hooks(tmp_path, monkeypatch, write):
    shutil.copytree(helper.HELPER, tmp_path / "child")
    write(
        "child/hooks/greet.py",
        "import builtins\ndef install(setting): builtins.GREETING = setting.upper()",
    )
    monkeypatch.setattr(helper, "HELPER", str(tmp_path / "child"))


@pytest.mark.parametrize("warm", [False, True])
def test_a_hook_reaches_the_repro_and_the_pythons_it_starts(attempt, hooks, warm):
    code = """
        import subprocess, sys
        print(GREETING, any("helper" in entry for entry in sys.path))
        subprocess.run([sys.executable, "-c", "print(GREETING)"])
    """
    made = attempt(code, warm=warm, surroundings={"hooks": {"greet": "hi"}})
    assert made.output == "HI False\nHI\n"


def test_a_hook_reaches_a_plain_command_and_only_then_is_its_environment_changed(attempt, hooks):
    command = ["sh", "-c", f"{sys.executable} -c 'print(GREETING)'"]
    assert attempt(command, surroundings={"hooks": {"greet": "hi"}}).output == "HI\n"
    assert "/helper" not in attempt(["env"]).output


def test_a_hook_that_is_missing_or_fails_is_an_error(attempt, hooks):
    assert "no hook called 'absent'" in attempt("", surroundings={"hooks": {"absent": 1}}).reason
    assert "AttributeError" in attempt("", surroundings={"hooks": {"greet": 1}}).reason


def test_the_surroundings_variables_beat_the_repros(attempt):
    code = "import os; print(os.environ['A'], os.environ['B'])"
    made = attempt(code, env={"A": "1", "B": "1"}, surroundings={"env": {"B": "2"}})
    assert made.output == "1 2\n"


@linux_only
def test_fixed_addresses_last_for_one_attempt(attempt):
    code = "print(id(None), open('/proc/self/personality').read())"
    fixed = [attempt(code, surroundings={"fixed_addresses": True}) for _ in "12"]
    if fixed[0].outcome == Outcome.ERROR:
        pytest.skip(fixed[0].reason)
    assert fixed[0].output == fixed[1].output and "00040000" in fixed[0].output
    assert "00040000" not in attempt(code).output


@linux_only
def test_busy_neighbours_share_the_attempts_cpus_and_end_with_it(attempt):
    code = """
        import os
        others = set(map(int, open(f"/proc/{os.getppid()}/task/{os.getppid()}/children").read().split()))
        print(len(os.sched_getaffinity(0)), [os.sched_getaffinity(p) == os.sched_getaffinity(0) for p in others])
    """  # noqa: E501
    made = attempt(code, surroundings={"cpus": 1, "busy_neighbours": 2})
    assert (made.output, made.notes) == ("1 [True, True, True]\n", ())
    assert attempt(code).output == f"{len(os.sched_getaffinity(0))} [True]\n"


def test_copies_run_together_and_any_failure_counts(attempt, tmp_path):
    code = f"""
        import os, time
        assert os.listdir() == []
        open("mine", "x")
        os.mkdir("{tmp_path}/" + str(os.getpid()))
        while len(os.listdir("{tmp_path}")) < 3: time.sleep(0.01)
        if max(map(int, os.listdir("{tmp_path}"))) == os.getpid():
            print("the last one")
            os.abort()
    """
    made = attempt(code, surroundings={"copies": 3})
    assert (made.crash.signal, made.output) == ("SIGABRT", "the last one\n")


def test_rehearsals_leave_their_state_in_a_private_home(attempt):
    code = """
        import os, tempfile
        folders = os.path.expanduser("~"), tempfile.gettempdir(), "."
        print([len(os.listdir(folder)) for folder in folders])
        for folder in folders: tempfile.mkstemp(dir=folder)
    """
    assert attempt(code, surroundings={"private_home": True}).output == "[0, 0, 0]\n"
    made = attempt(code, surroundings={"private_home": True, "rehearsals": 2})
    assert made.output == "[2, 2, 2]\n"
