import os
import subprocess
import sys
import threading
import zipfile
from pathlib import Path

import pytest

import recrash as library

ROOT = Path(__file__).parents[2]


def test_the_public_names():
    assert {name: bool(getattr(library, name)) for name in library.__all__} == dict.fromkeys(
        """BadInput CannotRun Crash NativeFrame PythonFrame Rate RecrashError ReproResult RunResult
        SignatureResult Verdict __version__ run Bisection Classification Compared Explanation
        History Minimization bisect classify compare explain history minimize""".split(),  # noqa: SIM905
        True,
    )


def test_a_run_from_a_host_with_threads(write, tmp_path, capfd):
    script = write("bug.py", "def f(): raise KeyError('k')\nf()")
    results = []
    thread = threading.Thread(
        target=lambda: results.append(library.run(script, attempts=3, results=tmp_path / "kept"))
    )
    thread.start()
    thread.join()
    (repro,) = results[0].repros
    assert (repro.verdict, repro.failures) == (library.Verdict.FAILING, 3)
    assert repro.signatures[0].crash.python_stack[0] == library.PythonFrame("f", str(script), 1)
    assert not results[0].as_expected
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "arguments", [{"attempts": 0}, {"timeout": "soon"}, {"rule_out": 2.0}, {"command": "ls -l"}]
)
def test_bad_arguments(arguments, write):
    with pytest.raises(library.BadInput):
        library.run(write("fine.py", ""), **arguments)


def test_a_search_takes_a_cap_on_attempts_and_no_exact_count(write, tmp_path):
    script, small = write("fine.py", ""), tmp_path / "small.py"
    with pytest.raises(TypeError, match="attempts"):
        library.minimize(script, output=small, attempts=3)
    found = library.minimize(script, output=small, max_attempts=3, results=tmp_path / "kept")
    assert found.attempts == 3


def test_the_wheel_holds_every_file_and_runs_elsewhere(recrash, write, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        packed = set(wheel.namelist())
    source = ROOT / "runner"
    files = [p for p in source.rglob("*") if p.is_file() and "__pycache__" not in p.parts]
    assert {str(path.relative_to(source)) for path in files} <= packed
    write("bug.py", "1 / 0")
    env = {"PYTHONPATH": os.fspath(tmp_path / "site")}
    (repro,) = recrash.json("run", "bug.py", "-n", 1, env=env)["repros"]
    assert repro["signatures"][0]["crash"]["type"] == "ZeroDivisionError"
