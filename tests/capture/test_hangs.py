"""Each repro says when it is stuck, and only then is its timeout made to pass."""

import contextlib
import platform
import sys
import time
import types

import psutil
import pytest

from recrash.supervise import execution
from supervising import functions, linux_only

pytestmark = linux_only
BUSY = {psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP, psutil.STATUS_TRACING_STOP}


@pytest.fixture
def hang(attempt, tmp_path, monkeypatch):
    """Jumps the watcher's clock once the repro has called `stuck()`, and has then got there."""
    flag, cpu_at, settled = tmp_path / "stuck", {}, set()

    def has_settled(since):
        """It sleeps or has spun for a while. On a busy machine, time alone would not tell."""
        with contextlib.suppress(psutil.Error):
            family = psutil.Process().children(recursive=True)
            threads = [psutil.Process(thread.id) for each in family for thread in each.threads()]
            cpu = sum(sum(each.cpu_times()[:2]) for each in family)
            has_spun = cpu - cpu_at.setdefault(since, cpu) > 0.15
            is_still = not {thread.status() for thread in threads} & BUSY
            return time.time() - since > 0.3 and (has_spun or is_still)

    def monotonic():
        since = flag.exists() and flag.stat().st_mtime
        if since and since not in settled and has_settled(since):
            settled.add(since)
        return time.monotonic() + 1000 * (since in settled)

    monkeypatch.setattr(execution, "time", types.SimpleNamespace(monotonic=monotonic))

    def hang(code, command=False, **options):
        flag.unlink(missing_ok=True)
        code = f"def stuck(): open({str(flag)!r}, 'w').close()\n{code}"
        options["share"] = (str(flag.parent),)
        made = attempt(
            ["sh", "-c", '"$0" -c "$1"; true', sys.executable, code] if command else code, **options
        )
        assert made.crash.kind == "timeout"
        return made

    return hang


DEADLOCK = """
import threading, time
a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2, stuck)
def heartbeat():
    while True: time.sleep(600)
def load():
    with a: both.wait(); b.acquire()
def save():
    with b: both.wait(); a.acquire()
threads = [threading.Thread(target=work, daemon=True) for work in {order}]
for thread in threads: thread.start()
threads[-1].join()
"""


@pytest.mark.parametrize("order", ["(heartbeat, load, save)", "(save, heartbeat, load)"])
def test_a_deadlock_is_named_after_a_deadlocked_thread(hang, order):
    made = hang(DEADLOCK.format(order=order))
    assert (made.crash.python_stack[0].function, made.crash.native_stack) == ("load", ())
    assert len(made.threads) == 4 and sum(thread.crashed for thread in made.threads) == 1


@pytest.mark.parametrize("body", ["tiny(); tiny()", "sorted(range(999))", "time.sleep(0.0001)"])
def test_a_busy_loop_is_named_after_the_function_that_holds_it(hang, body):
    code = f"import time\ndef tiny(): pass\ndef spin():\n  while True: {body}\nstuck(); spin()"
    crash = hang(code).crash
    assert (functions(crash.python_stack), crash.native_stack) == (["spin", "<module>"], ())


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64's debug registers")
def test_a_loop_that_is_almost_never_outside_its_helper_is_still_found(hang):
    code = """
def helper():
    for _ in range(20_000): pass
def spin():
    while True: helper()
stuck(); spin()
"""
    assert functions(hang(code).crash.python_stack) == ["spin", "<module>"]


def test_a_polling_loop_is_named_after_where_it_sleeps(hang):
    crash = hang("import time\ndef nap(): time.sleep(0.5)\nstuck()\nwhile True: nap()").crash
    assert (functions(crash.python_stack), crash.native_stack) == (["nap", "<module>"], ())


def test_a_native_loop_is_named_after_the_function_that_holds_it(hang, calling):
    crash = hang(calling("stuck(); faults.busy()")).crash
    assert functions(crash.native_stack[:2]) == ["faults::spin()", "busy"]


def test_a_native_deadlock_under_a_shell_is_found(hang, calling):
    crash = hang(calling("stuck(); faults.deadlock()"), command=True).crash
    assert "faults::lock_twice()" in functions(crash.native_stack)
    assert functions(crash.python_stack) == ["caller", "<module>"]


def test_a_parent_that_waits_is_not_blamed_for_its_worker(hang):
    code = """
import multiprocessing, time
def work(): stuck(); time.sleep(600)
with multiprocessing.get_context("fork").Pool(2) as pool: pool.apply(work)
"""
    made = hang(code)
    assert made.crash.python_stack[0].function == "work"
    assert len({thread.pid for thread in made.threads}) == 3


def test_an_idle_native_thread_is_not_blamed_when_every_python_thread_waits(hang, calling):
    body = """
        from concurrent.futures import ThreadPoolExecutor
        faults.start_idle_threads(2)
        pool = ThreadPoolExecutor(1)
        def outer(): stuck(); pool.submit(print).result()
        pool.submit(outer).result()
    """
    assert "outer" in functions(hang(calling(body)).crash.python_stack)


def test_without_ptrace_a_hang_is_read_from_a_core_file(hang, calling, core_files):
    made = hang(calling("stuck(); faults.deadlock()"), capture="core")
    assert made.captured_by == "core"
    assert "faults::lock_twice()" in functions(made.crash.native_stack)
