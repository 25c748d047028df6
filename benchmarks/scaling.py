"""Times each feature on a usual input and on ten times as much, beside a peer where there is one.

python benchmarks/scaling.py [FEATURE...]

A feature is timed through the command, and through the library if that has it. Start-up counts.
"""

import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from overhead import RECRASH, timed, user_environment
from tabulate import tabulate

GIT = "git -c user.name=bench -c user.email=bench@example.invalid -c commit.gpgsign=false"
FLAKY = 'def test_order():\n    assert list({"cat", "dog"}) == ["cat", "dog"]\n'
RANK = """
import os, time
if os.environ["RANK"] == "1":
    time.sleep(600)
os.read(os.pipe()[0], 1)
"""


def library(call):
    return f"{sys.executable} -c 'import recrash; recrash.{call}'"


def passing_tests(count, start=0):
    return "".join(f"def test_{n}():\n    assert {n} + 1\n" for n in range(start, start + count))


def junit(folder, scale):
    """Write reports of 2,000 tests each, of which one in a hundred fails."""
    (folder / "reports").mkdir()
    for run in range(10 * scale):
        failure = '<failure message="AssertionError: no">AssertionError: no</failure>'
        cases = (
            f'<testcase classname="t" name="test_{n}">{failure * (n % 100 == run % 7)}</testcase>'
            for n in range(2000)
        )
        (folder / f"reports/{run}.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")
    count = "[[c.is_passed for s in J.fromfile(f) for c in s] for f in glob.glob('reports/*')]"
    count = f"import glob; from junitparser import JUnitXml as J; {count}"
    return f"{10 * scale} reports", {
        "command": f"{RECRASH} classify reports",
        "library": library('classify("reports")'),
        "peer": f'{sys.executable} -c "{count}"',
    }


def patch(folder, scale):
    """Write one flaky test among others. The peer is `explain` without the patch."""
    (folder / "test_it.py").write_text(FLAKY + passing_tests(50 * scale))
    explain = f"{RECRASH} explain --test test_it.py::test_order"
    return f"{50 * scale} other tests", {
        "command": f"{explain} --patch fix.diff -- pytest test_it.py && test -s fix.diff || exit 2",
        "peer": f"{explain} --no-patch -- pytest test_it.py",
    }


def gate(folder, scale):
    """Add ten sound tests to a suite. The peer runs them 100 times, on both cores."""
    (folder / "test_old.py").write_text(passing_tests(200 * scale))
    subprocess.run(f"git init -qb main; git add .; {GIT} commit -qm old", shell=True, cwd=folder)
    (folder / "test_new.py").write_text(passing_tests(10))
    return f"10 new tests of {200 * scale}", {
        "command": f"{RECRASH} explain --changed main --fail-on cause -- pytest",
        "peer": "seq 100 | xargs -P 2 -I@ pytest test_new.py",
    }


def ranks(folder, scale):
    """Start ranks that hang. The peer waits for the same timeout, and reads no stack."""
    (folder / "rank.py").write_text(RANK)
    world = 4 * scale
    start = f"for n in $(seq 0 {world - 1}); do RANK=$n WORLD_SIZE={world} python rank.py & done"
    (folder / "job.sh").write_text(f"{start}\nwait\n")
    return f"{world} ranks", {
        "command": f"{RECRASH} run -n 1 --timeout 2s -- sh job.sh",
        "peer": "timeout 2 sh job.sh; true",
    }


def servers(folder, scale):
    """Make connections to a server on loopback, which recrash checks. The peer is the bare job."""
    server = socket.create_server(("127.0.0.1", 0), backlog=1000)

    def serve():
        while True:
            server.accept()[0].close()

    threading.Thread(target=serve, daemon=True).start()
    connect = f"socket.create_connection({server.getsockname()}).recv(1)"
    (folder / "job.py").write_text(f"import socket\nfor _ in range({1000 * scale}): {connect}\n")
    return f"{1000 * scale} connections", {
        "command": f"{RECRASH} run -n 1 job.py",
        "library": library('run("job.py", attempts=1)'),
        "peer": "python job.py",
    }


def minimize(folder, scale):
    lines = [f"value_{n} = {n} * 2" for n in range(50 * scale)]
    lines.insert(len(lines) // 2, "print(1 / (value_3 - 6))")
    (folder / "job.py").write_text("\n".join(lines))
    return f"{50 * scale} lines", {
        "command": f"{RECRASH} minimize job.py -o small.py",
        "library": library('minimize("job.py", output="smaller.py")'),
    }


def bisect(folder, scale):
    """Commit a failure in the middle of a history. The peer is `git bisect run`."""
    count = 20 * scale
    commit = f'echo "assert $n < {count // 2}" > job.py; git add job.py; {GIT} commit -qm $n'
    history = f"git init -qb main; for n in $(seq {count}); do {commit}; done"
    subprocess.run(history, shell=True, cwd=folder)
    good = f"HEAD~{count - 1}"
    return f"{count} commits", {
        "command": f"{RECRASH} bisect --good {good} --bad HEAD job.py",
        "library": library(f'bisect("job.py", good="{good}", bad="HEAD")'),
        "peer": f"git bisect start HEAD {good}; git bisect run python job.py; git bisect reset",
    }


def export(folder, scale):
    """Write a project whose modules all take part in a failure. The peer only packs them."""
    names = [f"part_{n}" for n in range(50 * scale)]
    for name in names:
        (folder / f"{name}.py").write_text("value = 1\n" * 50)
    (folder / "job.py").write_text(f"import {', '.join(names)}\n1 / 0\n")
    return f"{len(names)} modules", {
        "command": f"{RECRASH} run -n 1 job.py; {RECRASH} export -o bug",
        "peer": "python job.py; tar czf peer.tar.gz *.py",
    }


def rows(feature):
    env = user_environment(sys.prefix) | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    for scale in (1, 10):
        with tempfile.TemporaryDirectory() as name:
            size, commands = feature(Path(name), scale)
            seconds = {
                way: timed(f"rm -rf results; {command}", name, env).wall
                for way, command in commands.items()
            }
        yield feature.__name__, size, *map(seconds.get, ("command", "library", "peer"))


if __name__ == "__main__":
    features = (junit, patch, gate, ranks, servers, minimize, bisect, export)
    wanted = (each for each in features if each.__name__ in sys.argv or not sys.argv[1:])
    table = [row for feature in wanted for row in rows(feature)]
    print(tabulate(table, ("feature", "input", "command", "library", "peer"), floatfmt=".2f"))
