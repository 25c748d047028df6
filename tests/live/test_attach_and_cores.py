import contextlib
import os
import resource
import shutil
import subprocess
import sys

import psutil
import pytest

from recrash.capture.cells import cell_name
from recrash.capture.core_files import core_pattern, why_no_cores
from supervising import linux_only, wait_until

pytestmark = linux_only
# Where Yama is in force, only this lets a process other than an ancestor trace it.
ALLOW = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)\n"


@contextlib.contextmanager
def running(source):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-uc", ALLOW + source], **pipes) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


def test_a_stuck_family_is_read_stored_and_left_running(recrash):
    source = """
import os, select, sys
def wait_for_input(batch=12):
    print()
    (poll := select.epoll()).register(0, select.EPOLLIN)
    poll.poll()
    print("got", sys.stdin.readline().strip())
os.wait() if os.fork() else wait_for_input()
"""
    with running(source) as process:
        family = [parent := psutil.Process(process.pid), *parent.children()]
        wait_until(lambda: all(each.status() == psutil.STATUS_SLEEPING for each in family))
        seen = recrash.json("attach", process.pid, "--locals", code=0)
        assert process.communicate("it\n")[0] == "got it\n"
    assert (seen["state"], len({thread["pid"] for thread in seen["threads"]})) == ("stuck", 2)
    assert "wait_for_input" in seen["summary"]
    assert seen["summary"].endswith(f"in its child, process {family[1].pid}")
    shown = recrash("show", seen["attempt"]).stdout
    assert "batch = 12" in shown
    assert "native  epoll_wait" in shown


def test_a_busy_process_is_moving_and_a_stopped_one_stays_so(recrash):
    with running("def spin():\n    print()\n    while True: pass\nspin()") as process:
        assert " is moving: " in recrash("attach", process.pid).stdout
        psutil.Process(process.pid).suspend()
        wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        assert recrash.json("attach", process.pid)["state"] == "stopped"
        wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
    assert "no such process" in recrash("attach", process.pid).stderr


def test_a_refusal_says_what_to_do(recrash):
    source = ALLOW + "import os; print(os.getpid(), flush=True); import time; time.sleep(99)"
    with recrash.start("watch", "--", "python", "-c", source) as job:
        done = recrash("attach", job.stdout.readline().strip())
        job.terminate()
    assert done.returncode == 3
    assert f"Process {job.pid} is tracing it" in done.stderr


def test_a_cell_is_known_by_the_hash_in_its_files_name():
    file = "/tmp/ipykernel_7/2768946798.py"
    assert cell_name(file, [(3, "other()"), (2, "def fit():\n    crash()")]) == "Cell In[2]"
    assert cell_name(file, [(3, "other()")]) == file


@pytest.mark.skipif(bool(why_no_cores()) or "/" in core_pattern(), reason="cores go elsewhere")
@pytest.mark.parametrize(
    "body", ["*(volatile int *)0 = 1;", "void *volatile p = malloc(9); free(p); free(p);"]
)
def test_a_core_gets_the_signature_of_a_live_capture(recrash, write, tmp_path, body):
    def build(more=""):
        write("it.c", f"#include <stdlib.h>\n{more}\nvoid doomed(void) {{ {body} }}")
        subprocess.run(
            ["cc", "-w", "-shared", "-fPIC", "it.c", "-o", "it.so"], cwd=tmp_path, check=True
        )

    build()
    write("job.py", "import ctypes\nctypes.CDLL('./it.so').doomed()")
    live = recrash.json("run", "job.py", "-n", 1)["repros"][0]["signatures"][0]
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    subprocess.run(
        [sys.executable, "job.py"],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)),
    )
    (core,) = tmp_path.glob("core*")
    (log,) = recrash.json("classify", core, code=0)["logs"]
    assert log["signature"]["id"] == live["id"]
    assert log["crash"]["python_stack"][0]["line"] == 2
    moved = shutil.copy(os.path.realpath(sys.executable), tmp_path / "moved")
    (same,) = recrash.json("classify", core, "--executable", moved)["logs"]
    assert (same["signature"], same["crash"]["native_stack"][-1]["module"]) == (
        log["signature"],
        "moved",
    )
    build("int other(void) { return 1; }")
    (log,) = recrash.json("classify", core, code=0)["logs"]
    assert "it.so" in log["crash"]["notes"][-1]
    assert "doomed" not in str(log)
    os.truncate(core, 300)
    assert "cannot be read as a core file" in recrash("classify", core).stderr
