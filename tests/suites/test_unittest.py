"""Suites that `python -m unittest` and Django's runner run."""

import shlex
import subprocess
import sys

import pytest

UNITTEST = ("--", sys.executable, "-m", "unittest")
OUTCOMES = """
    import os, unittest
    class Inner(unittest.TestCase):
        def runTest(self): self.fail()
    class A(unittest.TestCase):
        def test_passes(self): pass
        def test_fails(self): self.assertEqual(1, 2)
        def test_logs(self):
            with self.assertLogs(): pass
        def test_skipped(self): self.skipTest("no")
        @unittest.expectedFailure
        def test_expected(self): 1 / 0
        @unittest.expectedFailure
        def test_unexpected(self): pass
        def test_subtests(self):
            for n in range(3):
                with self.subTest(n): self.assertTrue(n != 1)
        def test_runs_a_suite(self, inner=Inner):
            unittest.TestSuite([inner()]).run(unittest.TestResult())
    del Inner
    class B(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise OSError
        def test_one(self): pass
    class Z(unittest.TestCase):
        def test_dies(self): os.abort()
        def test_never_begun(self): 1 / 0
"""


def test_each_test_has_its_own_result(recrash, write):
    write("test_a.py", "import missing")
    write("test_b.py", OUTCOMES)
    (result,) = recrash.json("run", "-n", 2, *UNITTEST)["repros"]
    names = (
        "A::test_fails A::test_logs A::test_unexpected A::test_subtests B::test_one Z::test_dies"
    )
    failed = ["test_a.py", *(f"test_b.py::{name}" for name in names.split())]
    assert {test["id"]: test["failures"] for test in result["tests"]} == dict.fromkeys(failed, 2)
    assert "AssertionError in test_logs" in str(result["tests"])


def test_a_victim_gets_its_polluter_its_line_and_a_command(recrash, write, tmp_path):
    start = "import unittest, state\nclass Case(unittest.TestCase):\n    def test_it(self):\n"
    write("state.py", "mode = 'plain'")
    write("test_a.py", f"{start}        pass")
    write("test_b.py", f"{start}        self.assertEqual(state.mode, 'plain')")
    write("test_c.py", f"{start}        state.mode = 'odd'")
    flags = ("--test", "test_b.Case.test_it", "--factor", "test_order", "--budget", "10m")
    (cause,) = recrash.json("explain", "--no-patch", *flags, *UNITTEST, code=0)["causes"]
    assert (cause["tests"], cause["leaked"]) == (["test_c.py::Case::test_it"], ["state.mode"])
    assert [(place["file"], place["line"]) for place in cause["places"]] == [("test_c.py", 4)]
    plain = subprocess.run(shlex.split(cause["command"]), cwd=tmp_path, capture_output=True)
    assert b"Ran 2 tests" in plain.stderr
    assert b"failures=1" in plain.stderr


@pytest.mark.parametrize("parallel", ["1", "2"])
def test_djangos_tests_are_seen_and_ordered(recrash, write, parallel):
    pytest.importorskip("django")
    database = {"default": {"ENGINE": "django.db.backends.sqlite3"}}
    write("settings.py", f"SECRET_KEY = 'x'\nDATABASES = {database}")
    source = """
        from django.test import TestCase
        seen = []
        class A(TestCase):
            def test_first(self): self.assertFalse(seen)
        class B(TestCase):
            def test_second(self): seen.append(1)
    """
    write("test_app.py", source)
    first, second = "test_app.py::A::test_first", "test_app.py::B::test_second"
    command = ["python", "-m", "django", "test", "--settings=settings", f"--parallel={parallel}"]
    write("r.yaml", f"command: {command}\ntest: {first}\nfactors:\n test_order: {[second, first]}")
    assert recrash.json("run", "r.yaml", "-n", 1)["repros"][0]["failures"] == 1
    write("r.yaml", f"command: {command}\ntest: {second}")
    assert recrash.json("run", "r.yaml", "-n", 1)["repros"][0]["verdict"] == "passed"


def test_no_order_is_blamed_that_django_never_makes(recrash, write):
    pytest.importorskip("django")
    database = {"default": {"ENGINE": "django.db.backends.sqlite3"}}
    write("settings.py", f"SECRET_KEY = 'x'\nDATABASES = {database}")
    source = """
        from django.test import TestCase, TransactionTestCase
        rows = ["from a migration"]
        class A(TransactionTestCase):
            def test_flushes(self): rows.clear()
        class B(TestCase):
            def test_reads(self): self.assertTrue(rows)
    """
    write("test_app.py", source)
    flags = ("--test", "test_app.B.test_reads", "--factor", "test_order", "--budget", "5m")
    command = ("python", "-m", "django", "test", "--settings=settings")
    found = recrash.json("explain", *flags, "--", *command, code=0)
    assert (found["causes"], found["signature"]) == ([], None)
