"""Failures that follow the time that a program measures, or a rare draw."""

import pytest

from recrash.model.repro import Step

ONLY_SEEDS = ("--factor", "random_seed", "--budget", "5m", "--no-patch")
DEADLINE = """
    import threading, time
    def work():
        shared.append(time.time())
    shared, started = [], time.monotonic()
    (thread := threading.Thread(target=work)).start()
    thread.join()
    spent = time.monotonic() - started
    assert spent < 0.1
"""
# Only a pause in the window fails it, and any reading of the clock lies in the window.
RACE_AROUND_THE_CLOCK = """
    import threading, time
    def use():
        time.sleep(0.04)
        table["ready"]
    table = {}
    (thread := threading.Thread(target=use)).start()
    table["ready"] = time.time()
    thread.join()
"""
MEASURES = """
    import asyncio, datetime, time
    async def loop_time():
        return asyncio.get_running_loop().time()
    clocks = [time.time, time.monotonic, time.perf_counter]
    clocks += [lambda: time.monotonic_ns() / 1e9, lambda: datetime.datetime.now().timestamp()]
    clocks += [lambda: asyncio.run(loop_time())]
    read = clocks[{}]
    before, really = read(), time.clock_gettime(time.CLOCK_MONOTONIC)
    after = read()
    print(after - before, time.clock_gettime(time.CLOCK_MONOTONIC) - really)
"""
EARLY_SUBPROCESS = """
    import subprocess, threading
    subprocess.run("true")
    for number in range(400_000):
        pass
    ready = threading.Event()
    threading.Thread(target=ready.wait).start()
    ready.set()  # beside the thread
"""


@pytest.mark.parametrize("clock", range(6))
def test_each_clock_shows_a_delay_unless_it_is_hidden(attempt, write, clock):
    path = write("job.py", MEASURES.format(clock))

    def seconds(setting):
        hooks = {"hooks": {"clock_delay": setting}}
        made = attempt(Step(script=path.name), cwd=str(path.parent), surroundings=hooks)
        return tuple(map(float, made.output.split()))

    assert min(seconds("50ms")) >= 0.049
    shown, really = seconds("50ms hidden")
    assert really - shown >= 0.04


def test_a_deadline_is_named_with_its_limit(explained):
    cause = explained(DEADLINE, "clock_delay", "--factor", "clock_delay")
    assert cause["calming"]["setting"] == f"{cause['provoking']['setting']} hidden"
    assert " at reading " in cause["provoking"]["setting"]
    assert (cause["kind"], cause["limit"]) == ("deadline", "0.1")
    assert cause["places"][0]["source"] == "assert spent < 0.1"


def test_a_race_that_a_delay_opens_is_still_a_race(recrash, write):
    write("job.py", RACE_AROUND_THE_CLOCK)
    found = recrash.json("explain", "job.py", "-n", 6, "--budget", "3m", "--no-patch", code=0)
    assert found["causes"]
    assert "clock_delay" not in [each["factor"] for each in found["causes"]]


def test_a_rare_draw_in_a_test_is_found(recrash, write):
    write("test_it.py", "import random\ndef test_it():\n    assert random.random() > 0.04\n")
    found = recrash.json("explain", "-n", 2, *ONLY_SEEDS, "--", "pytest", code=0)
    assert found["causes"][0]["factor"] == "random_seed"
    assert found["causes"][0]["places"][0]["line"] == 3


def test_lines_are_listed_long_after_an_early_subprocess(attempt, write):
    path = write("job.py", EARLY_SUBPROCESS)
    hooks = {"hooks": {"survey": False}}
    made = attempt(Step(script=path.name), cwd=str(path.parent), surroundings=hooks)
    assert any(each.place.source.endswith("# beside the thread") for each in made.sightings)


def test_a_generator_that_is_made_at_import_gets_its_line(recrash, write):
    source = "import random\nown = random.Random()\ndef test_it():\n    assert own.random() > 0.3\n"
    write("test_it.py", source)
    cause = recrash.json("explain", "-n", 6, *ONLY_SEEDS, "--", "pytest", code=0)["causes"][0]
    assert (cause["factor"], cause["places"][0]["line"]) == ("random_seed", 4)
