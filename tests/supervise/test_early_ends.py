"""Attempts that end without their teardown, or once they are idle."""

import pytest

from supervising import functions, linux_only

SKIPS = {"skips_exit": True}
ENDING = """
    import atexit, sys, threading, time
    class Slow:
        def __del__(self, write=__import__("os").write): write(1, b"torn down")
    kept = Slow()
    atexit.register(print, "handled", end="")
    threading.Thread(target=lambda: (time.sleep(0.02), print("joined"))).start()
    try: sys.exit(9)
    except SystemExit: pass
"""


def test_skipping_the_exit_skips_only_the_teardown(attempt, python):
    made = attempt(ENDING + "    raise SystemExit(3)", python=python, surroundings=SKIPS)
    assert (made.output, made.crash.exit_code) == ("joined\nhandled", 3)


@pytest.mark.parametrize("warm", [False, pytest.param(True, marks=linux_only)])
def test_skipping_the_exit_changes_no_outcome(attempt, warm):
    for last in ("pass", "1 / 0"):
        usual, quick = (
            attempt(f"{ENDING}    {last}", warm=warm, surroundings=s) for s in ({}, SKIPS)
        )
        assert (quick.outcome, quick.crash) == (usual.outcome, usual.crash)
        assert "torn down" in usual.output and "torn down" not in quick.output


@linux_only
def test_an_idle_attempt_is_stopped_and_a_busy_one_is_not(attempt):
    asked = {"surroundings": {"idle_limit": 0.3}, "timeout": 600}
    stuck = attempt(
        "import asyncio\nasync def main(): await asyncio.Future()\nasyncio.run(main())", **asked
    )
    assert stuck.crash.kind == "timeout" and "main" in functions(stuck.crash.python_stack)
    busy = attempt("import time\nwhile time.process_time() < 0.6: pass", **asked)
    assert busy.outcome == "passed"
