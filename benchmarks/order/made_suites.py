"""Made-up suites: speed beside detect-test-pollution, plugins, releases of pytest, and scale.

python benchmarks/order/made_suites.py [peer|releases|measuring|scale|clean...]
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from projects import FOLDER, UV, project

VICTIM = "tests/test_last.py::test_victim"
POLLUTERS = {
    "one polluter": ("state.seen += [1, 2]", "pass"),
    "two together": ("state.seen.append(1)", "state.seen.append(2)"),
    "half the time": ("state.seen += [1, 2] * (os.urandom(1)[0] % 2)", "pass"),
}
CLEAN = {"toolz==0.12.1": "toolz", "inflection==0.5.1": ".", "isodate==0.6.1": "src"}


def environment(*packages, python="3.11"):
    venv = FOLDER / "+".join((python, *packages))
    if not venv.exists():
        subprocess.run([UV, "venv", "-q", "--python", python, venv], check=True)
        install = [UV, "pip", "install", "-q", "--compile-bytecode", "--python", venv]
        subprocess.run([*install, *packages], check=True)
    env = os.environ | {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{os.environ['PATH']}"}
    return {name: value for name, value in env.items() if name != "PYTHONDONTWRITEBYTECODE"}


def timed(folder, env, *words):
    began = time.monotonic()
    done = subprocess.run(words, cwd=folder, env=env, input="", capture_output=True, text=True)
    return time.monotonic() - began, done.stdout + done.stderr * (not done.stdout)


def recrash(folder, env, command, *words):
    with tempfile.TemporaryDirectory() as store:
        flags = ("--format", "json", "--results", store)
        seconds, output = timed(
            folder, env, sys.executable, "-m", "recrash", command, *flags, *words
        )
    return seconds, json.loads(output)


def make_suite(env, size, polluters=POLLUTERS["one polluter"], seconds=0.0):
    """In files of 20 tests. It has been run once, as a user's has."""
    folder = Path(tempfile.mkdtemp(dir=FOLDER))
    (folder / "tests").mkdir()
    (folder / "conftest.py").touch()
    (folder / "state.py").write_text("seen = []")
    bodies = dict(zip((size * 3 // 10, size * 7 // 10), polluters, strict=True))
    for start in range(0, size, 20):
        tests = (
            f"def test_{n}(): {bodies.get(n, f'time.sleep({seconds})')}\n"
            for n in range(start, start + 20)
        )
        (folder / f"tests/test_{start:05}.py").write_text(
            "import os, state, time\n" + "".join(tests)
        )
    victim = "import state\ndef test_victim(): assert len(set(state.seen)) < 2"
    (folder / "tests/test_last.py").write_text(victim)
    timed(folder, env, "pytest", "tests")
    return folder


def explained(folder, env, *words):
    flags = ("--no-patch", "--test", VICTIM)  # the peer makes no patch
    seconds, found = recrash(folder, env, "explain", *flags, "--", "pytest", "tests", *words)
    return seconds, [
        (cause["tests"], cause["leaked"], bool(cause["command"])) for cause in found["causes"]
    ]


def peer():
    env = environment("pytest", "detect-test-pollution")
    cases = [(name, 0.0) for name in POLLUTERS] + [("one polluter", 0.02)]
    for name, each in cases:
        folder = make_suite(env, 1000, POLLUTERS[name], each)
        ours, causes = explained(folder, env)
        words = ("detect-test-pollution", "--failing-test", VICTIM, "--tests", "tests")
        theirs, output = timed(folder, env, *words)
        print(f"{name}, {each} s a test: recrash {ours:.1f} s {causes}")
        print(f"    detect-test-pollution {theirs:.1f} s {output.splitlines()[-1]}", flush=True)


def releases():
    for python, packages, words in (
        ("3.8", ["pytest==6.0.0"], ()),
        ("3.8", ["pytest==7.0.0", "pytest-xdist"], ("-n", "2")),
        ("3.11", ["pytest==8.0.0", "pytest-random-order"], ("--random-order",)),
        ("3.13", ["pytest", "pytest-randomly"], ()),
    ):
        env = environment(*packages, python=python)
        print(packages, explained(make_suite(env, 40), env, *words)[1], flush=True)


def against_a_loop(folder, env, suite, times):
    loop = f"for n in $(seq {times}); do pytest -q {suite} >/dev/null; done"
    words = ("-j", "1", "-n", str(times), "--", "pytest", "-q", suite)
    timed(folder, env, "pytest", suite)
    ratios = (
        recrash(folder, env, "run", *words)[0] / timed(folder, env, "sh", "-c", loop)[0]
        for _ in range(3)
    )
    return f"run takes {statistics.median(ratios):.2f} times a loop"


def measuring():
    for package, suite in CLEAN.items():
        print(package, against_a_loop(*project(package), suite, 15), flush=True)
    print("parso==0.7.1", against_a_loop(*project("parso==0.7.1"), "test", 2))


def scale():
    env = environment("pytest", "detect-test-pollution")
    for size, times in ((1000, 10), (20_000, 1)):
        folder = make_suite(env, size)
        print(f"{size} tests: {against_a_loop(folder, env, 'tests', times)}; explain:")
        print("   ", *explained(folder, env), flush=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
        print(f"    the largest process, pytest's included, held {peak} MiB")


def clean():
    for package, suite in CLEAN.items():
        words = ("explain", "--budget", "80s", "--", "pytest", suite)
        found = recrash(*project(package), *words)[1]
        print(
            package, [(c["factor"], c["test"], c["tests"]) for c in found["causes"]], found["notes"]
        )


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for part in (peer, releases, measuring, scale, clean):
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
