"""A rerun hides no failure, and a skipped subtest hides no pass."""

import sys

import pytest

# Each imitates how one plugin reports a try that it will repeat.
PLUGIN = """
    import pytest
    from _pytest.runner import runtestprotocol

    def pytest_runtest_protocol(item, nextitem):
        for is_last in (False, True):
            if STARTS_ANEW or not is_last:
                item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
            reports = runtestprotocol(item, nextitem=nextitem, log=False)
            repeats = not is_last and any(report.failed for report in reports)
            for report in reports:
                if repeats and report.failed and not OUTCOME:
                    continue
                report.outcome = OUTCOME if repeats and report.failed else report.outcome
                item.ihook.pytest_runtest_logreport(report=report)
            if STARTS_ANEW or not repeats:
                item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
            if not repeats:
                return True
    OUTCOME, STARTS_ANEW = {}
"""
PLUGINS = {"rerunfailures": ("rerun", True), "flaky": (None, True), "retry": ("retried", False)}
FAILS_ONCE = """
    errors = [ConnectionError("only the first time")]
    def test_again():
        if errors: raise errors.pop()
    def test_sound(): pass
"""
SUBTESTS = """
    import unittest
    class Cases(unittest.TestCase):
        def test_first_is_skipped(self):
            with self.subTest(1): self.skipTest("not here")
            with self.subTest(2): pass
"""


def only_attempt(recrash):
    (example,) = recrash.json("show")["examples"]
    return example["attempt"]


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_test_that_failed_and_was_rerun_has_failed(recrash, write, plugin):
    write("conftest.py", PLUGIN.format(PLUGINS[plugin]))
    write("test_it.py", FAILS_ONCE)
    printed = recrash("run", "-n", 1, "--", "pytest").stdout
    assert "a plugin ran the test again: test_it.py::test_again" in printed
    attempt = only_attempt(recrash)
    assert "2 passed" in attempt["output"]
    again, sound = attempt["tests"]
    assert (again["outcome"], sound["outcome"]) == ("failed", "passed")
    assert again["crash"]["message"] == "only the first time"
    assert (attempt["outcome"], attempt["signature"]) == ("failed", again["signature"])


def test_a_subtest_that_is_skipped_hides_neither_a_pass_nor_a_failure(recrash, write):
    pytest.importorskip("_pytest.subtests")
    write("test_it.py", SUBTESTS + """
        def test_then_one_fails(self):
            with self.subTest(1): self.skipTest("not here")
            with self.subTest(2): {}["key"]
        def test_then_it_dies(self):
            with self.subTest(1): self.skipTest("not here")
            __import__("os")._exit(3)
    """)  # fmt: skip
    recrash("run", "-n", 1, "--", "pytest", "-k", "skipped or fails")
    passed, failed = only_attempt(recrash)["tests"]
    assert (passed["outcome"], failed["crash"]["type"]) == ("passed", "KeyError")
    recrash("run", "-n", 1, "--", "pytest", "-k", "dies")
    assert only_attempt(recrash)["tests"][0]["phase"] == "call"


def test_nor_does_it_under_unittest(recrash, write):
    write("test_it.py", SUBTESTS)
    (repro,) = recrash.json("run", "-n", 1, "--", sys.executable, "-m", "unittest")["repros"]
    assert repro["verdict"] == "passed"
