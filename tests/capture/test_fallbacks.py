import json
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from recrash.capture import core_files as cores
from recrash.capture import reports
from recrash.model.attempt import Outcome
from recrash.model.errors import CannotRun
from recrash.signature import Signer
from recrash.supervise.observe.observers import CrashReportObserver
from recrash.supervise.unwatched import run_unwatched
from supervising import functions, linux_only, make_job

pytestmark = linux_only


def compile_program(source, program, *flags):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    if subprocess.run(["gcc", source, "-o", program, *flags], capture_output=True).returncode:
        pytest.skip(f"gcc cannot build {source.name} here")
    return str(program)


@pytest.fixture
def blocked(recrash, tmp_path):
    """The real command, where ptrace really is refused."""
    wrapper = compile_program(Path(__file__).with_name("without_ptrace.c"), tmp_path / "wrapper")
    recrash.argv = (wrapper, *recrash.argv)
    return recrash


def test_with_ptrace_blocked_a_core_gives_the_same_signature(
    blocked, attempt, calling, write, tmp_path, core_files
):
    write("doomed.py", calling("open('starts', 'a').write('.'); faults.segv()"))
    report = blocked.json("run", "doomed.py", "-n", "1", "--share", "starts", code=1)
    (found,) = report["repros"][0]["signatures"]
    assert found["id"] == Signer().sign(attempt(calling("faults.segv()")).crash).signature.id
    assert found["crash"]["python_stack"][0]["function"] == "caller"
    assert (tmp_path / "starts").read_text() == "."
    assert not list(tmp_path.glob("core*"))


def test_with_neither_the_record_says_what_is_missing(blocked, calling, write):
    write("doomed.py", calling("faults.assertion()"))
    blocked.argv = ("sh", "-c", 'ulimit -c 0; exec "$@"', "sh", *blocked.argv)
    crash = blocked.json("run", "doomed.py", "-n", "1")["repros"][0]["signatures"][0]["crash"]
    assert (crash["kind"], crash["signal"]) == ("check", "SIGABRT")
    assert "ptrace was refused" in crash["notes"][0] and "hard limit" in crash["notes"][0]


def test_doctor_says_what_works_and_how_to_get_more(blocked, core_files):
    assert "For ptrace: A seccomp filter" in blocked("doctor").stdout
    assert blocked.json("doctor")["capture"] == "core"
    blocked.argv = blocked.argv[1:]
    assert blocked.json("doctor")["capture"] == "ptrace"


def test_a_core_gives_both_stacks_on_every_interpreter(attempt, calling, python, core_files):
    made = attempt(calling("faults.abrt()"), python=python, capture="core")
    assert (made.captured_by, *functions(made.crash.python_stack)) == ("core", "caller", "<module>")
    assert "faults::give_up()" in functions(made.crash.native_stack)


def test_a_workers_core_is_found_too(attempt, calling, core_files):
    if "systemd" in cores.core_pattern():
        pytest.skip("systemd is asked only for the main process's core")
    made = attempt(calling("os.wait() if os.fork() else faults.raise_again()"), capture="core")
    assert (made.crash.native_stack[0].function, made.crash.exit_code) == (
        "faults::write_nowhere()",
        0,
    )


def test_a_file_called_core_is_never_written_over(attempt, write, tmp_path):
    if cores.core_pattern() != "core":
        pytest.skip("core files have another name here")
    precious = write("core", "my notes")
    made = attempt("import os; os.abort()", cwd=str(tmp_path), capture="core")
    assert precious.read_text() == "my notes"
    assert made.crash.notes[0].endswith(f"one could replace {precious}")


def test_output_capture_leaves_the_repro_untraced(attempt):
    code = "print('TracerPid:\\t0' in open('/proc/self/status').read())"
    assert [attempt(code, capture=way).output for way in ("output", "auto")] == [
        "True\n",
        "False\n",
    ]


def test_leaksanitizer_gets_the_untraced_process_it_needs(attempt, write, tmp_path):
    source = write("clean.c", "int main(void) { return 0; }")
    program = compile_program(source, tmp_path / "clean", "-fsanitize=leak")
    if subprocess.run([program]).returncode:
        pytest.skip("LeakSanitizer does not work here")
    assert attempt([program]).outcome == Outcome.PASSED
    assert attempt([program], capture="output").outcome == Outcome.PASSED


@pytest.fixture
def macos(monkeypatch, tmp_path):
    monkeypatch.setenv("RECRASH_PLATFORM", "macos")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(reports, "FOLDERS", (reports.FOLDERS[0], f"{tmp_path}/system"))
    monkeypatch.setattr(CrashReportObserver, "_patience", 0)
    return tmp_path / "Library/Logs/DiagnosticReports"


def report(function, **fields):
    """Laid out as Apple's "Interpreting the JSON format of a crash report" describes."""
    body = {
        "pid": 0,
        "exception": {"type": "EXC_CRASH", "signal": "SIGABRT"},
        "faultingThread": 0,
        "threads": [
            {"triggered": True, "frames": [{"symbol": function, "imageIndex": 0, "imageOffset": 8}]}
        ],
        "usedImages": [{"name": "libmodel.dylib", "path": "/opt/libmodel.dylib"}],
    }
    return json.dumps({"bug_type": "309"}) + "\n" + json.dumps(body | fields)


def test_on_macos_the_stack_comes_from_that_processs_report(attempt, macos):
    macos.mkdir(parents=True)
    (macos / "other.ips").write_text(report("someone_else"))
    code = f"""
        import os
        text = {report("convert_lstm")!r}.replace('"pid": 0', '"pid": %d' % os.getpid())
        with open("{macos}/python.ips", "w") as file: file.write(text)
        print("TracerPid:\\t0" in open("/proc/self/status").read())
        os.abort()
    """
    made = attempt(code)
    assert (made.captured_by, made.output) == ("report", "True\n")
    assert functions(made.crash.native_stack) == ["convert_lstm"]


def test_on_macos_a_reason_that_only_the_report_has_is_kept(attempt, macos):
    macos.mkdir(parents=True)
    text = report("draw", asi={"AppKit": ["Crashing on exception: no layout"]})
    code = f"""
        import os
        text = {text!r}.replace('"pid": 0', '"pid": %d' % os.getpid())
        with open("{macos}/python.ips", "w") as file: file.write(text)
        os.abort()
    """
    crash = attempt(code).crash
    assert (crash.kind, crash.message) == ("objc-exception", "no layout")


@pytest.mark.parametrize("folder", ["Library/Logs/DiagnosticReports", "system"])
def test_a_report_is_awaited_in_a_folder_that_is_not_there_yet(
    macos, tmp_path, write, monkeypatch, folder
):
    def meanwhile(seconds):
        write(f"{folder}/python.ips", report("fatal", pid=7))

    monkeypatch.setattr(time, "sleep", meanwhile)
    assert functions(reports.await_report(7, 0, 60).native_stack) == ["fatal"]


@pytest.mark.parametrize("mark", ["isSimulated", "isNonFatal"])
def test_a_report_of_something_that_was_survived_is_not_the_crash(macos, write, mark):
    write(macos / "python.ips", report("survived", pid=7, **{mark: True}))
    assert reports.await_report(7, 0, 0) is None


def test_on_macos_a_replay_that_needs_its_cpus_confined_says_so(macos):
    with pytest.raises(CannotRun, match="only Linux"):
        run_unwatched(make_job("", surroundings={"cpus": 1}))


def test_on_macos_the_rest_works_without_linuxs_help(attempt, macos, mark):
    assert "the system wrote no crash report" in attempt("import os; os.abort()").crash.notes[0]
    assert attempt("1 / 0").crash.type == "ZeroDivisionError"
    assert attempt(["sh", "-c", "sleep 600 &"], env=mark.env).notes[0].startswith("leaked 1 ")
    assert (
        attempt(["sh", "-c", "sleep 600; true"], env=mark.env, timeout=0.2).crash.kind == "timeout"
    )
    assert (
        attempt("b = b'x' * 2**27; __import__('time').sleep(600)", memory=2**26).crash.kind
        == "memory"
    )
    assert not attempt("", warm=True).warm
    assert mark.processes() == []
