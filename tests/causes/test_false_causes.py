"""`explain` confirms nothing that is of its own making, and still finds the bug beside it."""

import socket
import subprocess
from dataclasses import replace

import pytest

from recrash.factors import BY_NAME
from recrash.jobs.explain import opening
from recrash.jobs.explain.engine.case import Case
from recrash.jobs.explain.engine.experiment import Experiment
from recrash.jobs.explain.engine.placebo import disown_if_caused_by_hook
from recrash.jobs.explain.engine.treatment import Treatment
from recrash.model.crash import Signature
from recrash.signature import Signer
from simulation import Machine
from supervising import linux_only

LONG = ("--budget", "9m", "-j", 2, "--no-patch")
NEW_FILE = """
    import os, time
    open("new", "w").close()
    assert time.time() - os.stat("new").st_mtime < 3600
"""
SQLITE = """
    import sqlite3, time
    (now,) = sqlite3.connect(":memory:").execute("select strftime('%s', 'now')").fetchone()
    assert abs(time.time() - int(now)) < 30 * 86400
"""
LEAP_DAY = "import os, time\nos.stat('.')\nassert time.localtime()[:3] != (2096, 2, 29)"
LATE_FIELD = """
    import threading
    class Client:
        def __init__(self):
            self.thread = threading.Timer(0.015, self.send)
            self.thread.start()
            self.timeout = 3  # here
        def send(self):
            threading.Event().wait(0.001)
            print(self.timeout)
    Client().thread.join()
"""
LOADS = """
    import time
    buffers = []
    for _ in range(300):
        buffers.append(bytearray(b"x" * 40_000))
        time.sleep(0.001)
"""
TWO_TESTS = """
    import os
    state = []
    def test_polluter():
        state.append(os.environ["MODE"])
    def test_victim():
        assert state != ["it's odd"]
"""


class OneByOne(Machine):
    """Makes real attempts at one script, whose failures are named by their types."""

    def __init__(self, make):
        super().__init__(None, 0, None, 1, 0.07, (), False)
        self.make = make

    def _attempt(self, request, copies):
        made = self.make(hooks=dict(request.treatment.watch), **request.treatment.settings)
        name = made.crash and made.crash.type
        return replace(made, signature=name and Signature(name, name))


@pytest.mark.parametrize(
    ("source", "factor", "setting", "is_the_hooks"),
    [
        (NEW_FILE, "clock", "2096-02-29T12:00:00", True),
        (SQLITE, "clock", "1996-02-29T12:00:00", True),
        (LEAP_DAY, "clock", "2096-02-29T12:00:00", False),
        ("import time\nassert time.gmtime().tm_year < 2090", "clock", "2096-02-29T12:00:00", False),
        ("import time\nassert type(time.time) is type(len)", "clock", "2096-02-29T12:00:00", True),
        ("import sys\nassert not sys.gettrace()", "gc", "eager", True),
        ("import gc\nassert gc.isenabled()", "gc", "off", False),
        ("import os\nassert 'RECRASH_HOOKS' not in os.environ", "timezone", "UTC", True),
    ],
    ids=["file", "sqlite", "leap day", "expiry", "stand-in", "tracer", "gc", "variable"],
)
def test_a_hooks_doing_is_told_from_a_bug(under, source, factor, setting, is_the_hooks):
    experiment = Experiment(OneByOne(lambda **asked: under(source, **asked)), Signer())
    case = Case(experiment, Treatment())
    opening.make_first_attempts(case)
    (trial,) = experiment.run([treatment := case.guess(BY_NAME[factor], setting)])
    assert trial.failure == "AssertionError"
    assert (
        disown_if_caused_by_hook(case, BY_NAME[factor], treatment, [trial.failure]) is is_the_hooks
    )
    assert case.is_disowned(trial) is is_the_hooks


def test_one_delay_is_made_once(under):
    source = """
        import time
        for _ in range(3):
            time.monotonic()
        time.time()
    """
    split = {"split": ("clock_delay", None, None, None)}
    settings = ("1ms", "1ms at reading 2", "1ms at reading 4 hidden")
    delayed = [under(source, split, clock_delay=each).sightings for each in settings]

    def lines(kind):
        return [[each.place.line for each in seen if each.kind == kind] for seen in delayed]

    assert (lines("site"), lines("delayed")) == ([[3, 3, 4], [3], [4]], [[], [3], [4]])


def test_a_race_over_something_called_timeout_is_a_race(recrash, write):
    write("job.py", LATE_FIELD)
    causes = recrash.json("explain", "job.py", "-n", 4, *LONG, code=0)["causes"]
    (race,) = (cause for cause in causes if cause["factor"] == "pause")
    assert race["places"][0]["source"].endswith("# here")


@linux_only
def test_loading_buffers_is_no_leak_and_hides_no_race(recrash, write):
    write("job.py", LOADS + LATE_FIELD)
    found = recrash.json("explain", "job.py", "-n", 2, *LONG, code=0)
    assert {cause["factor"] for cause in found["causes"]} & {"pause", "leak"} == {"pause"}


@pytest.mark.parametrize(
    ("after", "lines"), [("print(len(buffers))", 1), ("for each in buffers: pass", 301)]
)
def test_the_work_that_follows_a_line_is_counted(under, after, lines):
    source = LOADS.replace("0.001", "0").replace("40_000", "1") + f"    {after}"
    (seen,) = under(source, hooks={"afterwards": ("job.py", 4)}).sightings
    assert seen.amount == lines


def test_attempts_that_clash_at_a_port_are_not_the_baseline(recrash, write):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    source = f"""
        import socket, time
        (server := socket.socket()).bind(("127.0.0.1", {port}))
        time.sleep(0.05)
        assert hash("north") % 2
    """
    write("job.py", source)
    found = recrash.json("explain", "job.py", *LONG, code=0)
    assert found["signature"]["title"].startswith("AssertionError")
    assert found["causes"][0]["factor"] == "hash_seed"
    assert not any(other["at_baseline"] for other in found["other_failures"])


def test_a_run_with_another_failure_rule_is_not_the_baseline(recrash, write):
    write("job.py", "print('slow')\nassert hash('north') % 2")
    recrash.json("run", "job.py", "-n", 12, "--fail-if-output", "slow", code=1)
    found = recrash.json("explain", "job.py", *LONG, code=0)
    assert (found["stored_attempts"], found["causes"][0]["factor"]) == (0, "hash_seed")


def test_the_command_without_recrash_has_the_repros_folder_and_variables(recrash, write, tmp_path):
    write("my project/test_it.py", TWO_TESTS)
    write("r.yaml", "command: [pytest, -q]\ncwd: my project\nenv: {MODE: it's odd}")
    flags = ("--test", "test_it.py::test_victim", "-n", 2)
    (cause,) = recrash.json("explain", "r.yaml", *flags, *LONG, code=0)["causes"]
    pasted = subprocess.run(
        cause["command"], shell=True, cwd=tmp_path, env=recrash.env, capture_output=True, text=True
    )
    assert "1 failed, 1 passed" in pasted.stdout


def test_a_pin_that_turns_the_result_into_nan_is_no_cause(recrash, write):
    source = """
        import sys
        number = int.from_bytes(open("/dev/urandom", "rb").read(6))
        print("loss:", "nan" if sys.getswitchinterval() > 0.1 else number)
    """
    write("job.py", source)
    found = recrash.json(
        "explain", "job.py", "--result-pattern", r"loss: (\S+)", "-n", 4, *LONG, code=0
    )
    assert (found["causes"], found["pinned"]) == ([], None)


def test_a_test_that_only_recrashs_repetition_fails_depends_on_no_order(recrash, write):
    source = """
        def test_it(request):
            assert not hasattr(request.node, "has_run")
            request.node.has_run = True
    """
    write("test_it.py", source)
    found = recrash.json("explain", "--factor", "test_order", *LONG, "--", "pytest", code=0)
    assert (found["causes"], found["other_failures"]) == ([], [])
    assert "but not when pytest does" in found["notes"][0]
