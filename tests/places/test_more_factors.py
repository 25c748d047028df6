"""Rows, UUIDs, clocks, ports, arrays and other tests: each has a factor, and gives a line."""

import socket

import pytest

import flaky_programs as programs
from recrash.model.repro import Step

QUERIES = """
    import sqlite3
    db = sqlite3.connect(":memory:")
    db.execute("create table t (n)")
    db.executemany("insert into t values (?)", [(1,), (2,), (3,), (4,)])
    cursor = db.cursor()
    cursor.execute("select n from t where n != 'order by'")
    print(cursor.fetchone(), cursor.fetchmany(2), list(cursor), cursor.fetchone())
    print(cursor.execute("select n from t order by n").fetchall())
"""
NAMES = """
    import os, secrets, tempfile, uuid
    if not os.fork():
        print(uuid.uuid4(), flush=True)
        os._exit(0)
    os.wait()
    print(uuid.uuid4(), secrets.token_hex(), os.path.basename(tempfile.mktemp()))
"""
TRIES_ANOTHER_PORT = """
    import socket
    def free():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]
    for tries in range(1, 9):
        try:
            socket.create_server(("127.0.0.1", free()))
            break
        except OSError:
            pass
    print(tries > 1, tries < 8)
"""
FROM_A_DEVICE = """
    def size():
        return open("/dev/urandom", "rb").read(1)[0] % 2
    count = size()
    if count:
        raise ValueError("odd")
"""
LATE_CHECK = """
    import subprocess
    def test_it():
        child = subprocess.Popen(["sleep", "0.05"])
        assert child.poll() is None  # here
        child.wait()
"""
SEVERAL_DRAWS = """
    import random
    def test_it():
        first = random.random()
        second = random.random()  # here
        third = random.random()
        assert second > 0.2
"""


@pytest.fixture
def output(attempt, write):
    def run(source, **hooks):
        path = write("job.py", source)
        made = attempt(Step(script=path.name), cwd=str(path.parent), surroundings={"hooks": hooks})
        return made.output

    return run


@pytest.fixture
def with_pytest(recrash, write):
    def explain(source, test, *flags, command=()):
        write("test_it.py", source)
        chosen = ("--test", f"test_it.py::{test}", "--budget", "5m", "--no-patch")
        return recrash.json("explain", *chosen, *flags, "--", "pytest", *command, code=0)

    return explain


@pytest.mark.parametrize(
    ("factor", "source"),
    [
        ("row_order", programs.ROWS),
        ("entropy_seed", programs.UUIDS),
        ("clock_resolution", programs.EQUAL_READINGS),
        ("busy_port", programs.RELEASED_PORT),
        ("empty_arrays", programs.EMPTY),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
def test_the_factor_is_found_with_its_line(explained, factor, source):
    assert explained(source, factor, "--factor", factor)["places"][0]["source"].endswith("# here")


def test_only_rows_with_no_order_are_reversed_however_they_are_fetched(output):
    assert output(QUERIES, row_order="reversed").splitlines() == [
        "(4,) [(3,), (2,)] [(1,)] None",
        "[(1,), (2,), (3,), (4,)]",
    ]


def test_a_seed_repeats_names_and_gives_each_process_its_own(output):
    first, again, other = (output(NAMES, entropy_seed=seed).split() for seed in (1, 1, 2))
    assert first == again
    assert len({*first, *other}) == 8


def test_repeated_names_never_reach_a_server(recrash, write):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"127.0.0.1:{server.getsockname()[1]}"
        write("job.py", f"import socket\nsocket.create_connection({server.getsockname()})\n")
        write("job.yaml", "script: job.py\nfactors: {entropy_seed: 1}")
        assert recrash("run", "job.yaml", "-n", 1).returncode
        shared = recrash("run", "job.yaml", "-n", 1, "--share", address)
        assert "must be unique on a shared server" in shared.stdout + shared.stderr
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_program_that_tries_another_port_gets_one(output):
    assert output(TRIES_ANOTHER_PORT, busy_port="released") == "True True\n"


def test_the_draw_that_matters_is_told_from_those_around_it(with_pytest):
    (cause,) = with_pytest(SEVERAL_DRAWS, "test_it", "--factor", "random_seed")["causes"]
    assert cause["places"][0]["source"].endswith("# here")


def test_garbage_is_traced_to_where_an_earlier_test_made_it(with_pytest):
    (cause,) = with_pytest(programs.GARBAGE, "test_warns_once", "--factor", "gc")["causes"]
    assert (cause["kind"], cause["tests"]) == ("garbage", ["test_it.py::test_connects"])
    assert cause["places"][0]["source"].endswith("# here")


def test_garbage_is_traced_where_warnings_are_errors(with_pytest):
    source = programs.GARBAGE + "    def test_plain():\n        assert sorted([2, 1]) == [1, 2]\n"
    found = with_pytest(source, "test_plain", "--factor", "gc", command=("-W", "error"))
    (cause,) = found["causes"]
    assert (cause["kind"], cause["tests"]) == ("garbage", ["test_it.py::test_connects"])
    assert cause["places"][0]["source"].endswith("# here")


def test_a_count_of_all_warnings_is_blamed_with_no_other_test_and_patched(recrash, write):
    write("test_it.py", programs.GARBAGE)
    target = ("--", "pytest", "test_it.py::test_warns_once")
    found = recrash.json("explain", "--factor", "gc", "--budget", "10m", *target, code=0)
    (cause,) = found["causes"]
    assert (cause["kind"], cause["places"][0]["source"]) == (
        "stray warning",
        "assert len(caught) == 1",
    )
    added = '"always")\n+        warnings.simplefilter("ignore", ResourceWarning)'
    assert added in found["patch"]["diff"]


def test_a_planted_warning_is_not_blamed_where_it_would_fail_any_test(recrash, write):
    write("test_it.py", "import warnings\ndef test_plain():\n    assert warnings.warn\n")
    target = ("--", "pytest", "-W", "error")
    found = recrash.json("explain", "--factor", "gc", "--budget", "15s", *target, code=0)
    assert (found["causes"], found["other_failures"]) == ([], [])


def test_a_check_that_comes_too_late_gets_no_advice_to_lock(with_pytest):
    (cause,) = with_pytest(LATE_CHECK, "test_it", "--factor", "pause")["causes"]
    assert cause["places"][0]["source"].endswith("# here")
    assert cause["advice"].startswith("Hold that work back")


def test_two_tests_on_different_workers_meet_at_a_file(with_pytest):
    workers, only = ("-p", "xdist.plugin", "-n2"), ("--factor", "parallel_test")
    (cause,) = with_pytest(programs.SHARED_FILE, "test_saves", *only, command=workers)["causes"]
    assert [(each["line"], each["role"]) for each in cause["places"]] == [
        (3, "change"),
        (7, "neighbour"),
    ]


def test_with_no_cause_the_answer_says_where_attempts_part(recrash, write):
    write("job.py", FROM_A_DEVICE)
    found = recrash.json("explain", "job.py", "-n", 30, "--factor", "gc", "--budget", "3m", code=0)
    suspect = found["suspect"]
    assert (suspect["place"]["source"], suspect["place"]["role"]) == ("count = size()", "suspect")
    assert (suspect["failing"], suspect["passing"]) == ("count = 1", "count = 0")
