"""Each factor, in a real interpreter: the oldest and the newest that can be found."""

import json
import os
import sys
import textwrap
from pathlib import Path

import pytest

from recrash.factors import surroundings_for
from recrash.model.attempt import Outcome
from recrash.model.job import Environment, Job, Prepared
from recrash.model.repro import Repro, Step
from supervising import Supervisor

FOUND = {
    int(path.parts[-3].split(".")[1]): path
    for path in Path.home().glob(".pyenv/versions/3.*.*/bin/python")
}
OTHERS = [FOUND[minor] for minor in sorted(FOUND) if minor >= 7]
PYTHONS = list(dict.fromkeys(map(str, [sys.executable, *OTHERS[:1], *OTHERS[-1:]])))
linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")


@pytest.fixture(scope="module")
def supervisor():
    with Supervisor() as supervisor:
        yield supervisor


@pytest.fixture
def attempt(supervisor, tmp_path):
    def attempt(code, python=sys.executable, folder=tmp_path, **factors):
        (folder / "main.py").write_text(textwrap.dedent(code), encoding="utf-8")
        repro = Repro("r", (Step(script="main.py"),), cwd=str(folder), timeout=120)
        prepared = Prepared(repro, Environment(python))
        return supervisor.attempt(
            Job(prepared, int.from_bytes(os.urandom(4)), surroundings_for(factors))
        )

    return attempt


@pytest.fixture
def here(attempt):
    def printed(*arguments, **factors):
        made = attempt(*arguments, **factors)
        assert made.outcome is Outcome.PASSED, (made.reason, made.crash, made.output)
        return made.output.strip()

    return printed


@pytest.fixture(params=PYTHONS, ids=lambda path: Path(path).parts[-3])
def printed(request, here):
    return lambda code, **factors: here(code, request.param, **factors)


def test_a_pinned_hash_seed_reaches_subprocesses(printed):
    code = """
        import subprocess, sys
        print(hash("a"), flush=True)
        subprocess.run([sys.executable, "-c", "print(hash('a'))"])
        """
    parent, child = printed(code, hash_seed=5).split()
    assert parent == child != printed(code, hash_seed=6).split()[0]


def test_random_seed_pins_unseeded_generators_but_not_temporary_names(printed):
    code = """
        import random, tempfile
        generators = random, random.Random(), random.Random()
        print(*(generator.random() for generator in generators), tempfile.mktemp())
        """
    first, again, other = (printed(code, random_seed=seed).split() for seed in (2, 2, 3))
    assert first[:3] == again[:3] and first[3] != again[3]
    assert len({*first[:3], *other[:3]}) == 6


def test_random_seed_pins_numpy_when_it_is_imported(here):
    pytest.importorskip("numpy")
    code = """
        import sys
        assert "numpy" not in sys.modules and "random" not in sys.modules
        import numpy as np
        print(np.random.rand(), np.random.default_rng().random())
        """
    first, again, other = (here(code, random_seed=seed).split() for seed in (1, 1, 2))
    assert first == again and not set(first) & set(other)


@pytest.mark.tensorflow
@pytest.mark.slow
def test_random_seed_pins_tensorflow(here):
    code = """
        import tensorflow as tf
        drawn = tf.random.uniform([4])
        tf.random.set_seed(7)
        assert all(drawn == tf.random.uniform([4]))
        """
    code += "print('drew', tf.random.get_global_generator().normal([2]).numpy())"
    first, again = (here(code, random_seed=7).splitlines()[-1] for _ in range(2))
    assert first == again and first.startswith("drew")


def test_constant_switches_leave_locked_code_correct(printed):
    code = """
        import sys, threading
        def count():
            total, lock = 0, threading.Lock()
            def add():
                nonlocal total
                for _ in range(2000):
                    with lock:
                        total += 1
            threads = [threading.Thread(target=add) for _ in range(4)]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
            return total
        print(count(), sys.getswitchinterval() < 1e-5)
        """
    assert printed(code, thread_switching="constant") == "8000 True"


@linux
def test_thread_count_sizes_pools_and_confines_the_process(printed):
    code = """
        import os
        print(os.cpu_count(), os.environ["OMP_NUM_THREADS"], len(os.sched_getaffinity(0)))
        """
    assert printed(code, thread_count=1) == "1 1 1"


def test_eager_collection_finds_a_cycle_by_the_next_line(printed):
    code = """
        import weakref
        class Node: pass
        node = Node()
        node.self, alive = node, weakref.ref(node)
        del node
        print(alive() is not None)
        """
    assert (printed(code, gc="eager"), printed(code, gc="off")) == ("False", "True")


@linux
def test_a_layout_fixes_addresses_from_any_folder(attempt, here, tmp_path):
    code = "class Node: pass\nprint(id(Node()) >> 14, id(len))"
    if attempt(code, aslr="off").outcome is Outcome.ERROR:
        pytest.skip("address randomisation cannot be turned off here")
    (longer := tmp_path / ("long" * 20)).mkdir()
    assert here(code, aslr=1) == here(code, folder=longer, aslr=1) != here(code, aslr=2)


def test_the_debug_allocator_poisons_what_is_freed(here):
    code = """
        import ctypes
        data = bytearray(b"x" * 400)
        address = ctypes.addressof(ctypes.c_char.from_buffer(data))
        del data
        print(ctypes.string_at(address + 200, 1).hex())
        """
    assert here(code, allocator="debug") == "dd"


def test_leftovers_are_those_of_the_attempt_itself(here):
    code = """
        from pathlib import Path
        print(len(list(Path.home().iterdir())))
        (Path.home() / str(len(list(Path.home().iterdir())))).touch()
        """
    assert [here(code, leftover_state=state) for state in ("reused", "fresh", 3)] == ["1", "0", "3"]


def test_the_clock_starts_when_first_read_and_every_reading_agrees(printed):
    code = """
        import datetime, json, pickle, subprocess, sys, time
        time.sleep(0.01)
        now = datetime.datetime.now()
        assert type(now) is datetime.datetime and pickle.loads(pickle.dumps(now)) == now
        child = subprocess.check_output([sys.executable, "-c", "import time; print(time.time())"])
        assert now.timestamp() < float(child) < time.time() < now.timestamp() + 3600
        today = str(datetime.date.today())
        print(json.dumps([str(now), today, time.strftime("%F"), time.ctime()[-4:]]))
        """
    found = json.loads(printed(code, clock="2032-02-29T12:00:00.25"))
    assert found == ["2032-02-29 12:00:00.250000", "2032-02-29", "2032-02-29", "2032"]


def test_zone_and_locale(printed):
    code = "import time, locale; print(time.timezone, locale.getpreferredencoding(False))"
    offset, encoding = printed(code, timezone="NPT-5:45", locale="C").split()
    assert offset == "-20700" and encoding in ("ANSI_X3.4-1968", "US-ASCII")


@pytest.mark.parametrize("factor", [{"timezone": "Mars/Olympus"}, {"locale": "xx_XX.UTF-8"}])
def test_what_is_not_installed_is_an_error_and_no_pass(attempt, factor):
    made = attempt("pass", **factor)
    assert made.outcome is Outcome.ERROR and "is not installed" in made.reason


def test_every_way_to_list_a_folder_has_the_chosen_order(printed):
    code = """
        import glob, os, pathlib, shutil
        os.mkdir("d")
        for name in "cafbed": open("d/" + name, "w").close()
        ways = os.listdir("d"), glob.glob("d/*"), pathlib.Path("d").iterdir(), next(os.walk("d"))[2]
        print(*{"".join(map(os.path.basename, way)) for way in ways})
        assert shutil.rmtree.avoids_symlink_attacks
        shutil.rmtree("d")
        """
    orders = [printed(code, listing_order=order) for order in ("sorted", "reversed", 1, 1, 2)]
    assert orders[:2] == ["abcdef", "fedcba"] and orders[2] == orders[3] != orders[4]


def test_the_pause_comes_before_the_exit_handlers_unless_it_is_late(printed):
    code = """
        import atexit, threading, time
        began = time.monotonic()
        atexit.register(lambda: print(time.monotonic() - began))
        """
    assert float(printed(code, exit_timing="300ms")) >= 0.3
    late = """
        import atexit, os, threading
        done = threading.Event()
        atexit.register(done.set)
        def outlast():
            done.wait(), os.write(1, b"late"), os._exit(0)
        threading.Thread(target=outlast, daemon=True).start()
        """
    assert printed(late, exit_timing="60000ms late") == "late"


def test_source_edit_shifts_what_is_read_and_never_the_file(printed, tmp_path):
    source = "def first(): pass\ndef second(): pass\n"
    (tmp_path / "lib.py").write_text(source)
    before = (tmp_path / "lib.py").stat()
    code = """
        import inspect
        print(repr(open("lib.py").read()[0]))
        import lib
        print(lib.second.__code__.co_firstlineno, inspect.getsource(lib.second))
        """
    assert printed(code, source_edit=1) == "'d'\n2 def first(): pass"
    assert (tmp_path / "lib.py").stat().st_ctime_ns == before.st_ctime_ns


def test_pytest_compiles_and_prints_the_real_source(attempt, write, tmp_path):
    write("test_it.py", "def test_it():\n    assert test_it.__code__.co_firstlineno == 0\n")
    made = attempt("import pytest; pytest.main(['test_it.py'])", source_edit=3)
    assert ">       assert test_it.__code__" in made.output and "assert 1 == 0" in made.output
