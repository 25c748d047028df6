"""Attempts that end without their teardown, or once they are idle."""

import pytest

from supervising import functions, linux_only

SKIPS = {"skips_exit": True}
LIBRARY = """
    import ctypes, os
    libc = ctypes.CDLL(None)
    class Loud:
        def __init__(self, text): self.text = text
        def __del__(self, write=os.write): write(1, self.text)
    def say_at_c_exit(text):
        libc.strdup.restype = ctypes.c_void_p
        getattr(libc, "__cxa_atexit")(libc.puts, ctypes.c_void_p(libc.strdup(text)), None)
    kept = Loud(b"inherited object\\n")
    say_at_c_exit(b"inherited C handler")
"""
ENDING = """
    import atexit, library, sys, threading, time
    kept = library.Loud(b"own object\\n")
    library.say_at_c_exit(b"own C handler")
    atexit.register(print, "handled")
    threading.Thread(target=lambda: (time.sleep(0.02), print("joined"))).start()
    try: sys.exit(9)
    except SystemExit: pass
"""
OWN = {"joined", "handled", "own object", "own C handler"}


@linux_only
@pytest.mark.parametrize("last", ["pass", "1 / 0", "raise SystemExit(3)"])
def test_a_fork_skips_only_the_teardown_of_what_it_inherits(attempt, python, write, last):
    env = {"PYTHONPATH": str(write("site/library.py", LIBRARY).parent)}
    whole, short = (
        attempt(f"{ENDING}    {last}", python=python, env=env, warm=True, surroundings=asked)
        for asked in ({}, SKIPS)
    )
    assert short.warm and (short.outcome, short.crash) == (whole.outcome, whole.crash)
    assert OWN | {"inherited object", "inherited C handler"} <= set(whole.output.splitlines())
    assert set(short.output.splitlines()) >= OWN and "inherited" not in short.output


@linux_only
def test_an_idle_attempt_is_stopped_and_a_busy_one_is_not(attempt):
    asked = {"surroundings": {"idle_limit": 0.3}, "timeout": 600}
    stuck = attempt(
        "import asyncio\nasync def main(): await asyncio.Future()\nasyncio.run(main())", **asked
    )
    assert stuck.crash.kind == "timeout" and "main" in functions(stuck.crash.python_stack)
    busy = attempt("import time\nwhile time.process_time() < 0.6: pass", **asked)
    assert busy.outcome == "passed"
