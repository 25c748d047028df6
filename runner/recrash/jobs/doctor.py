"""What this machine lets recrash see and contain, found out by crashing real processes."""

import os
import sys
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

from recrash.executors.local import LocalExecutor
from recrash.model.attempt import Attempt, ViewKind
from recrash.model.errors import CannotRun
from recrash.model.job import Environment, Job, Prepared, Surroundings
from recrash.model.repro import Repro, Step
from recrash.system import read_proc, status_field, system

CRASH = "import os\ndef doomed(): os.abort()\ndoomed()"
ESCAPE = "import os, time\nif not os.fork():\n    os.setsid()\n    os.fork() or time.sleep(20)"
PROBE_SECONDS = 30.0
_INTERCEPTION = "It takes Linux 5.8 with seccomp, and no other program that intercepts calls."


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    cure: str | None = None


@dataclass(frozen=True)
class Diagnosis:
    system: str
    capture: str | None  # how a native crash will be captured; None if repros cannot run here
    checks: tuple[Check, ...]
    view: ViewKind | None = None


def diagnose() -> Diagnosis:
    if system() == "windows":
        cure = "Run recrash inside WSL (`wsl --install`). `recrash classify` works as it is."
        return Diagnosis("windows", None, (Check("attempts", False, "not on Windows", cure),))
    with closing(LocalExecutor(1)) as executor:
        crash = executor.attempt(_probe(CRASH))
        if crash.crash is None:
            failed = Check("attempts", False, crash.reason or "a crash went unseen")
            return Diagnosis(system(), None, (failed,))
        checks = _linux(executor) if system() == "linux" else _macos(crash)
    checks = (*checks, _view(crash.view), _servers())
    return Diagnosis(system(), crash.captured_by, checks, crash.view)


def _view(kind: ViewKind) -> Check:
    if kind is ViewKind.OVERLAY:
        return Check("private files", True, "an overlay takes every write")
    if kind is ViewKind.COPY:
        detail = "attempts run in a copy of the project, and other writes are refused"
        return Check("private files", True, detail)
    return Check(
        "private files",
        False,
        "nothing can keep an attempt's writes from your files",
        f"{_INTERCEPTION} User namespaces or sandbox-exec would do too."
        " Until then attempts need --real-files.",
    )


def _servers() -> Check:
    from recrash.workspace.intercept.interceptor import can_intercept

    if can_intercept():
        return Check("servers", True, "they are counted, and investigations are kept from them")
    return Check(
        "servers",
        False,
        "recrash cannot see which ones an attempt reaches",
        f"{_INTERCEPTION} Until then explain, compare, bisect and minimize need --share network.",
    )


@cache
def _can_protect_files() -> bool:
    from recrash.workspace.view.slot import can_protect_files

    return can_protect_files()


def _probe(code: str, capture: str = "auto") -> Job:
    repro = Repro("doctor", (Step(code=code),), timeout=PROBE_SECONDS, capture=capture)
    repro = replace(repro, real_files=not _can_protect_files())
    return Job(Prepared(repro, Environment(sys.executable)), seed=0)


def _linux(executor: LocalExecutor) -> tuple[Check, ...]:
    traced, dumped = (executor.attempt(_probe(CRASH, way)) for way in ("ptrace", "core"))
    escape = executor.attempt(_probe(ESCAPE))
    fixed = executor.attempt(replace(_probe(""), surroundings=Surroundings(fixed_addresses=True)))
    contained = any("leaked" in note for note in escape.notes)
    return (
        _stacks("ptrace", "ptrace", traced, _ptrace_cure()),
        _stacks("core files", "core", dumped, _CORE_CURE),
        Check("containment", True, "a process that left its session was found and killed")
        if contained
        else Check("containment", False, "a process that left its session was not found"),
        _guard_allocator(),
        Check("fixed addresses", True, "address randomisation can be turned off for an attempt")
        if fixed.reason is None
        else Check("fixed addresses", False, *_problem_and_cure(fixed.reason)),
    )


def _guard_allocator() -> Check:
    from recrash.supervise.process.guard import library

    try:
        library()
    except CannotRun as error:
        return Check("guard allocator", False, error.problem, error.cure)
    return Check("guard allocator", True, "it is built, for `allocator: guard`")


_CORE_CURE = (
    "Needed only without ptrace. Raise `ulimit -H -c` (in Docker: --ulimit core=-1), and have "
    "kernel.core_pattern name a file or systemd-coredump."
)


def _ptrace_cure() -> str:
    status = read_proc("self/status")
    if status_field(status, b"TracerPid") != b"0":
        return "recrash is being traced itself. Run it outside the debugger or strace."
    if read_proc("sys/kernel/yama/ptrace_scope").strip() in (b"2", b"3"):
        return "Yama forbids it. Set kernel.yama.ptrace_scope to 1 (from 3, that takes a reboot)."
    if status_field(status, b"Seccomp") != b"0":
        return "A seccomp filter is in force. In Docker, add --cap-add=SYS_PTRACE."
    return "In a container, add the SYS_PTRACE capability. Emulators such as QEMU have no ptrace."


def _stacks(name: str, source: str, attempt: Attempt, cure: str) -> Check:
    crash = attempt.crash
    if crash is None or attempt.captured_by != source:
        why = attempt.reason or (crash.notes[-1].partition(": ")[2] if crash else "no crash")
        return Check(name, False, _problem_and_cure(why)[0], cure)
    if not crash.native_stack:
        detail = f"no native stack can be read on {os.uname().machine}"
        return Check(name, False, detail, "It takes x86-64 or aarch64, and pystack's libdw.")
    if not crash.python_stack:
        return Check(name, False, "the native stack was read, but not the Python stack")
    return Check(name, True, "a test crash gave its native and Python stacks")


def _problem_and_cure(reason: str) -> tuple[str, str | None]:
    problem, _, cure = reason.partition("\n")
    return problem, cure.strip() or None


def _macos(crash: Attempt) -> tuple[Check, ...]:
    reports = Check("crash reports", True, "a test crash gave its native stack")
    if crash.captured_by != "report":
        reports = Check(
            "crash reports",
            False,
            "a test crash left none in Library/Logs/DiagnosticReports",
            "Check that ReportCrash is not disabled, and that this terminal may read that folder.",
        )
    on_linux = "Run the repro on Linux, if it fails there too."
    return (
        reports,
        Check("Python stacks", False, "of a native crash or a hang, only if printed", on_linux),
        Check("containment", False, "a process that leaves its session at once can escape"),
    )
