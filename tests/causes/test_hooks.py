"""A hook neither fails the program nor has its own failure counted as the program's."""

import sysconfig

import pytest

from supervising import compile_library, linux_only

# As blockbuster does, it forbids blocking calls by replacing them, a lock's method too.
FORBIDS_BLOCKING = """
    import _thread, collections, gc, os, sys, threading, time
    def forbidden(*_, **__):
        raise RuntimeError("a blocking call")
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    os.getcwd = os.stat = os.getpid = os.waitid = time.sleep = os.path.join = forbidden
    gc.get_referents(vars(_thread.LockType))[0]["acquire"] = forbidden
    sys._clear_type_cache()
    collections.namedtuple("Pair", "a b")(1, 2)
    print("done", flush=True)
    os._exit(0)
"""
BREAKS_A_TRACER = """
    import builtins, threading, time
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    real, builtins.min = min, None
    try:
        pass
    finally:
        builtins.min = real
"""
BREAKS_A_STAND_IN = """
    import os
    os.fsencode = None
    open("other", "w").close()
    try:
        os.listdir()
    except TypeError as error:
        raise LookupError from error
"""
ALARM_IN_A_PAUSE = """
    import signal, threading, time
    def ring(*_):
        raise TimeoutError
    signal.signal(signal.SIGALRM, ring)
    threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    time.sleep(60)
"""
# As time-machine does, it looks for the built-in functions at its import and at each patch.
TIME_MACHINE = """
    import datetime, time
    def patch():
        assert {type(time.time), type(datetime.datetime.now)} == {type(len)}
    def unpatch():
        pass
    patch()
"""
# It keeps a header of its own before each block, which glibc's functions cannot read.
OTHER_ALLOCATOR = """
    #include <stddef.h>
    #include <string.h>
    static char heap[1 << 28], *top = heap;
    void *memalign(size_t align, size_t size) {
        char *at = __sync_fetch_and_add(&top, size + align + 16) + 16;
        at += -(size_t)at & (align - 1);
        return ((size_t *)at)[-2] = size, ((size_t *)at)[-1] = -1, at;
    }
    size_t malloc_usable_size(void *at) {
        if (at && ((char *)at < heap || (char *)at > top)) __builtin_trap();
        return at ? ((size_t *)at)[-2] : 0;
    }
    void *malloc(size_t size) { return memalign(16, size); }
    void *calloc(size_t items, size_t each) { return memalign(16, items * each); }
    void free(void *at) { malloc_usable_size(at); }
    void *realloc(void *old, size_t size) {
        size_t had = malloc_usable_size(old);
        return memcpy(malloc(size), old, had < size ? had : size);
    }
"""
TASKS = """
    import asyncio
    order = []
    async def wait(ready):
        await ready
        order.append("waiter")
    async def main():
        loop = asyncio.get_running_loop()
        task = asyncio.create_task(wait(ready := loop.create_future()))
        await asyncio.sleep(0)
        {}
        for _ in range(5):
            await asyncio.sleep(0)
        order.append("main")
        await task
    asyncio.run(main())
    print(order[0])
"""


@pytest.mark.parametrize("how", ["", " together", " in turn"])
def test_a_pause_makes_no_call_that_the_program_forbids(under, how):
    made = under(FORBIDS_BLOCKING, pause=(f"job.py:8{how}",), hooks={"witness": True})
    assert (made.outcome, made.output, made.notes) == ("passed", "done\n", ())


def test_shifting_the_source_makes_no_call_that_the_program_forbids(under):
    source = """
        import os
        os.stat = os.lstat = os.getcwd = os.open = os.unlink = None
        print(open(__file__).read().index("import"))
    """
    assert under(source, source_edit=2).output == "2\n"


@pytest.mark.parametrize(
    ("source", "factors"),
    [(BREAKS_A_TRACER, {"pause": ("job.py:5",)}), (BREAKS_A_STAND_IN, {"listing_order": "sorted"})],
    ids=["between lines", "in a stand-in"],
)
def test_a_hooks_exception_is_neither_a_pass_nor_a_failure(under, source, factors):
    made = under(source, **factors)
    assert (made.outcome, made.crash) == ("error", None)
    assert "recrash's own hook failed" in made.reason and "TypeError" in made.reason


@pytest.mark.parametrize(
    ("source", "factors", "raised"),
    [
        ("import os\nos.listdir('none')", {"listing_order": "sorted"}, "FileNotFoundError"),
        ("open('none')", {"source_edit": 1}, "FileNotFoundError"),
        ("import subprocess\nsubprocess.run('./no')", {"pause": ("a.py:1",)}, "FileNotFoundError"),
        ("import time\ntime.strftime(1)", {"clock": "2030-01-01T00:00:00"}, "TypeError"),
        ("def f(): f()\nf()", {"gc": "eager"}, "RecursionError"),
        (ALARM_IN_A_PAUSE, {"pause": ("job.py:7", "9000ms")}, "TimeoutError"),
    ],
)
def test_the_programs_exception_stays_its_own_when_it_passes_a_hook(under, source, factors, raised):
    assert under(source, **factors).crash.type == raised


@pytest.mark.parametrize("factors", [{"clock": "2090-01-01T12:00:00"}, {"clock_delay": "1ms"}])
def test_the_real_clock_functions_are_back_while_time_machine_works(under, write, factors):
    write("_time_machine.py", TIME_MACHINE)
    source = """
        from time import localtime
        import _time_machine, datetime, time
        _time_machine.patch()
        assert localtime().tm_year < 2090
        _time_machine.unpatch()
        assert type(len) not in (type(time.time), type(datetime.datetime.now))
    """
    made = under(source, **factors)
    assert made.outcome == "passed", made.output


def test_the_wall_clock_is_set_by_its_number_too(under):
    source = """
        import time
        seconds = time.clock_gettime(time.CLOCK_REALTIME), time.clock_gettime_ns(0) / 1e9
        print(*(time.gmtime(each).tm_year for each in seconds))
        assert abs(time.clock_gettime(time.CLOCK_MONOTONIC) - time.monotonic()) < 3600
    """
    assert under(source, clock="2090-06-01T12:00:00").output == "2090 2090\n"


@linux_only
def test_the_guard_allocator_works_beside_a_preloaded_one(under, write, tmp_path):
    source = write("other.c", OTHER_ALLOCATOR)
    library = compile_library(source, tmp_path, "-fno-builtin", compiler="cc")
    made = under("import json", env={"LD_PRELOAD": str(library)}, allocator="guard")
    assert made.outcome == "passed", made.crash


def test_the_locale_c_changes_the_encoding_of_files_and_not_of_printing(under):
    made = under("print('\\u2713')\nopen('file', 'w').write('\\u2713')", locale="C")
    assert made.output.startswith("✓") and made.crash.type == "UnicodeEncodeError"


def test_eager_collection_hides_no_object_from_the_programs_own(under):
    source = """
        import gc, weakref
        class Node: pass
        node = Node()
        node.itself, alive = node, weakref.ref(node)
        import colorsys
        del node
        gc.collect()
        assert alive() is None
    """
    assert under(source, gc="eager").outcome == "passed"


@pytest.mark.parametrize(
    ("waking", "entries", "first"),
    [
        ("ready.set_result(1)", (), "main"),
        ("ready.set_result(1)", ("outside events",), "waiter"),
        ("loop.call_later(0, ready.set_result, 1)", ("outside events",), "main"),
    ],
)
def test_only_outside_events_come_late_if_that_is_asked(under, waking, entries, first):
    made = under(TASKS.format(waking), pause=("job.py:4", "300ms", *entries))
    assert made.output == f"{first}\n"


def test_torch_is_made_deterministic_without_filling_empty_tensors(under, write):
    torch = """
        from types import SimpleNamespace as Names
        utils = Names(deterministic=Names(fill_uninitialized_memory=True))
        def use_deterministic_algorithms(mode, warn_only): pass
    """
    write("torch.py", torch)
    source = "import torch\nprint(torch.utils.deterministic.fill_uninitialized_memory)"
    assert under(source, op_determinism="on").output == "False\n"


@linux_only
def test_a_pytest_that_imports_torch_is_forked(attempt, write, tmp_path):
    # torch imports this module early, and dies if its generator is used by then.
    early = "import os, random\nget_rng_state, default_generator = os.abort, random.Random()"
    write("torch/random.py", early)
    write("torch/__init__.py", "from . import random\nget_rng_state = lambda: memoryview(b'')\n")
    write("test_it.py", "import torch\ndef test_it(): pass")
    asked = {"test_order": ("test_it.py::test_it",), "fresh_view": True}
    made = attempt(
        [sysconfig.get_path("scripts") + "/pytest"],
        cwd=str(tmp_path),
        env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"},
        warm=True,
        surroundings=asked,
    )
    assert (made.outcome, made.warm) == ("passed", True), made.notes
