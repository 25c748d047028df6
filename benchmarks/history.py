"""Times the commands that read a store, on a year of nights: 100 repros, a million attempts.

    python benchmarks/history.py [FOLDER]

The store is synthetic, from a fixed seed. It is kept in FOLDER, if one is given, and used again.
The peer is a bare SQL scan that adds up the same attempts and renders nothing.
"""

import itertools
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from recrash.model.attempt import Attempt, Outcome
from recrash.model.crash import Crash, Kind, NativeFrame, PythonFrame, Signature
from recrash.model.repro import Expect, Repro, Step, Verdict
from recrash.model.stored import Change, Comparison, Request, RunStatus, Stopping
from recrash.store import Database, Reader, Recorder

NIGHTS, REPROS, ATTEMPTS, ROUNDS = 365, 100, 28, 5
RATES = (0, 0, 0, 0.03, 0.1, 0.3, 0.6, 1)
SCAN = (
    "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute("
    "'SELECT series, outcome, signature, count(*) FROM attempts GROUP BY 1, 2, 3').fetchall()"
)


def failure(repro: int, night: int) -> Attempt:
    crash = Crash(
        Kind.SIGNAL,
        type="SIGSEGV",
        signal="SIGSEGV",
        culprit=f"Kernel{repro}::Compute",
        python_stack=tuple(PythonFrame(f"layer_{n}", "model.py", n) for n in range(20)),
        native_stack=tuple(NativeFrame(f"Kernel{repro}::Step{n}", "ops.so") for n in range(40)),
    )
    output = "".join(f"night {night} step {n} loss {1 / (n + 1):.6f}\n" for n in range(100))
    signature = Signature(f"{repro * 7919 + 0xA00000000F:x}", f"SIGSEGV in {crash.culprit}")
    return Attempt(Outcome.FAILED, seconds=1, crash=crash, signature=signature, output=output)


def add_attempts(database: Database, recorder: Recorder, series: int, attempt: Attempt, n: int):
    """The first goes through the recorder. The rest are copies of its row, which is quicker."""
    if not n:
        return
    first = recorder.add_attempt(series, 1, attempt, unmatched=False, unknown=0)
    columns = ", ".join(row[1] for row in database.rows("PRAGMA table_info(attempts)")[1:])
    with database.transaction():
        database.rows(
            f"INSERT INTO attempts ({columns}) SELECT {columns} FROM attempts, json_each(?)"
            " WHERE attempts.id = ?",
            *(str([0] * (n - 1)), first),
        )
        sql = "UPDATE counts SET count = ?1, seconds = ?1 WHERE series = ?2 AND outcome = ?3"
        database.rows(sql, n, series, attempt.outcome)


def build(folder: Path) -> None:
    draw = random.Random(0)
    rates = [draw.choice(RATES) for _ in range(REPROS)]
    repros = [
        Repro(
            f"repro-{n:02}", (Step(code="pass"),), expect=Expect(None if rate else Verdict.PASSED)
        )
        for n, rate in enumerate(rates)
    ]
    with Database(folder, write=True) as database:
        database.rows("PRAGMA synchronous = OFF")
        for night in range(NIGHTS):
            recorder, comparisons = Recorder(database, 1), {}
            plans = [(repro, Stopping.ADAPTIVE, None) for repro in repros]
            for n, series in enumerate(recorder.begin("run", Request(), plans)):
                before = rates[n]
                rates[n] = draw.choice(RATES) if draw.random() < 0.005 else before
                failures = sum(draw.random() < rates[n] for _ in range(ATTEMPTS))
                passed = Attempt(Outcome.PASSED, seconds=1)
                add_attempts(database, recorder, series, passed, ATTEMPTS - failures)
                add_attempts(database, recorder, series, failure(n, night), failures)
                change = Change.WORSE if rates[n] > before else Change.BETTER
                moved = Comparison(change, f"from {before:.0%} to {rates[n]:.0%}")
                comparisons[series] = moved if rates[n] != before else Comparison()
            recorder.set_comparisons(comparisons)
            recorder.end(RunStatus.FINISHED)
            ago = (NIGHTS - night) * 86400
            sql = "UPDATE runs SET started = started - ?1, finished = finished - ?1 WHERE id = ?2"
            database.rows(sql, ago, recorder.run)


def seconds(command: list[str], cache: Path) -> float:
    started = time.perf_counter()
    env = os.environ | {"RECRASH_CACHE": str(cache)}
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=env)
    return time.perf_counter() - started


def measure(store: Path, scratch: Path) -> None:
    with Database(store) as database:
        attempts = database.value("SELECT count(*) FROM attempts")
        latest = Reader(database).series_of_run(NIGHTS)
        signature = next(itertools.chain.from_iterable(s.by_signature for s in latest))
    page = scratch / "report.html"
    commands = {
        f"recrash {words}": [sys.executable, "-m", "recrash", *words.split(), f"--results={store}"]
        for words in ("history", "history repro-07 --last 365", f"history {signature}", "report")
    }
    commands["recrash report --format html"] = [*commands["recrash report"], "-o", str(page)]
    commands["peer: a bare SQL scan"] = [sys.executable, "-c", SCAN, str(store / "recrash.db")]
    rounds = [[seconds(command, scratch) for command in commands.values()] for _ in range(ROUNDS)]
    print(f"{attempts:,} attempts; median of {ROUNDS}; load average {os.getloadavg()[0]:.1f}")
    for name, times in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{name:40} {statistics.median(times):.2f} s")
    print(f"the HTML file is {page.stat().st_size / 2**20:.1f} MiB")
    copy = shutil.copytree(store, scratch / "copy")
    took = seconds([sys.executable, "-m", "recrash", "prune", f"--results={copy}"], scratch)
    before, after = ((each / "recrash.db").stat().st_size / 2**20 for each in (store, copy))
    print(f"pruning to 30 days took {took:.1f} s: {before:.0f} MiB to {after:.0f} MiB")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        store = Path(sys.argv[1] if sys.argv[1:] else f"{scratch}/store")
        if not Database.exists(store):
            build(store)
        measure(store, Path(scratch))


if __name__ == "__main__":
    main()
