import marshal
import os

import pytest

from recrash.model.attempt import Resource, Usage
from recrash.stats.growth import curve_at_work, is_growing
from recrash.supervise.observe.usage import UsageLog
from supervising import linux_only

pytestmark = linux_only

# Each runs out of something, so no test depends on how a curve happened to be sampled.
LEAKS = {
    "descriptors": (
        """
        import json, os, resource, tempfile, time
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))
        while True:
            _, path = tempfile.mkstemp()  # this
            with open(path, "w") as file:
                json.dump({}, file)
            time.sleep(0.002)
        """
    ),
    "a NumPy view": (
        """
        import numpy, time
        def train(firsts):
            batch = numpy.ones(200_000)  # this
            doubled = batch * 2
            firsts.append(batch[:2])
            time.sleep(0.004)
        firsts = []
        for _ in range(600):
            train(firsts)
        """
    ),
    "native memory": (
        """
        import ctypes, time
        libc, text = ctypes.CDLL(None), b"x" * 1_000_000
        def shout():
            libc.strdup(text)  # this
        for _ in range(900):
            shout()
            time.sleep(0.002)
        """
    ),
    "threads": (
        """
        import threading, time
        while threading.active_count() < 150:
            threading.Thread(target=time.sleep, args=(60,), daemon=True).start()  # this
            time.sleep(0.002)
        raise RuntimeError("can't start new thread")
        """
    ),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_job_that_runs_out_gets_the_line_that_made_what_is_held(recrash, write, leak):
    flags = ("--memory", "200MiB", "-n", 2, "--budget", "5m")
    found = recrash.json("explain", "--no-patch", write("job.py", LEAKS[leak]), *flags, code=0)
    (cause,) = found["causes"]
    assert cause["factor"] == "leak"
    assert cause["places"][0]["source"].endswith("# this")


@pytest.mark.parametrize(
    ("amount", "grows"),
    [
        (lambda time: time, True),
        (lambda time: time + time % 7 * 3, True),  # the collector runs now and then
        (lambda time: min(time, 85), False),  # a cache fills
        (lambda time: 100 * (time > 90), False),
        (lambda time: time % 20, False),
        (lambda time: time / 100, False),
    ],
)
def test_only_steady_growth_counts(amount, grows):
    assert is_growing([(time, amount(time)) for time in range(100)], least=10) is grows


@pytest.mark.parametrize(("opened", "grows"), [(1, True), (20, False)])
def test_memory_that_a_driver_takes_as_it_starts_is_no_growth(opened, grows):
    usage = [Usage(step / 10, 100 + 10 * step, 3 + opened * (step > 26), 1) for step in range(30)]
    assert is_growing(curve_at_work(usage, Resource.MEMORY), least=64) is grows


def test_more_memory_is_news_once_and_is_drawn(recrash, write):
    write(
        "job.py", "import os, time\nheld = b'x' * int(os.environ['MIB']) * 2**20\ntime.sleep(0.6)"
    )
    nights = [
        recrash.json("run", "job.py", "-n", 2, "--fail-on", "change", env={"MIB": str(size)})
        for size in (10, 150, 150)
    ]
    assert [night["repros"][0]["change"] for night in nights] == [None, "larger", None]
    assert "memory" in recrash("history", "job").stdout
    # A stalled supervisor takes too few samples to draw, so any night will do.
    assert any("descriptors" in recrash("show", attempt).stdout for attempt in (5, 3, 1))
    pages = (recrash("report", night, "--format", "html").stdout for night in (3, 2, 1))
    assert any('class="usage"' in page for page in pages)


@pytest.mark.parametrize(("given_back", "grows"), [(25, True), (65, False)])
def test_a_collection_hides_no_leak_and_makes_none(given_back, grows):
    points = [(time, min(time, 55) if time < 65 else time - 10 - given_back) for time in range(130)]
    assert is_growing(points, least=10) is grows


def test_growth_is_no_cause_of_an_unrelated_failure(recrash, write):
    job = LEAKS["native memory"].replace("900", "200") + "raise KeyError"
    found = recrash.json(
        "explain", "--no-patch", write("job.py", job), "--factor", "leak", "--budget", "5m"
    )
    assert (found["causes"], found["out_of_time"]) == ([], False)


def test_starting_a_thread_is_not_taken_for_an_import(tmp_path):
    journal = tmp_path / "journal"
    log = UsageLog(str(journal))
    for number, what in enumerate(["loaded", "thread name", "loaded", "thread name"]):
        with journal.open("ab") as file:
            marshal.dump((what, number, None, None), file, 2)
        log.add(number, 1, [os.getpid()])
    assert [moment.is_importing for moment in log.moments()] == [True, False, True, False]
