"""`explain` takes a race down to a line. Each script marks the right one."""

import pytest

from flaky_programs import LATE_FIELD

WINDOW_AROUND_A_CALL = """
    import threading, textwrap
    table = None
    def fill():
        table["title"] = textwrap.shorten("a long title", 9)  # here
    def title():
        global table
        if table is None:
            table = {}
            fill()  # here
        return table["title"]
    threads = [threading.Thread(target=title) for _ in range(3)]
    [thread.start() for thread in threads]
"""
LOCK_ORDER = """
    import threading
    left, right = threading.Lock(), threading.Lock()
    def move(first, second):
        with first:
            with second:  # here
                pass
    threading.Thread(target=move, args=(left, right)).start()
    threading.Timer(0.015, move, (right, left)).start()
"""
TASKS = """
    import asyncio
    stock = {"left": 1}
    async def buy(delay):
        await asyncio.sleep(delay)
        if stock["left"]:
            await asyncio.sleep(0)  # here
            stock["left"] -= 1
    async def main():
        await asyncio.gather(buy(0), buy(0.015))
    asyncio.run(main())
    assert stock["left"] == 0
"""
PROCESSES = """
    import multiprocessing, os, tempfile, time
    def prepare(folder, delay):
        time.sleep(delay)
        if not os.path.exists(folder):
            os.mkdir(folder)  # here
    folder = tempfile.mkdtemp() + "/cache"
    context = multiprocessing.get_context("fork")
    for delay in (0, 0.015):
        context.Process(target=prepare, args=(folder, delay)).start()
"""
LOCKED = """
    import threading
    def main():
        count, lock = 0, threading.Lock()
        def add():
            nonlocal count
            for _ in range(20):
                with lock:
                    seen = count
                    count = seen + 1
        threads = [threading.Thread(target=add) for _ in range(3)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        assert count == 60
    main()
"""


@pytest.mark.parametrize(
    ("source", "shared"),
    [
        (LATE_FIELD, "self.endpoint"),
        (WINDOW_AROUND_A_CALL, "table"),
        (TASKS, "stock"),
        (PROCESSES, None),
        pytest.param(LOCK_ORDER, "second", marks=pytest.mark.slow),
    ],
    ids=["late field", "around a call", "tasks", "processes", "lock order"],
)
def test_a_race_is_found_at_its_line(explained, source, shared):
    cause = explained(source, "pause", "--factor", "pause")
    assert "# here" in cause["places"][0]["source"]
    assert (cause["kind"], cause["shared"]) == ("race", shared)


def test_a_recipe_follows_its_line_and_says_when_it_is_gone(recrash, write, explained):
    explained(LATE_FIELD, "pause", "--factor", "pause", "-o", "recipe.yaml")
    write("bug.py", "\n    # two\n    # more lines" + LATE_FIELD.replace('"archive"', "'archive'"))
    (moved,) = recrash.json("run", "recipe.yaml", "-n", 5)["repros"]
    assert moved["failures"] >= 3
    write("bug.py", LATE_FIELD.replace("self.endpoint =", "Uploader.endpoint ="))
    done = recrash("run", "recipe.yaml", "-n", 5)
    assert (done.returncode, "bug.py:7, is gone" in done.stdout) == (3, True)


def test_locked_code_has_no_race(recrash, write):
    write("locked.py", LOCKED)
    found = recrash.json("explain", "locked.py", "--budget", 5, "--factor", "pause", code=0)
    assert (found["causes"], found["other_failures"]) == ([], [])
    assert found["not_reached"][0]["attempts"]
