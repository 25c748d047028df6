"""What is read from a CI job's log or report, and how `explain --like` starts from it."""

import subprocess
import sys

import pytest

from recrash.model.errors import BadInput
from recrash.parse.ci_job import read_job

XDIST = """\
py311: commands[0]> pytest
PYTHONHASHSEED=111
============================= test session starts ==============================
platform linux -- Python 3.11.2, pytest-8.1.0, pluggy-1.4.0
tests/test_a.py::test_one PASSED                                          [100%]
PYTHONHASHSEED=222
============================= test session starts ==============================
platform darwin -- Python 3.9.18, pytest-7.4.0, pluggy-1.4.0 -- /opt/py-3/bin/python
Using --randomly-seed=77
plugins: xdist-3.5.0, randomly-3.15.0
2 workers [4 items]
[gw0] [ 25%] PASSED tests/test_a.py::test_one[a b]
[gw1] [ 50%] PASSED tests/test_a.py::test_two
[gw0] [ 75%] FAILED tests/test_b.py::TestB::test_three
[gw1] [100%] FAILED tests/test_b.py::test_four
=================================== FAILURES ===================================
_______________________________ TestB.test_three _______________________________
    def test_three(self):
>       {}["key"]
E       KeyError: 'key'

tests/test_b.py:4: KeyError
__________________________________ test_four ___________________________________
    def test_four():
>       1 / 0
E       ZeroDivisionError: division by zero

tests/test_b.py:6: ZeroDivisionError
=========================== short test summary info ============================
FAILED tests/test_b.py::TestB::test_three - KeyError: 'key'
FAILED tests/test_b.py::test_four - ZeroDivisionError: division by zero
"""
DJANGO = """\
Using shuffle seed: 5 (generated)
test_a (app.tests.A.test_a) ... ok
test_b (app.tests.A) ... ERROR

======================================================================
ERROR: test_b (app.tests.A)
----------------------------------------------------------------------
Traceback (most recent call last):
  File "/app/tests.py", line 4, in test_b
    1 / 0
ZeroDivisionError: division by zero
"""


@pytest.mark.parametrize("prefix", ["", "test\tRun tox\t"])
def test_the_failing_session_of_a_stamped_log_is_read(write, prefix):
    lines = enumerate(XDIST.splitlines())
    text = "".join(f"{prefix}2028-02-29T23:59:{n:02}.1234567Z {line}\r\n" for n, line in lines)
    job = read_job(str(write("job.log", text)))
    assert [(each.name, each.crash.type, each.before) for each in job.failed] == [
        ("tests/test_b.py::TestB::test_three", "KeyError", ("tests/test_a.py::test_one[a b]",)),
        ("tests/test_b.py::test_four", "ZeroDivisionError", ("tests/test_a.py::test_two",)),
    ]
    assert (job.python, job.system, job.workers, job.hash_seed) == ("3.9.18", "darwin", 2, 222)
    assert job.seed_options == ("--randomly-seed=77",)
    assert (job.packages["pytest"], job.packages["xdist"]) == ("7.4.0", "3.5.0")
    assert job.time.isoformat(timespec="seconds") == "2028-02-29T23:59:13+00:00"


def test_a_log_of_unittest_is_read(write):
    job = read_job(str(write("job.log", DJANGO)))
    (failed,) = job.failed
    assert (failed.name, failed.before) == ("app.tests.A.test_b", ("app.tests.A.test_a",))
    assert (failed.crash.type, job.seed_options) == ("ZeroDivisionError", ("--shuffle=5",))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('<testsuite><testcase classname="a" name="b"/></testsuite>', "no test failed"),
        ('<testsuite><testcase classname="a" name="b"><fail', "cut short"),
        ('<!DOCTYPE testsuite [<!ENTITY a "b">]><testsuite/>', "entities are not expanded"),
    ],
)
def test_a_report_without_a_failure_is_refused(write, text, problem):
    with pytest.raises(BadInput, match=problem):
        read_job(str(write("report.xml", text)))


@pytest.fixture
def explain(recrash):
    return lambda *flags: recrash.json("explain", "--no-patch", "--budget", "10m", *flags, code=0)


def test_a_report_gives_the_test_and_what_ran_before_it(explain, recrash, write, tmp_path):
    write("test_a.py", "import os\ndef test_victim():\n    assert 'MODE' not in os.environ")
    write("test_b.py", "import os\ndef test_polluter():\n    os.environ['MODE'] = '1'")
    command = [sys.executable, "-m", "pytest", "--junitxml=job.xml", "test_b.py", "test_a.py"]
    subprocess.run(command, cwd=tmp_path, env=recrash.env, capture_output=True)
    found = explain("--like", "job.xml", "--factor", "test_order", "--", "pytest")
    (cause,) = found["causes"]
    assert (cause["test"], cause["tests"]) == (
        "test_a.py::test_victim",
        ["test_b.py::test_polluter"],
    )
    assert "In the job it ran after 1 test." in found["notes"]
    refused = recrash("explain", "--no-patch", "--like", "job.xml", "--", "pytest", "test_b.py")
    assert refused.returncode == 2
    assert "job.xml: the command does not run test_a::test_victim" in refused.stderr


def test_the_jobs_hash_seed_is_tried_and_its_python_compared(explain, recrash, write, tmp_path):
    seeded = recrash.env | {"PYTHONHASHSEED": "4321"}

    def python(*words):
        done = subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=seeded, capture_output=True
        )
        return done.stdout.decode() + done.stderr.decode()

    rare = python("-c", "print(hash('text'))").strip()
    test = f"def test_it(self):\n  self.assertNotEqual(hash('text'), {rare})"
    write("test_a.py", f"import unittest\nclass A(unittest.TestCase):\n {test}")
    header = "PYTHONHASHSEED=4321\n/opt/hostedtoolcache/Python/3.8.1/x64/bin/python\n"
    write("job.log", header + python("-m", "unittest"))
    found = explain("--like", "job.log", "--factor", "hash_seed", "--", "python", "-m", "unittest")
    assert found["causes"][0]["provoking"]["setting"] == 4321
    assert "This machine differs from the job's: Python 3.8.1 there" in str(found["notes"])
