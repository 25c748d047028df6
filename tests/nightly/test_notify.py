import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from recrash.jobs.nightly.notify import notify
from recrash.store import Database, Reader
from recrash.triage.results import run_result

pytest.importorskip("apprise")

PRIVATE = "a-path-that-lets-anyone-post"


@pytest.fixture
def server(monkeypatch, recrash):
    """Keeps what is posted. /refuse answers 500, and /hang does not answer."""
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path.startswith("/hang"):
                released.wait()
                return
            server.received.append((self.path, message))
            self.send_response(500 if self.path.startswith("/refuse") else server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    recrash.env["no_proxy"] = "127.0.0.1"
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.url = [], f"json://127.0.0.1:{server.server_port}"
        server.status = 200
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        released.set()
        server.shutdown()


def test_news_is_sent_once_and_the_url_stays_private(recrash, write, server, tmp_path):
    write("recrash.yaml", f"notify: ['{server.url}/${{ROOM}}?rto=600']")
    write("train.py", "import os; raise ValueError(os.environ['ROOM'])")
    for _ in range(2):
        done = recrash("run", "train.py", "-n", 1, "--format", "json", env={"ROOM": PRIVATE})
        assert (done.stderr, PRIVATE in done.stdout) == ("", False)
    ((path, message),) = server.received
    assert path == f"/{PRIVATE}"
    assert (message["title"], message["type"]) == ("recrash run 1: 1 new", "failure")
    assert message["message"].startswith("new: train\n  ValueError")
    assert PRIVATE not in recrash("show").stdout


def test_a_failure_is_a_warning_and_stops_nothing_else(recrash, write, server):
    urls = [f"{server.url}/refuse/{PRIVATE}?rto=600", f"nonsense://{PRIVATE}", server.url]
    write("recrash.yaml", f"notify: {urls}")
    write("train.py", "1 / 0")
    done = recrash("run", "train.py", "-n", 1, "--quiet")
    assert (done.returncode, "ZeroDivisionError" in done.stdout) == (1, True)
    assert "1 (json://) may not have arrived: the server answered with status 500" in done.stderr
    assert "2 (nonsense://) may not have arrived: apprise does not understand" in done.stderr
    assert PRIVATE not in done.stderr
    assert len(server.received) == 2


def test_a_run_that_cannot_start_is_news(recrash, write, server):
    write("recrash.yaml", f"notify: {server.url}")
    write("train.yaml", "scrip: train.py")
    assert recrash("run", "train.yaml", "--quiet").returncode == 2
    ((_, message),) = server.received
    assert message["title"] == "recrash could not run"
    assert message["message"].startswith("train.yaml:1: unknown key `scrip`")


def test_a_hang_is_given_up_on(recrash, write, server, tmp_path):
    write("train.py", "1 / 0")
    recrash("run", "train.py", "-n", 1)
    with Database(tmp_path / "results/recrash") as database:
        result = run_result(Reader(database))
    (warning,) = notify(result, [f"{server.url}/hang?rto=9999"], str(tmp_path), patience=3)
    assert "no answer in 3 s" in warning


def test_a_missing_variable_is_reported_before_there_is_news(recrash, write):
    write("recrash.yaml", "notify: ['${NOT_SET_ANYWHERE}']")
    write("fine.py", "pass")
    done = recrash("run", "fine.py", "-n", 1, "--quiet")
    assert (done.returncode, done.stdout) == (0, "")
    assert "notification 1 cannot be sent: set NOT_SET_ANYWHERE" in done.stderr


def test_news_that_was_refused_arrives_on_the_next_night(recrash, write, server):
    write("recrash.yaml", f"notify: '{server.url}/?rto=600'")
    write("train.py", "1 / 0")
    for server.status in (503, 200, 200):
        recrash("run", "train.py", "-n", 1)
    assert [message["title"] for _, message in server.received] == ["recrash run 1: 1 new"] * 2
