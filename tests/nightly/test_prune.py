import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from recrash.model.attempt import Attempt, Outcome
from recrash.model.repro import Repro
from recrash.model.stored import Request, RunStatus, Stopping
from recrash.store import Database, Recorder, retention

NOISY = "import os; print(os.urandom(20000).hex())\n"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "results/recrash"


@pytest.fixture
def recrash(recrash, tmp_path):
    recrash.env["RECRASH_CACHE"] = str(tmp_path / "cache")  # other tests are using the shared one
    return recrash


def query(store, sql):
    with closing(sqlite3.connect(store / "recrash.db", isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


def age(store, days=46):
    seconds = days * 86400
    query(store, f"UPDATE runs SET started = started - {seconds}, finished = finished - {seconds}")


def size(store):
    return sum(path.stat().st_size for path in store.rglob("*") if path.is_file())


def test_it_frees_space_and_keeps_counts_examples_and_other_files(recrash, write, store):
    for failure in ("1 / 0", "{}[0]", "{}[0]"):
        write("noisy.py", NOISY + failure)
        recrash("run", "noisy.py", "-n", 6, "-j", 1)
    age(store)
    write("recent.py", "pass")
    recrash("run", "recent.py", "-n", 2)
    foreign = [write(store / name, "mine") for name in ("notes.txt", "logs/recrash-99.log")]
    history, before = recrash.json("history"), size(store)

    planned = recrash.json("prune", "--dry-run", code=0)["store"]
    assert size(store) == before
    removed = recrash.json("prune", code=0)["store"]

    assert (
        (planned["attempts"], planned["logs"]) == (removed["attempts"], removed["logs"]) == (16, 3)
    )
    assert before - size(store) == removed["size"] > 16 * 20000
    assert planned["size"] == pytest.approx(removed["size"], rel=0.2)
    assert recrash.json("history") == history
    for signature in history["signatures"]:
        assert len(recrash("show", signature["id"]).stdout) > 20000
    assert "KeyError" in recrash("report", 2, "--format", "html").stdout
    assert all(path.exists() for path in [*foreign, store / "logs/recrash-4.log"])
    assert query(store, "PRAGMA foreign_key_check") == []
    assert recrash("prune").stdout == "Nothing is old enough to remove.\n"


def test_the_setting_prunes_after_each_run(recrash, write, store):
    write("recrash.yaml", "keep_evidence: 30d")
    write("fine.py", "pass")
    for attempts in (5, 1, 2):
        recrash("run", "fine.py", "-n", attempts)
        age(store, days=11)
    assert query(store, "SELECT count(*) FROM attempts") == [(8,)]
    recrash("run", "fine.py", "-n", 1)
    assert query(store, "SELECT count(*) FROM attempts") == [(4,)]


@pytest.mark.parametrize("years", [10, -10])
def test_a_run_with_a_wrong_clock_prunes_nothing(recrash, write, store, years):
    write("recrash.yaml", "keep_evidence: 30d")
    write("fine.py", "pass")
    wrong = f"import time; now = time.time; time.time = lambda: now() + {years} * 3.2e7"
    for clock in ("", "", wrong, wrong, ""):
        recrash.argv = (sys.executable, "-c", f"{clock}\nfrom recrash.cli import main; main()")
        assert recrash("run", "fine.py", "-n", 2).returncode == 0
    assert query(store, "SELECT count(*) FROM attempts") == [(10,)]


@pytest.mark.parametrize(
    ("age", "cure"),
    [("30", "30d"), ("6M", "6min or 6mo"), ("6m", "6min or 6mo"), ("1h30m", "30min")],
)
def test_an_age_that_could_be_misread_is_refused(recrash, write, age, cure):
    done = recrash("prune", "--older-than", age)
    assert (done.returncode, cure in done.stderr) == (2, True)
    write("recrash.yaml", f"keep_evidence: {age}")
    done = recrash("run", "--", "true")
    assert (done.returncode, "recrash.yaml:1" in done.stderr, cure in done.stderr) == (
        2,
        True,
        True,
    )


@pytest.mark.parametrize(("age", "days"), [("6mo", 186), ("1 year", 366), ("2w", 14), ("0", 0)])
def test_an_age_that_is_plain_is_read(recrash, age, days):
    assert recrash.json("prune", "--older-than", age)["older_than"] == days * 86400


def test_each_repro_keeps_an_attempt_to_show(recrash, write):
    for name in ("one", "two"):
        recrash("run", write(f"{name}.py", f"print('{name} was here')"), "-n", 3)
    assert recrash.json("prune", "--older-than", "0")["store"]["attempts"] == 4
    assert all(f"{name} was here" in recrash("show", name).stdout for name in ("one", "two"))


def test_an_unpacked_bundle_goes_unless_a_failure_of_it_is_kept(recrash, write, store, tmp_path):
    for name, code in {"fails": "1 / 0", "passes": "pass"}.items():
        write(f"{name}/repro.yaml", f"code: {code}")
        recrash("run", shutil.make_archive(tmp_path / name, "zip", tmp_path, name), "-n", 1)
    assert recrash.json("prune")["store"]["bundles"] == 0
    age(store)
    foreign = write(store / ".bundles/mine/notes.txt", "mine")
    for folder in store.glob(".bundles/*"):
        os.utime(folder, (1, 1))
    assert "0 attempts, 1 unpacked bundle and 2 logs" in recrash("prune", "--dry-run").stdout
    assert recrash.json("prune")["store"]["bundles"] == 1
    assert sorted(store.glob(".bundles/*/*"), key=lambda path: path.name)[1:] == [foreign]
    assert "ZeroDivisionError: division" in recrash("replay", 1).stderr


def test_a_live_run_and_one_that_can_be_resumed_are_left_alone(store):
    def begin(name):
        recorder = Recorder(database, 1)
        (series,) = recorder.begin("run", Request(), [(Repro(name, ()), Stopping.FIXED, 2)])
        for number in (1, 2):
            recorder.add_attempt(
                series, number, Attempt(Outcome.PASSED), unmatched=False, unknown=0
            )
        return recorder

    with Database(store, write=True) as database:
        live = begin("live")
        begin("cut short").end(RunStatus.INTERRUPTED)
        assert retention.prune(database, time.time() + 1000).attempts == 0
        live.end(RunStatus.FINISHED)
        assert retention.prune(database, time.time() + 1000).attempts == 1


def test_it_creates_no_store(recrash, store):
    assert recrash("prune").returncode == 0
    assert recrash("prune", "--results", store).returncode == 2
    assert not store.exists()
