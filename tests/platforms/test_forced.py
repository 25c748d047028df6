"""What other systems need, forced on Linux."""

import json
import socket
from contextlib import closing

import pytest

from recrash.capture import tracer
from recrash.executors import supervisor_pool
from recrash.factors.catalogue import FACTORS
from supervising import attempt, functions, linux_only  # noqa: F401

MACOS = {"RECRASH_PLATFORM": "macos"}
pytestmark = linux_only


def test_on_macos_a_supervisor_loads_no_library_of_others_after_its_fork(recrash, write, tmp_path):
    found = recrash.share(tmp_path / "found")
    write(
        "job.py",
        f"""
        import os, sys, time

        def parent(pid):
            return int(open(f"/proc/{{pid}}/stat").read().rpartition(")")[2].split()[1])

        def libraries(pid):
            lines = open(f"/proc/{{pid}}/maps")
            return {{line.split()[-1] for line in lines if "-packages" in line}}

        time.sleep(0.3)
        pool = parent(parent(os.getppid()))
        with open({str(found)!r}, "a") as file:
            print(sorted(libraries(os.getppid()) - libraries(pool)), file=file)
        sys.exit("terminate called after throwing an instance of 'St11range_error'")
        """,
    )
    found.touch()
    recrash("run", "job.py", "-n", 2, "-j", 1, "--memory", "1G", env=MACOS)
    assert set(found.read_text().splitlines()) == {"[]"}


def test_on_macos_a_socket_stays_open_until_the_pool_has_it(monkeypatch):
    monkeypatch.setenv("RECRASH_PLATFORM", "macos")
    with closing(supervisor_pool.SupervisorPool()) as pool:
        events = []
        receive, close = pool._orders.recv, socket.socket.close
        monkeypatch.setattr(pool._orders, "recv", lambda: events.append(("has", receive())))
        monkeypatch.setattr(socket.socket, "close", lambda it: events.append("closed") or close(it))
        number, connection = pool.start()
        connection.close()
        assert events[:2] == [("has", number), "closed"]


@pytest.mark.parametrize("factors", ["{}", "{leftover_state: fresh}"])
def test_on_macos_an_attempts_temporary_folder_has_room_for_a_socket(
    recrash, write, tmp_path, factors
):
    (usual := tmp_path / "var/folders/zz" / ("z" * 30) / "T").mkdir(parents=True)
    code = "import multiprocessing.connection as c; assert len(c.Listener().address) < 104"
    write("r.yaml", f"code: {code}\nfactors: {factors}\n")
    recrash.json("run", "r.yaml", "-n", 1, env=MACOS | {"TMPDIR": str(usual)}, code=0)


@pytest.mark.parametrize(
    ("name", "spelled"), [("en_US.ISO-8859-1", "en_US.ISO8859-1"), ("de_DE.utf8", "de_DE.UTF-8")]
)
def test_on_macos_a_locale_is_spelled_its_way(monkeypatch, name, spelled):
    monkeypatch.setenv("RECRASH_PLATFORM", "macos")
    (locale,) = (factor for factor in FACTORS if factor.name == "locale")
    assert locale.surroundings(name).env["LC_ALL"] == spelled


def test_on_macos_a_crash_keeps_its_signature_when_the_reports_stop(recrash, write, tmp_path):
    (reports := recrash.share(tmp_path / "Library/Logs/DiagnosticReports")).mkdir(parents=True)
    body = {
        "pid": 0,
        "exception": {"type": "EXC_CRASH", "signal": "SIGABRT"},
        "faultingThread": 0,
        "threads": [{"triggered": True, "frames": [{"symbol": "convert", "imageIndex": 0}]}],
        "usedImages": [{"name": "libmodel.dylib"}],
    }
    write(
        "job.py",
        f"""
        import os
        text = {json.dumps(body)!r}.replace('"pid": 0', '"pid": %d' % os.getpid())
        if not os.listdir("{reports}"):
            with open("{reports}/python.ips", "w") as file:
                file.write('{{"bug_type": "309"}}\\n' + text)
        os.abort()
        """,
    )
    run = recrash.json("run", "job.py", "-n", 2, "-j", 1, env=MACOS | {"HOME": str(tmp_path)})
    (signature,) = run["repros"][0]["signatures"]
    assert (signature["title"], signature["count"]) == ("SIGABRT in convert", 2)


@pytest.mark.parametrize(
    ("platforms", "verdict"),
    [("x86_64", "skipped"), ("linux-amd64", "skipped"), ("[macos, linux-aarch64]", "passed")],
)
def test_platforms_can_name_an_architecture(recrash, write, platforms, verdict):
    write("r.yaml", f"code: pass\nplatforms: {platforms}\n")
    run = recrash.json("run", "r.yaml", "-n", 1, env={"RECRASH_PLATFORM": "linux-arm64"})
    assert run["repros"][0]["verdict"] == verdict


def test_where_the_kernel_hides_handlers_a_fault_is_a_crash_only_if_it_kills(attempt, monkeypatch):  # noqa: F811
    """gVisor's /proc/PID/status has no lines about signals."""
    read = tracer.read_proc
    monkeypatch.setattr(tracer, "read_proc", lambda path: read(path).replace(b"\nSig", b"\nX"))
    handled = "import os, signal; signal.signal(11, lambda *_: None); os.kill(os.getpid(), 11)"
    assert attempt(handled).outcome == "passed"
    crash = attempt("import ctypes; ctypes.string_at(8)").crash
    assert (crash.type, crash.fault_address) == ("SIGSEGV", 8)
    assert "string_at" in functions(crash.python_stack)
