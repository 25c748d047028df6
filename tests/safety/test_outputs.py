"""-o replaces only what recrash wrote, and the store survives where it is put."""

import os
import resource
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import pytest

import machines
from recrash.model.errors import CannotRun
from recrash.store import Database, locking
from recrash.workspace.mounts import Mount

WRITERS = {
    "minimize": ("minimize job.py -o utils.py", "utils.py"),
    "explain": ("explain job.py --budget 9m -o config.yaml", "config.yaml"),
    "report": ("report -o notes.md", "notes.md"),
    "export": ("export -o bug", "bug.md"),
}


@pytest.fixture
def store(recrash, write, tmp_path):
    write("job.py", "assert hash('a') % 2\n")
    recrash("run", "job.py", "-n", 25)
    return tmp_path / "results/recrash"


@pytest.mark.parametrize(("command", "name"), WRITERS.values(), ids=WRITERS)
def test_only_what_recrash_wrote_and_nobody_edited_is_replaced(
    recrash, write, store, command, name
):
    def is_refused():
        before, done = path.read_bytes(), recrash(*command.split())
        assert path.read_bytes() == before
        return done.returncode == 2 and name in done.stderr and "--force" in done.stderr

    path = write(name, "# mine\n")
    path.chmod(0o640)
    assert is_refused()
    assert recrash(*command.split(), "--force").returncode == 0
    assert "mine" not in path.read_text() and stat.S_IMODE(path.stat().st_mode) == 0o640
    assert recrash(*command.split()).returncode == 0
    path.write_text(path.read_text() + "# my own remark\n")
    assert is_refused()


@pytest.mark.parametrize("name", ["recrash.db", "recrash.db-wal", "logs/recrash-1.log"])
def test_not_even_force_replaces_the_store(recrash, store, name):
    done = recrash("report", "-o", store / name, "--force")
    assert (done.returncode, "part of the store" in done.stderr) == (2, True)
    assert recrash.json("report")["repros"][0]["attempts"] == 25


def test_a_name_that_only_starts_like_the_stores_own_is_written(recrash, store):
    assert recrash("report", "-o", store / "logs.html").returncode == 0


def test_a_report_is_replaced_after_the_store_was_cleared_and_can_go_to_a_stream(recrash, store):
    recrash("report", "-o", "report.html")
    shutil.rmtree(store)
    recrash("run", "-n", 1, "--", "true")
    assert recrash("report", "-o", "report.html").returncode == 0
    assert "passed" in recrash("report", "-o", "/dev/stdout").stdout


def test_a_write_that_runs_out_of_room_leaves_the_earlier_file(recrash, store, tmp_path):
    recrash("report", "--format", "markdown", "-o", "report.html")
    before = {path: path.read_bytes() for path in tmp_path.glob("*report*")}
    command = [*recrash.argv, "report", "-o", "report.html"]
    with Database(store):  # so that its side files need no room
        done = subprocess.run(
            command,
            cwd=tmp_path,
            env=recrash.env,
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        )
    assert (done.returncode, b"report.html: cannot be written" in done.stderr) == (3, True)
    assert {path: path.read_bytes() for path in tmp_path.glob("*report*")} == before


FULL_DISK = """
import os, subprocess, sys, machines
machines.own_mounts()
machines.mount("tmpfs", "disk", b"tmpfs", data=b"size=16m")
def recrash(*words):
    done = subprocess.run([sys.executable, "-m", "recrash", *words], stdout=subprocess.DEVNULL)
    return done.returncode
noisy = [sys.executable, "-c", "import os; print(os.urandom(100_000).hex())"]
assert recrash("run", "--results", "disk/store", "-n", "60", "--", *noisy) == 0
subprocess.run("cat /dev/zero > disk/filler", shell=True, stderr=subprocess.DEVNULL)
assert os.statvfs("disk").f_bavail == 0
assert recrash("prune", "--results", "disk/store", "--older-than", "0") == 0
assert os.statvfs("disk").f_bavail * os.statvfs("disk").f_bsize > 5_000_000
assert recrash("show", "--results", "disk/store") == 0
"""


def test_prune_frees_a_disk_that_is_full(machine_called, tmp_path):
    env = machine_called("root-overlay").recrash.env
    (tmp_path / "disk").mkdir()
    env["PYTHONPATH"] = os.path.dirname(machines.__file__)
    subprocess.run([sys.executable, "-c", FULL_DISK], cwd=tmp_path, env=env, check=True)


def test_a_results_folder_that_vanishes_is_noticed(recrash, write):
    write("job.py", "import shutil\nshutil.rmtree('results', ignore_errors=True)")
    done = recrash("run", "job.py", "-n", 5, "--real-files")
    assert (done.returncode, "was removed or replaced" in done.stderr) == (3, True)


def test_other_users_cannot_read_a_new_store_or_an_old_one(recrash, store):
    private = [store / "recrash.db", store / "logs"]
    assert not any(path.stat().st_mode & 0o077 for path in (store, *private))
    for path in (store, *private):
        path.chmod(0o755)
    recrash("run", "-n", 1, "--", "true")
    assert not any(path.stat().st_mode & 0o077 for path in private)


def journal_mode(store):
    with closing(sqlite3.connect(store / "recrash.db")) as connection:
        return connection.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize(
    ("kind", "options", "lock_folder"),
    [("nfs4", "rw", False), ("nfs", "nolock", True), ("fuse.sshfs", "rw", True)],
)
def test_a_store_on_a_network_does_without_shared_memory(
    recrash, store, monkeypatch, kind, options, lock_folder
):
    assert journal_mode(store) == "wal"
    monkeypatch.setattr(
        locking, "mount_of", lambda _: Mount(kind, "server:/", frozenset([options]))
    )
    for folder in (store, store.with_name("new")):
        with Database(folder, write=True) as database, database.transaction():
            database.put_text("kept")
            assert (folder / "recrash.db.lock").exists() == lock_folder
            assert not (folder / "recrash.db-shm").exists()
    # These see a local disk, as the file server does.
    runs = [recrash.start("run", "-n", 5, "--", "echo", word) for word in "abc"]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 3
    assert (journal_mode(store), journal_mode(store.with_name("new"))) == ("delete", "delete")
    assert recrash.json("report", 1)["repros"][0]["attempts"] == 25


def test_the_lock_folder_of_a_killed_run_is_named_and_later_removed(store, monkeypatch):
    monkeypatch.setattr(locking, "mount_of", lambda _: Mount("fuse.sshfs", "server:", frozenset()))
    monkeypatch.setattr("recrash.store.database._PATIENCE", 0.01)
    with Database(store):
        (lock := store / "recrash.db.lock").mkdir()
    with pytest.raises(CannotRun, match=r"remove .*recrash\.db\.lock"):
        Database(store)
    os.utime(lock, (1, 1))
    with Database(store) as database:
        assert database.value("SELECT count(*) FROM runs") == 1
