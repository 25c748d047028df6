"""The line to change for a missing wait or a deadline, and no cause where there is margin."""

import ast
import contextlib

import pytest

import flaky_programs as programs
from recrash.jobs.explain.source.syntax import readings_before
from servers import Server

NOT_YET_ENDED = """
    import threading, time
    done = threading.Event()
    (worker := threading.Thread(target=done.set)).start()
    done.wait()
    time.sleep(0.4)  # here
    assert not worker.is_alive()
"""
ALWAYS_TOO_SLOW = """
    import select, time
    started = time.monotonic()
    select.select([], [], [], 0.06)
    assert time.monotonic() - started < 0.05  # here
"""
RACE_UNDER = """
    import {library}
    stock = {{"left": 1}}
    async def buy(delay):
        await {sleep}(delay)
        if stock["left"]:
            await {sleep}(0.001)
            stock["left"] -= 1
    async def main():
        {both}
    {library}.run({main})
    print(stock["left"])
"""
ONLY_WHEN_AHEAD = """
    import threading, time
    def work():
        time.sleep(0.0002)
        if not job["is_cancelled"]:
            job["on_cancel"] = stopped.set
        else:
            stopped.set()
    job, stopped = {"is_cancelled": False, "on_cancel": int}, threading.Event()
    (worker := threading.Thread(target=work)).start()
    job["is_cancelled"] = True; job["on_cancel"]()
    worker.join()
    assert stopped.is_set()
"""
LOOPS = {
    "trio": {
        "sleep": "trio.sleep",
        "both": "async with trio.open_nursery() as n: [n.start_soon(buy, d) for d in (0, 0.05)]",
        "main": "main",
    },
    "uvloop": {
        "sleep": "__import__('asyncio').sleep",
        "both": "await __import__('asyncio').gather(buy(0), buy(0.05))",
        "main": "main()",
    },
}


def test_a_shared_server_that_answers_late_gets_the_line_with_the_timeout(explained):
    with contextlib.closing(Server("tcp")) as server:
        flags = ("--factor", "late_server", "--share", server.name, "-j", 6)
        source = f"""
            import socket
            with socket.create_connection({server.address}, timeout=0.5) as link:  # here
                assert link.getpeername() == {server.address} and link.recv(9).isdigit()
        """
        cause = explained(source, "late_server", *flags)
    assert cause["places"][0]["source"].endswith("# here")
    assert (cause["kind"], cause["limit"]) == ("deadline", "0.5")


@pytest.mark.parametrize(
    ("source", "kind", "late"),
    [
        (programs.NO_JOIN, "missing wait", "the thread Thread-1 (work)"),
        (programs.CHILD, "missing wait", "a child process"),
        (NOT_YET_ENDED, "missing wait", None),
        (programs.WAIT_FOR, "deadline", None),
    ],
    ids=["thread", "child process", "end of a thread", "wait_for"],
)
def test_the_first_place_is_the_sleep_or_the_limit(explained, source, kind, late):
    cause = explained(source, "pause", "--factor", "pause")
    assert cause["places"][0]["source"].endswith("# here")
    assert (cause["places"][0]["role"], cause["kind"], cause["late"]) == ("change", kind, late)
    assert cause["limit"] in cause["places"][0]["source"]
    assert "lock" not in cause["advice"].replace("clock", "")


def test_a_generous_limit_is_no_cause_and_the_answer_gives_its_margin(recrash, write):
    write("patient.py", programs.TIMEOUT.replace("0.4", "30"))
    found = recrash.json("explain", "patient.py", "--budget", "5m", "--factor", "pause", code=0)
    assert not found["causes"]
    assert "it still passed when it was held up for 1300 ms" in " ".join(found["notes"])


def test_a_window_opens_once_the_other_threads_go_first(recrash, write):
    write("job.py", ONLY_WHEN_AHEAD)
    write("job.yaml", "script: job.py\nfactors: {pause: [job.py:5, 200ms, others first]}")
    assert recrash.json("run", "job.yaml", "-n", 12, "-j", 1)["repros"][0]["failures"]


def test_slower_clocks_cure_a_deadline_that_is_always_missed(explained):
    cause = explained(ALWAYS_TOO_SLOW, "time_scale", "--factor", "time_scale")
    assert (cause["calming"]["setting"], cause["kind"]) == ("0.1x", "deadline")
    assert cause["places"][0]["source"].endswith("# here")


@pytest.mark.parametrize("library", LOOPS)
def test_an_await_takes_longer_under_other_loops(recrash, write, library):
    source = RACE_UNDER.format(library=library, **LOOPS[library])
    write("job.py", source)
    write("job.yaml", "script: job.py\nfactors: {pause: [job.py:6, 900ms]}\nfail_if_output: ['-1']")
    (paused,) = recrash.json("run", "job.yaml", "-n", 2)["repros"]
    assert paused["failures"] == 2


@pytest.mark.parametrize(
    ("before", "lines"),
    [
        ("rows = read()\nother = 1\nrows.sort()", [1]),
        ("text = read()\nrows = parse(text)\nassert len(rows)", [2, 1]),
        ("rows = read()\nrows = read()", [2]),
        ("rows = []\nworker = Thread(target=fill, args=(rows,))", []),
        ("rows = Future()\ndef fill(): rows.set_result(1)", []),
    ],
)
def test_only_an_assignment_that_reads_what_is_checked_can_come_too_soon(before, lines):
    block = ast.parse(f"{before}\nassert rows").body
    assert [each.lineno for each in readings_before(block[-1], block)] == lines


def test_a_wider_limit_is_not_advised_where_raising_it_does_not_help(explained):
    source = """
        import signal, time
        limit = 0.1
        signal.setitimer(signal.ITIMER_REAL, min(limit, len("a") / 10))
        time.sleep(0)
        signal.setitimer(signal.ITIMER_REAL, 0)
    """
    cause = explained(source, "pause", "--factor", "pause")
    assert cause["kind"] == "deadline"
    assert cause["advice"].startswith("No limit was found whose raising takes the failure away.")
