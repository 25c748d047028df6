import pytest

from supervising import linux_only

pytestmark = linux_only

VARIABLES = """
    import os, time
    class Trap:
        def __repr__(self):
            os._exit(7)
    def step(index, sample, api_token="abcd1234efgh5678"):
        sizes, trap = (3, -2.5, None), Trap()
        {}
    {}
    for epoch in range(5, 6):
        step(-2**40, "zoë.png")
"""
SHOWN = ("index = -1099511627776", "sample = 'zoë.png'", "sizes = (3, -2.5, None)", "epoch = 5")


@pytest.mark.parametrize("ending", ["raise ValueError", "os.abort()", "time.sleep(99)"])
def test_locals_are_kept_only_when_asked(recrash, write, tmp_path, ending):
    array = "import numpy; batch = numpy.zeros((2, 3), 'float32')"
    limit = ("--timeout", "4s") if "sleep" in ending else ()
    write("job.py", VARIABLES.format(ending, "" if limit else array))  # the import may be slow
    recrash("run", "job.py", "-n", 1, "--locals", *limit)
    shown = recrash("show").stdout
    for text in (*SHOWN, "trap = <Trap>"):
        assert text in shown
    assert limit or "batch = <ndarray (2, 3) float32>" in shown
    assert "abcd1234efgh5678" not in shown
    if "raise" in ending:
        for flags in ((), ("--locals",)):
            recrash("export", "-o", "bug", *flags)
            assert ("epoch = 5" in (tmp_path / "bug.md").read_text()) is bool(flags)
        recrash("run", "job.py", "-n", 1)
        assert "epoch = 5" not in recrash("show").stdout


def test_locals_are_read_from_each_python(recrash, write, python):
    if python.endswith("t"):
        pytest.skip("the objects of a free-threaded build are not read")
    write("job.py", VARIABLES.format("os.abort()", ""))
    write("job.yaml", f"script: job.py\npython: {python}")
    recrash("run", "job.yaml", "-n", 1, "--locals")
    shown = recrash("show").stdout
    assert all(text in shown for text in SHOWN), shown


def test_a_hung_event_loop_is_named_after_the_coroutine_that_waits(recrash, write):
    source = """
        import asyncio
        async def beat():
            while True:
                await asyncio.sleep(0.05)
        async def idle_worker():
            await asyncio.Queue().get()
        async def NAME():
            await asyncio.Event().wait()
        async def handle():
            await NAME()
        async def main():
            others = [asyncio.create_task(beat(), name="pulse"), asyncio.create_task(idle_worker())]
            await asyncio.gather(handle())
        asyncio.run(main())
    """
    scripts = [write(f"{name}.py", source.replace("NAME", name)) for name in ("reply", "grant")]
    found = recrash.json("run", *scripts, "-n", 1, "--timeout", "4s", code=1)["repros"]
    titles = [each["signatures"][0]["title"] for each in found]
    assert titles == ["Timeout in reply", "Timeout in grant"]
    assert "Task (pulse)" in recrash("show").stdout


def test_a_deadlock_says_which_threads_wait_where(recrash, write):
    source = """
        import threading
        a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
        def take(first, second):
            with first:
                both.wait()
                second.acquire()
        threading.Thread(target=take, args=(a, b), name="saver").start()
        take(b, a)
    """
    write("job.py", source)
    (found,) = recrash.json("run", "job.py", "-n", 1, "--timeout", "3s", code=1)["repros"]
    waits = "waiting for a lock: saver at job.py:6 in take; the main thread at job.py:6 in take"
    assert waits in found["signatures"][0]["crash"]["notes"]
