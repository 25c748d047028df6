import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from recrash.model.attempt import Outcome
from recrash.supervise.observe.output import HEAD_BYTES, TAIL_BYTES, TextFinder
from recrash.workspace.temporary import remove_abandoned
from supervising import linux_only, wait_until

ESCAPE = """
import os, time
if not os.fork():
    os.setsid()
    if not os.fork():
        open(os.environ["ESCAPED"], "w").close()
        time.sleep(600)
    os._exit(0)
os.wait()
while not os.path.exists(os.environ["ESCAPED"]): time.sleep(0.01)
"""
traced_or_not = pytest.mark.parametrize("capture", ["auto", "output"])


@linux_only
@traced_or_not
def test_a_daemon_is_killed_and_noted(attempt, mark, tmp_path, capture):
    made = attempt(ESCAPE, env=mark.env | {"ESCAPED": f"{tmp_path}/escaped"}, capture=capture)
    assert made.outcome == Outcome.PASSED
    assert made.notes[0].startswith("leaked 1 process, which recrash killed: python")
    assert mark.processes() == []


@linux_only
@traced_or_not
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_when_the_caller_is_stopped(mark, tmp_path, capture, stop):
    (tmp_path / "tmp").mkdir()
    (signals := tmp_path / "signals").mkdir()
    caller = f"""
from supervising import *
import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
with Supervisor() as supervisor:
    code, shared = {ESCAPE + "time.sleep(600)"!r}, ({str(signals)!r},)
    supervisor.attempt(make_job(code, capture={capture!r}, share=shared))
"""
    env = {"ESCAPED": f"{signals}/escaped", "TMPDIR": f"{tmp_path}/tmp"}
    with subprocess.Popen(
        [sys.executable, "-c", caller],
        cwd=Path(__file__).parents[1],
        env=os.environ | mark.env | env,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        wait_until((signals / "escaped").exists)
        os.killpg(process.pid, stop)
        assert (b"KeyboardInterrupt" in process.stderr.read()) == (stop == signal.SIGINT)
    wait_until(lambda: not mark.processes())
    assert os.listdir(tmp_path / "tmp") == []


@linux_only
@traced_or_not
def test_a_watcher_that_dies_costs_one_attempt(attempt, mark, tmp_path, capture):
    code = ESCAPE + "os.kill(os.getppid(), 9); time.sleep(600)"
    made = attempt(code, env=mark.env | {"ESCAPED": f"{tmp_path}/escaped"}, capture=capture)
    assert (made.outcome, made.reason) == ("error", "the process that watched it died of SIGKILL")
    assert mark.processes() == []
    assert attempt("").outcome == Outcome.PASSED


def test_a_watcher_that_is_stopped_costs_one_attempt(attempt, monkeypatch):
    monkeypatch.setattr("recrash.executors.local._patience", lambda job: 1)
    made = attempt(["sh", "-c", "kill -STOP $PPID; sleep 600"], capture="output")
    assert (made.outcome, made.reason) == ("error", "the process that watched it stopped answering")


@traced_or_not
def test_a_repro_cannot_take_the_run_down(attempt, capture):
    assert attempt("import os; os.killpg(0, 9)", capture=capture).crash.signal == "SIGKILL"
    assert attempt("input()", capture=capture).crash.type == "EOFError"
    stopped = attempt(["sh", "-c", "kill -STOP $$"], capture=capture, timeout=0.3)
    assert stopped.crash.kind == "timeout"
    deaf = attempt(
        ["sh", "-c", "trap '' TERM; exec sleep 600 >&- 2>&-"], capture=capture, timeout=0.3
    )
    assert deaf.crash.kind == "timeout"


def test_a_stopped_process_goes_on_when_it_is_continued(attempt):
    code = """
        import os, signal
        pid = os.fork()
        if not pid:
            os.kill(os.getpid(), signal.SIGSTOP)
            os._exit(7)
        assert os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1])
        os.kill(pid, signal.SIGCONT)
        print(os.WEXITSTATUS(os.waitpid(pid, 0)[1]))
    """
    assert attempt(code).output == "7\n"


def test_a_gigabyte_keeps_its_head_and_its_tail(attempt):
    flood = "import os; print('head'); [os.write(1, b'\\xff' * 2**20) for _ in range(1024)]"
    made = attempt([sys.executable, "-uc", f"{flood}; print(os.getppid()); 1 / 0"])
    assert made.output.startswith("head\n") and re.search(r"left out 102\d MiB here", made.output)
    assert len(made.output) < HEAD_BYTES + TAIL_BYTES + 64 * 1024
    assert made.crash.type == "ZeroDivisionError"
    watcher = psutil.Process(int(made.output.rpartition("\ufffd")[2].split()[0]))
    assert watcher.memory_info().rss - psutil.Process().memory_info().rss < 20 * 2**20


def test_a_text_is_found_across_chunks_and_only_once():
    finder = TextFinder(["loss: nan"])
    seen = [finder.newly_seen(chunk) for chunk in (b"lo", b"ss", b": n", b"an", b"loss: nan")]
    assert seen == [[], [], [], ["loss: nan"], []]


def test_the_memory_limit_covers_the_whole_tree(attempt, mark):
    code = "import os, time\nos.fork(); os.fork()\nheld = b'x' * 40 * 2**20\ntime.sleep(600)"
    made = attempt(code, memory=120 * 2**20, env=mark.env)
    assert (made.crash.kind, made.crash.message) == ("memory", "over its memory limit of 120 MiB")
    assert made.peak_memory > 120 * 2**20
    assert mark.processes() == []


@linux_only
def test_reserved_and_shared_memory_count_as_little_as_they_cost(attempt):
    code = """
        import mmap, os, time
        reserved, shared = mmap.mmap(-1, 2**30), b"x" * 50 * 2**20
        children = [os.fork(), os.fork()]
        time.sleep(0.3)
    """
    made = attempt(code, memory=120 * 2**20)
    assert made.outcome == Outcome.PASSED and made.peak_memory > 50 * 2**20


@linux_only
def test_starting_a_program_does_not_count_the_parents_memory_twice(attempt):
    code = """
        import subprocess
        held = b"x" * 100 * 2**20
        for _ in range(200): subprocess.run("true")
    """
    assert attempt(code, memory=160 * 2**20).outcome == Outcome.PASSED


def test_a_scratch_folder_is_removed_whatever_was_done_to_it(attempt):
    code = """
        import os
        print(os.getcwd())
        os.makedirs("locked/inner"); os.chmod("locked", 0)
        for _ in range(50): os.mkdir("deep" * 50); os.chdir("deep" * 50)
    """
    assert not os.path.exists(attempt(code).output.strip())


def test_only_a_folder_that_nobody_holds_counts_as_abandoned(attempt, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    attempt("")
    (in_use,) = tmp_path.iterdir()
    (tmp_path / f"recrash-{os.getuid()}-{'0' * 16}/left").mkdir(parents=True)
    remove_abandoned()
    assert list(tmp_path.iterdir()) == [in_use]
