"""Orders of tests, as forks of a pytest that has collected them."""

import sys
from dataclasses import replace

import pytest

from supervising import Supervisor, linux_only, make_job

pytestmark = linux_only
TESTS = """
    import ctypes, logging, os, random, sys
    {at_import}
    log = logging.Logger("made at import")
    log.addHandler(logging.StreamHandler())
    seen = []
    def test_pollutes():
        seen.append(open("flag", "w"))
    def test_checks():
        assert not seen and not os.path.exists("flag")
    def test_draws():
        raise ValueError(random.random())
    def test_dies():
        log.error("last words")
        ctypes.string_at(8)
"""
SESSION = """
    def note(what):
        with open("shared/sessions", "a") as file:
            print(what, file=file)
    def pytest_sessionstart(): note("began")
    def pytest_sessionfinish(): note("ended")
"""


@pytest.fixture
def order(write, tmp_path, monkeypatch):
    monkeypatch.setattr("recrash.supervise.warm.parent.SERVICE_PER_START", 10**9)

    def order(*names, warm=True, **asked):
        tests = tuple(f"test_it.py::test_{name}" for name in names)
        job = make_job(
            [sys.executable, "-m", "pytest", "-q"],
            cwd=str(tmp_path),
            env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            share=(str(tmp_path / "shared"),),
            test=tests[-1],
            warm=warm,
            surroundings={"test_order": tests, "after_collection": True, "fresh_view": True}
            | asked,
        )
        return supervisor.attempt(replace(job, prepared=replace(job.prepared, id="the same")))

    write("conftest.py", SESSION)
    write("shared/sessions", "")
    with Supervisor() as supervisor:
        yield order


def test_forks_share_one_session_and_nothing_else(order, write, tmp_path):
    write("test_it.py", TESTS.format(at_import=""))
    made = [order("pollutes", "checks"), order("checks"), order("draws"), order("draws")]
    assert [(each.outcome, each.warm) for each in made[:2]] == [("failed", True), ("passed", True)]
    assert made[2].crash.message != made[3].crash.message
    died = order("dies")
    assert (died.crash.signal, died.warm) == ("SIGSEGV", True)
    assert "test_dies" in [frame.function for frame in died.crash.python_stack]
    assert "last words" in died.output
    assert (tmp_path / "shared/sessions").read_text().split() == ["began"]
    assert not order("checks", warm=False).warm
    assert (tmp_path / "shared/sessions").read_text().split() == ["began", "ended"] * 2


def test_an_order_can_end_at_the_first_failure_of_its_last_test(order, write):
    write("test_it.py", TESTS.format(at_import=""))
    made = order("checks", "pollutes", "checks", "dies", "checks", order_ends_on="failed")
    assert [test.outcome for test in made.tests] == ["passed", "passed", "failed"]
    assert made.outcome == "failed"


@pytest.mark.parametrize(
    ("at_import", "why"),
    [
        ("random.seed(0)", "generator of `random`"),
        ("source = open(__file__)", "test_it.py open"),
        ("os.mkdir('made')", "wrote files"),
        ("import mmap; counter = mmap.mmap(-1, 8)", "mapped memory"),
        ("import _thread, time; _thread.start_new_thread(time.sleep, (99,))", "threads"),
    ],
)
def test_what_a_fork_would_change_gets_a_fresh_interpreter(order, write, at_import, why):
    write("test_it.py", TESTS.format(at_import=at_import))
    made = order("checks")
    assert (made.outcome, made.warm) == ("passed", False)
    assert why in made.notes[-1]


def test_a_fork_draws_what_a_fresh_interpreter_does_with_that_seed(order, write):
    source = "import random, numpy.random\nnumpy.set_printoptions(threshold=5)\n"
    source += "def test_draws():\n    raise ValueError(random.random(), numpy.random.rand())"
    write("test_it.py", source)
    asked = [(1, True), (2, True), (1, False)]
    made = [order("draws", warm=warm, hooks={"random_seed": seed}) for seed, warm in asked]
    assert [each.warm for each in made] == [True, True, False]
    assert made[0].crash.message == made[2].crash.message != made[1].crash.message


def test_a_test_fails_if_its_own_file_cannot_be_collected(order, write):
    write("test_it.py", TESTS.format(at_import="1 / 0"))
    made = order("checks", warm=False)
    assert (made.outcome, made.crash.type) == ("failed", "ZeroDivisionError")
