import itertools
import os
import re
import resource
import sqlite3
import sys
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from recrash.model.attempt import Attempt, Call, Outcome, Thread
from recrash.model.crash import Crash, Kind, NativeFrame, PythonFrame, Signature
from recrash.model.errors import CannotRun
from recrash.model.repro import Repro, Step
from recrash.model.stored import Request, RunStatus, Stopping
from recrash.store import Database, Reader, Recorder


@pytest.fixture
def store(recrash, tmp_path):
    recrash.json("run", "-n", 2, "--", "false", code=1)
    return tmp_path / "results/recrash/recrash.db"


def test_an_attempt_comes_back_whole(tmp_path):
    frame = PythonFrame("f", "caf\udce9.py", 3)
    attempt = Attempt(
        Outcome.FAILED,
        crash=Crash(Kind.EXCEPTION, "E", python_stack=(frame,), cause=Crash(Kind.CHECK)),
        signature=Signature("abc", "E in f"),
        output="\0\udc80 é",
        notes=("a note",),
        threads=(
            Thread(1, 2, "t", True, (Call(frame), Call(None, NativeFrame(None, "x", 2**63)))),
        ),
        seed=2**62 - 1,
        edit_delays=(0.25,),
        host="h",
    )
    repro = Repro("caf\udce9", (Step(code="x"),), env={"A": "1"})
    with Database(tmp_path, write=True) as database:
        recorder, reader = Recorder(database, 1), Reader(database)
        (series,) = recorder.begin("run", Request(), [(repro, Stopping.FIXED, 1)])
        stored = recorder.add_attempt(series, 1, attempt, unmatched=False, unknown=0)
        assert reader.run().status == RunStatus.RUNNING
        recorder.end(RunStatus.FINISHED)
        assert reader.attempt(stored).attempt == attempt
        assert reader.context(series).repro == repro


def refusal(recrash, store):
    before = store.read_bytes()
    run, show = recrash("run", "--", "true"), recrash("show")
    assert (run.returncode, show.returncode, run.stdout) == (3, 3, "")
    assert store.read_bytes() == before
    assert str(store) in run.stderr
    return run.stderr


def test_a_store_from_a_newer_release(recrash, store):
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "newer recrash" in refusal(recrash, store)


@pytest.mark.parametrize("kept", [0, 4096])
def test_a_damaged_store(recrash, store, kept):
    data = store.read_bytes()
    store.write_bytes(data[:kept] + b"\xa5" * (len(data) - kept))
    assert "damaged" in refusal(recrash, store)


def test_someone_elses_database(recrash, store):
    store.unlink()
    with closing(sqlite3.connect(store)) as connection:
        connection.execute("CREATE TABLE theirs (x)")
    assert "not a recrash store" in refusal(recrash, store)


@pytest.mark.parametrize("folder_mode", [0o555, 0o755])
def test_a_read_only_store_can_be_read_but_not_written(recrash, store, folder_mode):
    if os.geteuid() == 0:  # root writes anywhere, until it gives up the capability to
        recrash.argv = ("setpriv", "--bounding-set=-dac_override", *recrash.argv)
    store.chmod(0o444)
    store.parent.chmod(folder_mode)
    try:
        done = recrash("run", "--", "true")
        assert (done.returncode, "cannot be written" in done.stderr) == (3, True)
        assert "failing" in recrash("show").stdout
    finally:
        store.parent.chmod(0o755)
    store.chmod(0o644)
    assert recrash.json("run", "-n", 1, "--", "true", code=0)["id"] == 2


def test_an_sqlite_that_is_too_old_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(CannotRun, match=r"needs SQLite 3\.24"):
        Database(tmp_path / "store", write=True)
    assert not (tmp_path / "store").exists()


def test_no_statement_needs_a_later_sqlite_than_the_oldest():
    later = r"ON CONFLICT DO UPDATE|RETURNING|STRICT|OVER \(|FILTER \(|NULLS [FL]|->>|\biif\("
    for source in Path(sys.modules[Database.__module__].__file__).parent.glob("*.py"):
        assert not re.findall(later, source.read_text(encoding="utf-8")), source


@pytest.mark.filterwarnings("error")
def test_numbered_parameters_bring_no_warning(tmp_path):
    with Database(tmp_path, write=True) as database:
        assert database.rows("SELECT ?2, ?1, ?2", "a", "b") == [("b", "a", "b")]


def test_a_number_too_large_for_sqlite_is_not_found(recrash, store):
    assert recrash("report", 10**30).returncode == 2
    assert recrash("replay", 10**30).returncode == 2


def test_a_disk_that_fills_up_loses_nothing_that_was_stored(recrash, store):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    noisy = [sys.executable, "-c", "import os; print(os.urandom(20_000).hex())"]
    with recrash.start("run", "-n", 200, "--", *noisy, preexec_fn=limit) as process:
        _, errors = process.communicate()
    assert process.returncode == 3
    assert "free" in errors.lower() and "Traceback" not in errors
    latest = recrash.json("report")
    assert latest["status"] == "interrupted"
    assert 0 < latest["repros"][0]["attempts"] < 200
    assert "failing  2/2" in recrash("show", "--run", 1).stdout


def test_runs_that_start_together_share_a_new_store(recrash):
    runs = [recrash.start("run", "-n", 3, "--", "echo", word) for word in "abc"]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 3
    assert recrash.json("report")["id"] == 3


def open_while_a_rival_makes_it(folder, moment):
    """The rival acts after that many looks at the disk. Returns the store, and whether it did."""
    looks, acted = itertools.count(), []

    def interleave(frame, event, function):
        looked = event in ("c_return", "c_exception") and function in (os.stat, os.access)
        if looked and next(looks) == moment and not Database.exists(folder):
            with Database(folder, write=True):
                acted.append(moment)

    sys.setprofile(interleave)
    try:
        return Database(folder, write=True), bool(acted)
    finally:
        sys.setprofile(None)


def test_a_store_is_writable_whenever_another_run_makes_it(tmp_path):
    for moment in itertools.count():
        database, raced = open_while_a_rival_makes_it(tmp_path / str(moment), moment)
        with database, database.transaction():
            assert database.get_text(database.put_text("kept")) == "kept"
        if not raced:
            break
    assert moment >= 1


def test_secrets_reach_neither_the_store_nor_a_report(recrash, write, tmp_path):
    write(
        "r.yaml",
        """
        env: {DB_PASSWORD: from-the-repro}
        code: |
          import os
          print(dict(os.environ))
          raise ValueError(os.environ["HF_TOKEN"] + os.environ["DB_PASSWORD"])
        ---
        code: pass
        setup: echo "$HF_TOKEN"; false
        """,
    )
    env = {"HF_TOKEN": "from-the-shell", "PYTHON_MIRROR": "https://me:from-the-url@example.com"}
    seen = recrash("run", "r.yaml", "-n", 1, "--format", "json", env=env).stdout
    seen += recrash("run", "-n", 1, "--", "echo", "from-the-shell", env=env).stdout
    seen += recrash("show", 1).stdout
    store = tmp_path / "results/recrash/recrash.db"
    with closing(sqlite3.connect(store)) as connection:
        seen += "".join(
            str(zlib.decompress(d)) for (d,) in connection.execute("SELECT data FROM blobs")
        )
    seen += "".join(str(path.read_bytes()) for path in store.parent.rglob("*") if path.is_file())
    assert "[hidden][hidden]" in seen
    assert "from-the-" not in seen


def test_a_stand_in_password_changes_no_name_or_signature(recrash, write):
    write("test_root.py", "def test_root(): 1 / 0\ntest_root()")
    stand_ins = {"DB_PASSWORD": "test", "DATABASE_URL": "mysql://root:root@db/shop"}
    plain, beside = (recrash("run", "test_root.py", "-n", 1, env=env) for env in ({}, stand_ins))
    assert beside.stdout.splitlines()[-1] == plain.stdout.splitlines()[-1]
    assert "ZeroDivisionError in test_root" in beside.stdout
