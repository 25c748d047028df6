"""The failure that is named is the one that happened, and recrash causes none."""

import platform
import signal
import subprocess
import time

import pytest

from supervising import linux_only, wait_until


@pytest.fixture
def run(recrash, write):
    def run(code, *args, name="job.py"):
        write(name, code)
        return recrash.json("run", "-n", 1, *(args or [name]))["repros"][0]

    return run


@pytest.fixture
def failure(run):
    return lambda *args, **options: run(*args, **options)["signatures"][0]


def under_pytest(failure, code, *flags):
    return failure(code, "--", "pytest", *flags, "test_it.py", name="test_it.py")


@pytest.mark.parametrize(
    "form", [["job.py"], ["--warm", "job.py"], ["--", "env", "python", "job.py"]]
)
def test_a_script_can_lead_a_process_group(run, form):
    assert run("import os; os.setpgrp()", *form)["verdict"] == "passed"


STOPS_A_CHILD = """
import os, signal, subprocess, sys, psutil
code = '''import os, time; print(flush=True); input()
while open("/proc/self/status").read().split("TracerPid:")[1].split()[0] == "0": time.sleep(0.01)
{}'''
child = subprocess.Popen([sys.executable, "-c", code], stdin=-1, stdout=-1)
child.stdout.readline()
child.send_signal(signal.SIGSTOP)
os.waitpid(child.pid, os.WUNTRACED)
assert psutil.Process(child.pid).status() == "stopped"
child.send_signal(signal.SIGCONT)
child.communicate(b"\\n")
"""


@linux_only
def test_a_stopped_child_looks_stopped_and_is_watched_again_afterwards(run, failure):
    assert run(STOPS_A_CHILD.format("pass"))["verdict"] == "passed"
    assert failure(STOPS_A_CHILD.format("os.abort()"))["crash"]["signal"] == "SIGABRT"


@linux_only
@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_a_childs_exit_does_not_interrupt_a_native_wait(run):
    code = """
    import ctypes, subprocess
    libc = ctypes.CDLL(None)
    child = subprocess.Popen(["sleep", "0.2"])
    assert libc.epoll_wait(libc.epoll_create1(0), ctypes.create_string_buffer(64), 1, 800) == 0
    """
    assert run(code)["verdict"] == "passed"


def test_a_childs_death_in_a_passing_test_is_a_note(run):
    code = """
    import subprocess, sys
    def test_aborts():
        assert subprocess.run([sys.executable, "-c", "import os; os.abort()"]).returncode == -6
    """
    found = run(code, "--", "pytest", "test_it.py", name="test_it.py")
    assert found["verdict"] == "passed"
    assert any("SIGABRT" in note for note in found["notes"])


LOGS = """import logging, sys
def load():
    try: {}['k']
    except KeyError: logging.exception('no')
"""


def test_a_logged_error_is_not_blamed_for_an_exit(failure):
    diverged = failure(LOGS + "load()\nsys.exit('loss diverged')")
    assert diverged["crash"]["message"] == "loss diverged"
    assert diverged["id"] != failure(LOGS + "load()\nsys.exit('disk is full')")["id"]


@pytest.mark.parametrize("flags", [(), ("-p", "xdist.plugin", "-n", "1")])
def test_a_logged_error_does_not_merge_tests(failure, flags):
    first, second = (
        under_pytest(failure, f"{LOGS}def {name}():\n    load()\n    assert 0", *flags)
        for name in ("test_a", "test_b")
    )
    assert first["id"] != second["id"]
    assert first["crash"]["type"] == "AssertionError"


def test_a_traceback_amid_a_megabyte_of_output_is_found(failure):
    noise = "yes 'step done' | head -c 1000000"
    code = "def work(): 1 / 0\nwork()"
    found = failure(code, "--", "sh", "-c", f"{noise}; python job.py; {noise}; exit 1")
    assert found["title"] == "ZeroDivisionError in work"


def test_an_exception_and_a_segfault_at_exit_are_both_shown(failure):
    found = failure("import atexit, ctypes\natexit.register(ctypes.string_at, 0)\n{}['label']")
    assert "KeyError" in str(found["crash"]) and "SIGSEGV" in str(found["crash"])


@linux_only
def test_a_pool_worker_that_is_killed_is_named_at_once(failure):
    code = """
    import multiprocessing, os
    def work(_): os.kill(os.getpid(), 9)
    if __name__ == "__main__":
        multiprocessing.Pool(1).map(work, [1])
    """
    assert failure(code)["title"] == "SIGKILL in work"


@linux_only
def test_an_aborts_message_survives_pytests_capture(failure):
    code = """
    import ctypes
    def test_it(): getattr(ctypes.CDLL(None), "__assert_fail")(b"rank == 2", b"op.c", 7, b"Run")
    """
    assert "rank == 2" in under_pytest(failure, code)["crash"]["message"]


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_a_kill_by_pytest_timeout_is_a_timeout(failure, method):
    code = "import time\ndef test_it(): time.sleep(600)"
    flags = ("-p", "pytest_timeout", "--timeout=1", f"--timeout-method={method}")
    found = under_pytest(failure, code, *flags)
    assert found["title"] == "Timeout in test_it"


def test_a_doctest_is_named_after_its_function(failure):
    code = 'def add():\n    """\n    >>> 1 + 1\n    3\n    """'
    assert "add" in under_pytest(failure, code, "--doctest-modules")["title"]


def test_kills_at_the_memory_limit_are_told_apart(run, write):
    write("a.yaml", "script: job.py\nmemory: 150M")
    code = "import time\ndef {0}():\n    held = b'x' * 300_000_000; time.sleep(600)\n{0}()"
    titles = [
        run(code.format(name), "a.yaml")["signatures"][0]["title"] for name in ("fit", "load")
    ]
    assert [title.split()[-1] for title in titles] == ["fit", "load"]


@linux_only
def test_a_native_threads_death_gives_the_python_line_that_waited(failure):
    code = """
    import ctypes
    def wait():
        libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
        join = libc.pthread_join  # now, since looking it up runs Python code
        libc.pthread_create(ctypes.byref(thread), None, libc.strlen, None)
        join(thread, None)
    wait()
    """
    assert failure(code)["crash"]["python_stack"][0]["function"] == "wait"


def test_a_missing_argument_outside_autograph_blames_no_saved_file(failure):
    code = "def tf__{0}(x): pass\ntf__{0}()"
    first, second = (failure(code.format(name)) for name in ("load", "fit"))
    assert first["id"] != second["id"]
    assert not any("was saved" in note for note in first["crash"]["notes"])


@linux_only
def test_an_asan_report_has_one_id_live_and_from_its_log(recrash, write, failure, tmp_path):
    source = write("a.c", "#include <stdlib.h>\nint peek(int *p) { return p[9]; }\n")
    source.write_text(source.read_text() + "int main() { return peek(malloc(36)); }")
    if subprocess.run(["cc", "-g", "-fsanitize=address", source], cwd=tmp_path).returncode:
        pytest.skip("needs a compiler with AddressSanitizer")
    log = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True).stderr
    assert failure("", "--", "./a.out")["id"] in recrash("classify", "-", input=log).stdout


@linux_only
def test_ctrl_c_on_a_hang_keeps_its_stacks_uncounted(recrash, write, tmp_path):
    began = recrash.share(write("began", ""))
    code = f"import time\ndef wait():\n    open({str(began)!r}, 'w').write('.'); time.sleep(600)"
    write("job.py", f"{code}\nwait()")
    process = recrash.start("run", "job.py", "-j", 1)
    wait_until(began.read_text)
    time.sleep(1.1)  # a younger attempt is not taken for a hang
    process.send_signal(signal.SIGINT)
    output, _ = process.communicate()
    assert process.returncode == 130
    assert "wait (job.py:3)" in output and "1/1" not in output
    assert "job.py:3" in recrash("show", 1).stdout
