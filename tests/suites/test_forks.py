"""Forks of a pytest that has collected its tests."""

import sys
import sysconfig
from dataclasses import replace

import pytest

from recrash.model.job import OWN_SEED
from supervising import Supervisor, linux_only, make_job, wait_until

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
def run(tmp_path, monkeypatch):
    """Makes an attempt at the tests in `tmp_path`. Parents are never replaced."""
    monkeypatch.setattr("recrash.supervise.warm.parents.SERVICE_PER_START", 10**9)
    monkeypatch.setattr("recrash.supervise.warm.parents.SECONDS_FOR_VARIETY", 0)

    def job(*words, command=(sys.executable, "-m", "pytest"), **options):
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        options = {"cwd": str(tmp_path), "warm": True, "env": env, **options}
        made = make_job([*command, "-q", *words], **options)
        return replace(made, prepared=replace(made.prepared, id="the same"))

    def run(*words, **options):
        return supervisor.attempt(job(*words, **options))

    with Supervisor() as supervisor:
        run.job, run.supervisor = job, supervisor
        yield run


@pytest.fixture
def order(run, write, tmp_path):
    def order(*names, warm=True, **asked):
        tests = tuple(f"test_it.py::test_{name}" for name in names)
        surroundings = {"test_order": tests, "fresh_view": True} | asked
        share = (str(tmp_path / "shared"),)
        return run(share=share, test=tests[-1], warm=warm, surroundings=surroundings)

    write("conftest.py", SESSION)
    write("shared/sessions", "")
    return order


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
        ("import socket; server = socket.create_server(('127.0.0.1', 0))", "a socket open"),
        ("import mmap; counter = mmap.mmap(-1, 8)", "mapped memory"),
        ("import _thread, time; _thread.start_new_thread(time.sleep, (99,))", "threads"),
    ],
)
def test_what_a_fork_would_change_gets_a_fresh_interpreter(order, write, at_import, why):
    write("test_it.py", TESTS.format(at_import=at_import))
    made = order("checks")
    assert (made.outcome, made.warm) == ("passed", False)
    assert why in made.notes[-1]


@pytest.mark.parametrize("in_scratch", [False, True])
def test_a_fork_fails_as_pytest_itself_would(run, write, tmp_path, in_scratch):
    write("test_it.py", TESTS.format(at_import=""))
    options = {"cwd": None, "stage": tmp_path} if in_scratch else {}
    options["command"] = (sysconfig.get_path("scripts") + "/pytest",)
    forked, again, fresh = (run("-x", warm=warm, **options) for warm in (True, True, False))
    assert (forked.warm, again.warm, fresh.warm) == (True, True, False)
    assert again.crash == fresh.crash and again.crash.exit_code == 1
    assert again.tests == fresh.tests and len(again.tests) == 2
    assert again.modules == fresh.modules


LEFT_OPEN = """
    import asyncio, logging, os, tempfile
    folder, (reader, writer) = tempfile.TemporaryDirectory(), os.pipe()
    log, loop = open("made.log", "x", buffering=1), asyncio.new_event_loop()
    log.write("collected ")
    os.write(writer, b"a")
    def test_it():
        os.mkdir(folder.name + "/once")
        print("ran", file=log)
        assert open("made.log").read() == "collected ran\\n"
        os.write(writer, b"bc")
        assert os.read(reader, 2) == b"ab"
        loop.run_until_complete(loop.run_in_executor(None, int))
        loop.close()
        print("folder", folder.name)
"""


def test_each_fork_has_its_own_of_what_the_collection_wrote_and_left_open(run, write):
    write("test_it.py", LEFT_OPEN)
    fresh = {"warm": False, "surroundings": {"fresh_view": True}}
    made = [run("-s"), run("-s"), run("-s", **fresh), run("-s")]
    assert [each.outcome for each in made] == ["passed"] * 4, made[-1].output
    assert [each.warm for each in made] == [True, True, False, True]
    # The parent has outlived the fresh job.
    assert len({each.output.partition("folder ")[2].split()[0] for each in made}) == 2


DRAWS = """
    import random, numpy.random as npr
    unseeded = [random.Random(), npr.default_rng(), npr.RandomState()]
    seeded = [random.Random(1), npr.default_rng(1), npr.RandomState(1)]
    {at_import}
    def test_draws():
        later = [random, npr, random.Random(), npr.default_rng()]
        raise ValueError(" ".join(str(each.random()) for each in unseeded + seeded + later))
"""


@pytest.mark.parametrize("seeds_globals", [False, True])
def test_a_fork_repeats_what_was_seeded_and_varies_the_rest(run, write, seeds_globals):
    seeding = "random.seed(5); npr.seed(5); random.random(); npr.rand()"
    write("test_it.py", DRAWS.format(at_import=seeding if seeds_globals else ""))
    first, second = (run().tests[0].crash.message.split() for _ in "12")
    repeats = [one == other for one, other in zip(first, second, strict=True)]
    assert repeats == [False] * 3 + [True] * 3 + [seeds_globals] * 2 + [False] * 2
    seeded = {"hooks": {"random_seed": 1}}
    forked, fresh = (run(warm=warm, surroundings=seeded) for warm in (True, False))
    assert forked.warm and forked.tests[0].crash.message == fresh.tests[0].crash.message


@pytest.mark.parametrize("draw", ["random.random(); random.seed(0)", "npr.default_rng().random()"])
def test_a_draw_at_import_refuses_only_a_named_seed(run, write, draw):
    write("test_it.py", DRAWS.format(at_import=draw))
    named, own = (run(surroundings={"hooks": {"random_seed": seed}}) for seed in (1, OWN_SEED))
    assert (named.warm, own.warm) == (False, True) and "needs the seed" in named.notes[-1]


def test_a_fork_goes_on_after_what_an_import_drew(run, write):
    source = "import random\nrandom.getrandbits(24)\ndef test_it(): raise KeyError(random.random())"
    write("test_it.py", source)
    own = {"hooks": {"random_seed": OWN_SEED}}
    forked, fresh = (run(warm=warm, surroundings=own) for warm in (True, False))
    assert forked.warm and forked.crash == fresh.crash


def test_a_fork_can_collect_what_was_made_at_import(run, write):
    source = """
        import gc, weakref
        class Node: pass
        held = [Node()]
        held[0].itself = held[0]
        def test_it():
            gone = weakref.ref(held.pop())
            gc.collect()
            assert gone() is None
    """
    write("test_it.py", source)
    made = run()
    assert (made.outcome, made.warm) == ("passed", True)


def test_a_forks_hooks_reach_its_subprocesses_and_no_later_fork(run, write):
    source = "import subprocess, sys\ndef test_it():\n    subprocess.run([sys.executable, '-c', "
    write("test_it.py", source + "'import time; print(time.gmtime().tm_year)'])")
    assert "2001" in run("-s", surroundings={"hooks": {"clock": "2001-06-01T00:00:00"}}).output
    assert "2001" not in run("-s").output


def test_a_parent_outlives_a_cancelled_job_and_gets_the_jobs_that_it_can_serve(
    run, write, tmp_path
):
    started = write("shared/started", "")
    source = """
        import os, time
        PARENT = os.getpid()
        def test_it():
            with open("shared/started", "a") as file:
                print(PARENT, file=file)
            time.sleep(600 * ("RECRASH_HOOKS" in os.environ))
    """
    write("test_it.py", source)
    executor, share = run.supervisor._executor, (str(started),)
    executor.submit(1, run.job(share=share, surroundings={"hooks": {"idle": None}}))
    executor.submit(2, make_job("pass"))
    wait_until(started.read_text)
    executor.cancel(1)
    wait_until(lambda: executor.collect(1))
    assert run(share=share).outcome == "passed"
    first, second = started.read_text().split()
    assert first == second


def test_a_test_fails_if_its_own_file_cannot_be_collected(order, write):
    write("test_it.py", TESTS.format(at_import="1 / 0"))
    made = order("checks", warm=False)
    assert (made.outcome, made.crash.type) == ("failed", "ZeroDivisionError")
