"""`run` on a whole suite: each test's own rate."""

import sys

import pytest
from junitparser import JUnitXml

PYTEST = ("--", sys.executable, "-m", "pytest", "-q", "tests")
# It fails in each attempt whose number it divides.
COUNTED = """
    import os, pytest
    with open("count", "a") as file:
        file.write(".")
    @pytest.mark.parametrize("divisor", [1, 2, 3, 7])
    def test_it(divisor):
        assert os.path.getsize("count") % divisor
"""


def counts(repro):
    return {t["id"].rpartition("/")[2]: (t["failures"], t["attempts"]) for t in repro["tests"]}


def test_every_failure_of_an_attempt_counts(recrash, suite, write):
    suite(a=COUNTED)
    write("count", "")
    (repro,) = recrash.json("run", "-n", 6, "-j", 1, "--share", "count", *PYTEST, code=1)["repros"]
    assert repro["name"] == "pytest tests"
    assert [(t["id"][-3:], t["verdict"], t["failures"]) for t in repro["tests"]] == [
        ("[2]", "flaky", 3),
        ("[3]", "flaky", 2),
        ("[1]", "failing", 6),
    ]
    test = repro["tests"][0]["id"]
    (junit,) = JUnitXml.fromstring(recrash("report", "--format", "junit").stdout.encode())
    assert test in [case.name for case in junit]
    assert test in recrash("report", "--format", "html").stdout
    (point,) = recrash.json("history", test)["repros"][0]["points"]
    assert (point["failures"], point["attempts"]) == (3, 6)


@pytest.mark.parametrize("workers", [(), ("-p", "xdist.plugin", "-n", 1)])
@pytest.mark.parametrize(
    ("does", "kind"), [("ctypes.string_at(0)", "signal"), ("time.sleep(999)", "timeout")]
)
def test_a_crash_or_a_hang_is_charged_to_its_test(recrash, suite, does, kind, workers):
    suite(a=f"import ctypes, time\ndef test_fine(): pass\ndef test_dies(): {does}")
    limit = 8 if kind == "timeout" else 100
    done = recrash.json("run", "-n", 1, "--timeout", limit, *PYTEST, *workers, code=1)
    (repro,) = done["repros"]
    assert counts(repro) == {"test_a.py::test_dies": (1, 1)}
    assert repro["tests"][0]["signatures"][0]["crash"]["kind"] == kind


def test_a_traceback_that_is_handed_on_apart_from_its_exception_is_kept(recrash, suite):
    as_twisted_does = """
        import sys, unittest
        class TestIt(unittest.TestCase):
            def test_it(self):
                raise KeyError
            def run(self, result):
                try:
                    self.test_it()
                except KeyError as error:
                    kind, _, traceback = sys.exc_info()
                    result.addError(self, (kind, error.with_traceback(None), traceback))
    """
    suite(a=as_twisted_does)
    (repro,) = recrash.json("run", "-n", 1, *PYTEST, code=1)["repros"]
    assert repro["tests"][0]["signatures"][0]["crash"]["python_stack"][0]["function"] == "test_it"


def test_phases_are_told_apart_in_a_yaml_repro(recrash, suite, write):
    phases = """
        import pytest
        @pytest.fixture
        def early(): raise KeyError
        @pytest.fixture
        def late():
            yield
            raise OSError
        def test_setup(early, given): pass
        def test_teardown(late, given): pass
    """
    suite(a=phases, b="import not_there")
    write("suite.yaml", "module: pytest\nargs: [tests, --continue-on-collection-errors]")
    (repro,) = recrash.json("run", "suite.yaml", "-n", 1, code=1)["repros"]
    assert {t["id"]: t["signatures"][0]["phase"] for t in repro["tests"]} == {
        "tests/test_a.py::test_setup": "setup",
        "tests/test_a.py::test_teardown": "teardown",
        "tests/test_b.py": "collection",
    }


def test_a_newly_failing_test_is_news_beside_one_that_always_failed(recrash, suite, write):
    suite(a="def test_old(): assert False", z="def test_new(): pass")
    recrash("run", "-n", 2, *PYTEST)
    write("tests/test_z.py", "def test_new(): raise KeyError")
    (repro,) = recrash.json("run", "-n", 2, *PYTEST, code=1)["repros"]
    assert [test["change"] for test in repro["tests"]] == [None, "new"]
    assert "test_new failed 2/2" in repro["change_summary"]
