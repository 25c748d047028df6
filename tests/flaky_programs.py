"""Flaky tests and scripts of each kind. `# here` marks the line to change."""

MAILER = """
    import threading
    class Mailer:
        def __init__(self):
            self.sent = []
        def send(self, text):
            threading.Thread(target=self._deliver, args=(text,)).start()
        def _deliver(self, text):
            body = text.title()
            self.sent.append(body)
"""
SLEEP = """
    import time
    from mail import Mailer
    def test_sends():
        mailer = Mailer()
        mailer.send("hello")
        time.sleep(0.1)  # here
        assert mailer.sent == ["Hello"]
    def test_starts_empty():
        assert not Mailer().sent
"""
NO_JOIN = """
    import threading, time
    def work():
        done.append(sum(range(10)))
    done = []
    worker = threading.Thread(target=work)
    worker.start()
    time.sleep(0.1)  # here
    assert done == [45]
"""
CHILD = """
    import os, subprocess, tempfile, time
    path = tempfile.mkdtemp() + "/ready"
    child = subprocess.Popen(["sh", "-c", f"sleep 0.01; touch {path}"])
    time.sleep(0.4)  # here
    assert os.path.exists(path)
    child.wait()
"""
TIMEOUT = """
    import threading
    def work():
        done.set()
    done = threading.Event()
    threading.Thread(target=work).start()
    assert done.wait(timeout=0.4)  # here
"""
WAIT_FOR = """
    import asyncio
    async def fetch():
        await asyncio.sleep(0.001)
        await asyncio.sleep(0.001)
        return 1
    async def main():
        assert await asyncio.wait_for(fetch(), 0.4) == 1  # here
    asyncio.run(main())
"""
ROWS = """
    import sqlite3
    db = sqlite3.connect(":memory:")
    db.execute("create table pets (name)")
    db.executemany("insert into pets values (?)", [("cat",), ("dog",)])
    count = db.execute("select count(*) from pets").fetchone()[0]
    names = [name for name, in db.execute("select name from pets")]  # here
    assert (count, names) == (2, ["cat", "dog"])
"""
UUIDS = """
    import uuid
    other = uuid.uuid4()
    key = uuid.uuid4().hex  # here
    assert not key[0].isdigit()
"""
EQUAL_READINGS = """
    import datetime
    first = datetime.datetime.now()
    total = sum(range(1000))
    second = datetime.datetime.now()  # here
    assert first < second
"""
RELEASED_PORT = """
    import socket
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    socket.create_server(("127.0.0.1", port))  # here
"""
EMPTY = """
    import numpy as np
    scratch = np.empty(2)
    totals = np.empty(500_000)  # here
    totals[:3] += 1
    assert np.isfinite(totals).all()
"""
GARBAGE = """
    import socket
    import warnings
    def test_connects():
        link = socket.socket()  # here
        cycle = [link]
        cycle.append(cycle)
    def test_other():
        pass
    def test_warns_once():
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            warnings.warn("old")
        assert len(caught) == 1
"""
SHARED_FILE = """
    import pathlib
    def test_saves():
        pathlib.Path("out.txt").write_text("saved")  # here
        text = pathlib.Path("out.txt").read_text()
        assert text == "saved"
    def test_exports():
        pathlib.Path("out.txt").write_text("exported")
"""
REGISTRY = """
    PLUGINS = {}
    def register(name):
        PLUGINS[name] = True  # here
"""
LEAK_UNDER_THE_TEST = """
    import registry
    def test_registers():
        registry.register("csv")
        assert "csv" in registry.PLUGINS
    def test_default():
        assert not registry.PLUGINS
"""
LATE_FIELD = """
    import threading
    class Uploader:
        def __init__(self):
            self.thread = threading.Timer(0.015, self.send)
            self.thread.start()
            self.retries = 3
            self.endpoint = "archive"  # here
        def send(self):
            print(self.endpoint)
    Uploader().thread.join()
"""
