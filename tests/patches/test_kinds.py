"""The text of each kind of patch. `# here` marks the line to change, and `# fails` the check."""

import subprocess
import textwrap
from types import SimpleNamespace

import pytest

from recrash.jobs.explain.patches import KINDS
from recrash.jobs.explain.patches.search import unified_diff
from recrash.jobs.explain.patches.target import Target
from recrash.jobs.explain.source.file import SourceFile
from recrash.jobs.explain.source.outline import Statement
from recrash.model.attempt import Place
from recrash.model.explanation import Cause

POLL = "for _ in range(500):  # wait for up to 5 s"
WAIT = {"factor": "pause", "kind": "missing wait"}
RACE = {"factor": "pause", "kind": "race"}
VICTIM = {"factor": "test_order", "kind": "victim"}
DRAW = {"factor": "random_seed"}


def candidates(raw, path="/project/test_it.py", is_of_tests=True, **details):
    file = SourceFile(details.pop("name", "test_it.py"), path, raw)

    def marked(mark):
        lines = (n for n, line in enumerate(raw.splitlines(), 1) if mark in line)
        return next((Statement(file, file.statement_at(line)) for line in lines), None)

    here = marked(b"# here")
    blank = dict.fromkeys(("provoking", "calming", "beside", "evidence", "meaning", "advice"))
    cause = Cause(**blank, hides_only=False, places=(here.place("change"),), **details)
    outline = SimpleNamespace(is_of_tests=is_of_tests, holds=lambda file: file == "test_it.py")
    readings = [Place("app.py", 1, "age", "return time.time() - self.born")]
    readings += [Place("test_it.py", 1, "test_it", "loop.time()")] * raw.count(b"loop.time()")
    outline.clock_readings = lambda: readings
    outline.module_of = lambda dotted: dotted.partition(".")[0]
    target = Target(cause, outline, file, here.node, marked(b"# fails"))
    return [each for kind in KINDS for each in kind(target)]


def changed_lines(source, **details):
    """Of the first candidate, without marks and the test's own indentation."""
    first, *_ = candidates(textwrap.dedent(source).encode(), **details)
    lines = unified_diff(first.edit).decode().splitlines()[2:]
    changed = (line.partition("  # here")[0].partition("  # fails")[0] for line in lines)
    return [line for line in changed if line.startswith(("+", "-")) and line[1:]]


CASES = {
    "await the task": (
        """
        async def work(): pass
        async def test_it():
            task = asyncio.create_task(work())
            await asyncio.sleep(0.1)  # here
            assert done  # fails
        """,
        WAIT,
        ["-    await asyncio.sleep(0.1)", "+    await task"],
    ),
    "poll, since the thread never ends": (
        """
        import threading
        def serve():
            while True: pass
        def test_it():
            server = threading.Thread(target=serve)
            server.start()
            assert log  # here  # fails
        """,
        WAIT,
        [
            "+import time",
            f"+    {POLL}",
            "+        if log:",
            "+            break",
            "+        time.sleep(0.01)",
        ],
    ),
    "poll under trio, with tabs": (
        "import trio\nasync def test_it():\n\thandler.assert_called_once()  # here  # fails\n",
        WAIT,
        [f"+\t{POLL}", "+\t\tif handler.called:", "+\t\t\tbreak", "+\t\tawait trio.sleep(0.01)"],
    ),
    "poll what was read earlier": (
        """
        from time import sleep
        class TestIt(TestCase):
          def test_it(self):
            sleep(1)  # here
            count = len(sent)
            self.assertEqual(count, 1)  # fails
        """,
        WAIT,
        [
            "-    sleep(1)",
            f"+    {POLL}",
            "+      if len(sent) == 1:",
            "+        break",
            "+      sleep(0.01)",
        ],
    ),
    "poll with the lines that read, in an old coroutine": (
        """
        def test_it():
            yield from asyncio.sleep(0.1)  # here
            for call in calls:
                last = call
            assert last  # fails
        """,
        WAIT,
        [
            "-    yield from asyncio.sleep(0.1)",
            "-    for call in calls:",
            "-        last = call",
            f"+    {POLL}",
            "+        for call in calls:",
            "+            last = call",
            "+        if last:",
            "+            break",
            "+        yield from asyncio.sleep(0.01)",
        ],
    ),
    "join the thread that must have ended": (
        "def test_it():\n    self.assertFalse(self.reader.is_alive())  # here  # fails\n",
        WAIT,
        ["+    self.reader.join(timeout=5)"],
    ),
    "poll one operand with no brackets": (
        "import time\ndef test_it():\n    self.assertTrue(a == b)  # here  # fails\n",
        WAIT,
        [f"+    {POLL}", "+        if a == b:", "+            break", "+        time.sleep(0.01)"],
    ),
    "join the threads that a library started": (
        """
        import threading
        def test_it():
            def load(): pass
            app = App(load)
            with pytest.raises(Broken):
                app.check()  # here  # fails
        """,
        WAIT | {"late": "the thread Thread-1"},
        [
            "+    threads_before = set(threading.enumerate())",
            "+    for thread in set(threading.enumerate()) - threads_before:",
            "+        thread.join(timeout=5)",
        ],
    ),
    "stop the clock, where a wider bound would mean nothing, in a test with types": (
        """
        import time
        import pytest
        def test_it() -> None:
            pet = Pet(timeout=0.1)
            assert pet.born == pytest.approx(loop.time(), abs=0.001)  # here  # fails
        """,
        {"factor": "clock_delay", "kind": "deadline", "limit": "0.001"},
        [
            "-def test_it() -> None:",
            "+def test_it(monkeypatch: pytest.MonkeyPatch) -> None:",
            "+    frozen = time.time()",
            '+    monkeypatch.setattr(time, "time", lambda: frozen)',
        ],
    ),
    "stop the clock": (
        "import time\ndef test_it(monkeypatch):\n    assert Pet().age() == 0  # here  # fails\n",
        {"factor": "clock_delay", "kind": "deadline"},
        ["+    frozen = time.time()", '+    monkeypatch.setattr(time, "time", lambda: frozen)'],
    ),
    "restore an entry deep inside a module": (
        "import app\ndef test_it():\n    app.start()  # here\n",
        VICTIM | {"leaked": ("app.log.manager.loggers['app']",)},
        [
            "+import unittest.mock",
            "-def test_it():",
            "+def test_it(request):",
            "+    patcher = unittest.mock.patch.dict(app.log.manager.loggers)",
            "+    patcher.start()",
            "+    request.addfinalizer(patcher.stop)",
        ],
    ),
    "restore a variable of the test's own file": (
        "import sys\ndef test_it():\n    count()  # here\n",
        VICTIM | {"leaked": ("test_it.total",)},
        [
            "-def test_it():",
            "+def test_it(monkeypatch):",
            '+    monkeypatch.setattr(sys.modules[__name__], "total", total)',
        ],
    ),
    "restore several pieces of state": (
        """
        import os
        from unittest import mock
        import app
        class TestIt(TestCase):
            def test_it(self):
                app.start()  # here
        """,
        VICTIM | {"leaked": ("$MODE", "$HOME", "the cache of app.load", "the working folder")},
        [
            "+        patcher = mock.patch.dict(os.environ)",
            "+        patcher.start()",
            "+        self.addCleanup(patcher.stop)",
            "+        self.addCleanup(app.load.cache_clear)",
            "+        self.addCleanup(os.chdir, os.getcwd())",
        ],
    ),
    "a limit in milliseconds": (
        "def test_it():\n    assert poller.poll(timeout=100)  # here  # fails\n",
        {"factor": "pause", "kind": "deadline", "limit": "100"},
        ["-    assert poller.poll(timeout=100)", "+    assert poller.poll(timeout=5000)"],
    ),
    "seed a generator": (
        """
        def test_it():
            values = np.random.default_rng().normal(size=9)  # here
            assert values.mean() == pytest.approx(0, abs=0.5)  # fails
        """,
        DRAW,
        [
            "-    values = np.random.default_rng().normal(size=9)",
            "+    values = np.random.default_rng(0).normal(size=9)",
        ],
    ),
    "seed the global generator until the test ends": (
        """
        import numpy as np
        class TestIt(TestCase):
            def test_it(self):
                "Its docstring."
                self.assertLess(np.random.rand(), 0.99)  # here  # fails
        """,
        DRAW,
        [
            "+        self.addCleanup(np.random.set_state, np.random.get_state())",
            "+        np.random.seed(0)",
        ],
    ),
    "draw more": (
        "def test_it():\n    assert {toss() for _ in range(8)} == {0, 1}  # here  # fails\n",
        DRAW,
        [
            "-    assert {toss() for _ in range(8)} == {0, 1}",
            "+    assert {toss() for _ in range(160)} == {0, 1}",
        ],
    ),
    "sort a listing": (
        "first = os.listdir(folder)[0]  # here\n",
        {"factor": "listing_order"},
        ["-first = os.listdir(folder)[0]", "+first = sorted(os.listdir(folder))[0]"],
    ),
    "sort a set": (
        "text = ','.join(tags)  # here\n",
        {"factor": "hash_seed"},
        ["-text = ','.join(tags)", "+text = ','.join(sorted(tags))"],
    ),
    "order the rows": (
        "rows = db.execute('select name from pets')  # here\n",
        {"factor": "row_order"},
        [
            "-rows = db.execute('select name from pets')",
            "+rows = db.execute('select name from pets ORDER BY 1')",
        ],
    ),
    "compare without order": (
        "def test_it():\n    names = pets()  # here\n    assert names == ['a', 'b']  # fails\n",
        {"factor": "row_order"},
        ["-    assert names == ['a', 'b']", "+    assert sorted(names) == sorted(['a', 'b'])"],
    ),
    "monkeypatch": (
        "def test_it(tmp_path, n=1):\n    settings.DEBUG = True  # here\n",
        VICTIM,
        [
            "-def test_it(tmp_path, n=1):",
            "-    settings.DEBUG = True",
            "+def test_it(tmp_path, monkeypatch, n=1):",
            '+    monkeypatch.setattr(settings, "DEBUG", True)',
        ],
    ),
    "addCleanup": (
        "class TestIt(TestCase):\n    def test_it(self):\n        hooks.append(hook)  # here\n",
        VICTIM,
        ["+        self.addCleanup(hooks.remove, hook)"],
    ),
    "close it": (
        "def test_it(request):\n    link = connect()  # here",
        {"factor": "gc", "kind": "garbage"},
        ["-    link = connect()", "+    link = connect()", "+    request.addfinalizer(link.close)"],
    ),
    "start the thread last": (
        "def make(self):\n    self.thread.start()\n    self.a = 1  # here\n    self.b = 2\n",
        {**RACE, "shared": "self.a"},
        ["-    self.thread.start()", "+    self.thread.start()"],
    ),
    "a lock": (
        """
        import threading
        def add():
            global count
            seen = count
            count = seen + 1  # here
        """,
        {**RACE, "shared": "count"},
        [
            "+_lock = threading.RLock()",
            "-    seen = count",
            "-    count = seen + 1",
            "+    with _lock:",
            "+        seen = count",
            "+        count = seen + 1",
        ],
    ),
    "port 0": (
        "server = HTTPServer(('', 8000), Handler)  # here\nconnect(8000)\n",
        {"factor": "busy_port"},
        [
            "-server = HTTPServer(('', 8000), Handler)",
            "-connect(8000)",
            "+server = HTTPServer(('', 0), Handler)",
            "+connect(server.server_address[1])",
        ],
    ),
    "an encoding": (
        "é = open('é')  # here\n",
        {"factor": "locale"},
        ["-é = open('é')", "+é = open('é', encoding=\"utf-8\")"],
    ),
    "zeros": (
        "sums = np.empty_like(a)  # here\n",
        {"factor": "empty_arrays"},
        ["-sums = np.empty_like(a)", "+sums = np.zeros_like(a)"],
    ),
    "one reading": (
        "day = date.today().day  # here\nmonth = date.today().month\n",
        {"factor": "clock"},
        [
            "-day = date.today().day",
            "-month = date.today().month",
            "+now = date.today()",
            "+day = now.day",
            "+month = now.month",
        ],
    ),
}
NO_PATCH = {
    "a wrong value for some draws": (
        "def test_it():\n    a = random.random()  # here\n    assert f(a) == a  # fails\n",
        DRAW,
    ),
    "a broken promise of a length": (
        "def test_it():\n    a = random.random()  # here\n    assert len(f(a)) < 9  # fails\n",
        DRAW,
    ),
    "a job's own draws": (
        "def train():\n    a = random.random()  # here\n    assert a < 0.9  # fails\n",
        {**DRAW, "is_of_tests": False},
    ),
    "a condition that takes what it checks": (
        "def test_it():\n    sleep(0.1)  # here\n    assert queue.get_nowait()  # fails\n",
        WAIT,
    ),
    "a check that all tests share, of what they leave behind": (
        "def no_threads():\n    yield\n    assert not alive()  # here  # fails\n",
        {**WAIT, "name": "tests/conftest.py"},
    ),
    "a bound that tells a quick path from a slow one": (
        "def test_it():\n    run(timeout=1)\n    assert elapsed < 0.5  # here  # fails\n",
        {"factor": "pause", "kind": "deadline", "limit": "0.5"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_first_candidate(name):
    source, details, expected = CASES[name]
    assert changed_lines(source, **details) == expected


@pytest.mark.parametrize("name", NO_PATCH)
def test_what_a_patch_would_only_hide(name):
    source, details = NO_PATCH[name]
    assert candidates(source.encode(), **details) == []


def test_a_bound_is_widened_where_no_seed_will_do():
    source = b"def test_it():\n    a = f()  # here\n    assert a == approx(1, rel=0.1)  # fails\n"
    assert b"rel=0.2" in candidates(source, **DRAW)[-1].edit[0].new


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n{text}".rstrip().encode("latin-1"),
    ],
    ids=["as on Windows", "Latin-1, with no last newline"],
)
def test_git_applies_a_patch_to_a_file_as_it_was_saved(tmp_path, monkeypatch, saved):
    monkeypatch.chdir(tmp_path)
    before = "def test_it():\n    sleep('é' and 1)  # here\n    assert done  # fails\n"
    poll = f"    {POLL}\n        if done:\n            break\n        sleep(0.01)\n"
    (path := tmp_path / "test it.py").write_bytes(saved(before))
    diff = unified_diff(candidates(path.read_bytes(), str(path), **WAIT)[0].edit)
    subprocess.run(["git", "apply"], input=diff, check=True, capture_output=True)
    assert path.read_bytes() == saved(before.replace("    sleep('é' and 1)  # here\n", poll))


def test_a_list_that_others_hold_too_is_refilled_in_place():
    raw = b"import app\nclass TestIt(TestCase):\n    def test_it(self):\n        app.go()  # here\n"
    edits = [each.edit[0].new for each in candidates(raw, **VICTIM, leaked=("app.seen",))]
    refill = b"addCleanup(app.seen.extend, list(app.seen))\n        self.addCleanup(app.seen.clear)"
    assert any(refill in each for each in edits)
