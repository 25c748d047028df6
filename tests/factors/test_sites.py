"""Settings that list sites, and the tracer that hooks share."""

import json
import sys

import pytest

LATE = """
    import threading, time
    box = []
    def write():
        began = time.monotonic()
        box.append(1)
        box.append(time.monotonic() - began)
    writer = threading.Thread(target=write)
    writer.start()
    writer.join()
    assert box[1] < 0.004, "the writer was late"
"""
COUNTED = """
    import sys, threading, time, weakref
    sleeps = []; threading.Thread(target=time.sleep, args=(9,), daemon=True).start()
    class Node:
        pass
    def cycle():
        node = Node()
        node.itself = node
        return weakref.ref(node)
    def late():
        began = time.monotonic()
        unused = 1
        sleeps.append(time.monotonic() - began)
    late()
    thread = threading.Thread(target=late)
    thread.start()
    thread.join()
    reference = cycle()
    assert min(sleeps) >= 0.004 and len(sleeps) == 2, sleeps
    assert reference() is None
"""


def test_a_list_of_lines_may_be_longer_than_a_variable_can_hold(recrash, write):
    write("late.py", LATE)
    lines = [f"a/rather/long/path/to/module_{number}.py:1" for number in range(6000)]
    write("r.yaml", f"script: late.py\nfactors: {{pause: [{', '.join(lines)}, late.py:5]}}")
    (result,) = recrash.json("run", "r.yaml", "-n", 3, code=1)["repros"]
    assert (result["failures"], result["signatures"][0]["crash"]["type"]) == (3, "AssertionError")


@pytest.mark.parametrize("setting", ["[]", "[late.py]", "[late.py:0]", "{a: 1}"])
def test_a_bad_list_is_refused_with_its_place(recrash, write, setting):
    write("r.yaml", f"code: pass\nfactors:\n  pause: {setting}")
    done = recrash("run", "r.yaml")
    assert (done.returncode, "r.yaml:3" in done.stderr) == (2, True)


@pytest.mark.parametrize("core", [None, "ctrace", "pytrace"])
def test_hooks_that_trace_work_together_and_beside_coverage(recrash, write, tmp_path, core):
    script = write("counted.py", COUNTED)
    data = recrash.share(tmp_path / "data")
    data.mkdir()
    covered = ["-m", "coverage", "run", f"--data-file={data}/lines"] if core else []
    repro = {
        "command": [sys.executable, *covered, str(script)],
        "env": {"COVERAGE_CORE": core or "ctrace"},
        "factors": {"gc": "eager", "thread_switching": "constant", "pause": ["counted.py:11"]},
    }
    write("r.yaml", json.dumps(repro))
    recrash.json("run", "r.yaml", "-n", 1, code=0)
    if core:
        from coverage import CoverageData

        measured = CoverageData(data / "lines")
        measured.read()
        assert sorted(measured.lines(str(script))) == list(range(1, 20))


def test_a_list_of_lines_is_stored_and_bundled(recrash, write):
    write("late.py", LATE)
    write("r.yaml", "script: late.py\nfactors: {pause: [late.py:5, other.py:1]}")
    recrash.json("run", "r.yaml", "-n", 1, code=1)
    assert "[late.py:5, other.py:1]" in recrash("show", 1).stdout
    assert recrash("replay", 1).returncode == 1
    assert recrash.json("export")["reproduces"]
