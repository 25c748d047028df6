"""Watches which programs a command starts, to find a test runner behind a wrapper."""

import contextlib
import errno
import os
import resource
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count, takewhile

from recrash.model.patterns import regex
from recrash.model.runners import InnerCommand, is_python, program_of, runner_of
from recrash.system import read_proc, status_field
from recrash.workspace.intercept.call import Call
from recrash.workspace.intercept.interceptor import Policy
from recrash.workspace.intercept.seccomp import Trigger

_SHEBANG = regex(rb"#![ \t]*+(\S++)[ \t]*+(\S*+)")
_PAGE = 4096
_SET_BY_ANY_SHELL = ("_", "PWD", "OLDPWD", "SHLVL", "PS1")
# Every wrapper leaves its downloads to one of these.
_INSTALLERS = regex(r"pip[\d.]*+|__pip-runner__\.py|uv")
_FETCHING = frozenset(("install", "wheel", "download", "sync", "run"))


@dataclass(frozen=True)
class _Start:
    """What a process has as it starts a program, and hands on to that program."""

    env: dict[str, str]
    settings: dict[str, object]  # keyed by the words that follow "changes" in a note
    open_files: int


class ProgramWatch(Policy):
    """Finds the first test runner of an attempt, and what the wrapper does besides."""

    triggers = (Trigger("execve"),)

    def __init__(self) -> None:
        self.begin(None, stops=False)

    def begin(
        self, on_found: Callable[[InnerCommand, Call], InnerCommand] | None, stops: bool
    ) -> None:
        """Begin a new attempt, which is watched only if there is an `on_found`.

        `on_found` is called while the runner's process is held, and may add to what was found. With
        `stops`, no test runner is allowed to start.
        """
        self.is_on, self._on_found, self._stops = bool(on_found), on_found, stops
        self.found: InnerCommand | None = None
        self._first: _Start | None = None
        self._started: dict[int, bool] = {}  # by pid: whether it has been a Python
        self._runners: set[int] = set()

    def is_installing(self, thread: int) -> bool:
        """Tell whether a process is fetching packages for a wrapper."""
        if not self.is_on:
            return False
        name, arguments = program_of(_words_of(thread))
        is_fetching = _INSTALLERS.fullmatch(name) and not _FETCHING.isdisjoint(arguments)
        return bool(is_fetching) and self._runners.isdisjoint(_lineage(thread))

    def decide(self, call: Call) -> int | None:
        path = call.absolute(call.text(0))
        if not (self._on_found and os.path.isfile(call.path_through_proc(call.resolve(path)))):
            return None  # a search of PATH tries many
        lineage = list(_lineage(call.thread))
        if not (lineage and self._runners.isdisjoint(lineage)):
            return None
        self._first = self._first or _start_of(call)
        words = [*_interpreter(call, path), os.path.normpath(path), *_strings(call, 1)[1:]]
        runner = runner_of(words) if is_python(words[0]) else None
        if runner and not self.found:
            inner = InnerCommand(runner, tuple(words), os.readlink(f"/proc/{call.thread}/cwd"), {})
            self.found = self._on_found(self._described(inner, call, lineage), call)
        elif self.found and not self._stops:
            later = "runs other tests" if runner else f"runs {program_of(words)[0]}"
            needs = dict.fromkeys((*self.found.needs, f"{later} afterwards"))
            self.found = replace(self.found, needs=tuple(needs))
        self._started[lineage[0]] = self._started.get(lineage[0], False) or is_python(words[0])
        if runner and self._stops:
            return errno.ECANCELED
        self._runners.update(lineage[: bool(runner)])
        return None

    def _described(self, inner: InnerCommand, call: Call, lineage: list[int]) -> InnerCommand:
        assert self._first
        before, now = self._first, _start_of(call)
        unset = tuple(name for name in before.env.keys() - now.env.keys() if name.isidentifier())
        # A wrapper that is a Python program would take the helper for itself.
        is_reachable = not (unset or any(map(self._started.get, lineage)))
        changed = [name for name, value in now.settings.items() if value != before.settings[name]]
        changed += ["the limit on open files"] * (now.open_files < before.open_files)
        beside = (pid for pid in {*self._started, *_group_of(lineage[-1])} if pid not in lineage)
        helpers = (_words_or_name(pid) for pid in beside if is_reachable or _has_a_socket(pid))
        running = sorted({program_of(words)[0] for words in helpers if words})
        return replace(
            inner,
            env=dict(now.env.items() - before.env.items()),
            unset=unset,
            is_reachable=is_reachable,
            needs=(*(f"keeps {n} running" for n in running), *(f"changes {n}" for n in changed)),
        )


def _start_of(call: Call) -> _Start:
    thread, status = call.thread, read_proc(f"{call.thread}/status")
    pairs = (entry.partition("=") for entry in _strings(call, 2))
    limits = read_proc(f"{thread}/limits").splitlines()
    settings = {
        "the CPUs": status_field(status, b"Cpus_allowed"),
        "the umask": status_field(status, b"Umask"),
        "the priority": os.getpriority(os.PRIO_PROCESS, thread),
        "a limit": [line for line in limits if b"open files" not in line],
        "the user": status_field(status, b"Uid"),
        "a namespace": [os.readlink(f"/proc/{thread}/ns/{kind}") for kind in ("mnt", "net")],
    }
    return _Start(
        {name: value for name, _, value in pairs if name not in _SET_BY_ANY_SHELL},
        settings,
        resource.prlimit(thread, resource.RLIMIT_NOFILE)[0],
    )


def _strings(call: Call, index: int) -> list[str]:
    """Read an argument that is an array of strings, such as `argv`."""
    pointers = (call.read(call.arguments[index] + 8 * number, 8) for number in count())
    found = takewhile(lambda pointer: len(pointer) == 8 and any(pointer), pointers)
    return [_string_at(call, *struct.unpack("P", pointer)) for pointer in found]


def _string_at(call: Call, address: int) -> str:
    text = b""
    while b"\0" not in text and (more := call.read(address + len(text), _PAGE)):
        text += more
    return os.fsdecode(text.partition(b"\0")[0])


def _interpreter(call: Call, path: str) -> list[str]:
    """Return the Python that a script's first line names, with its option, or no words."""
    with open(call.path_through_proc(call.resolve(path)), "rb") as file:
        shebang = _SHEBANG.match(file.read(256))
    words = [os.fsdecode(word) for word in shebang.groups() if word] if shebang else []
    return words if words and is_python(words[0]) else []


def _lineage(thread: int) -> Iterator[int]:
    """Yield the pid of a thread's process, and then those of its ancestors within the attempt."""
    pid = int(status_field(read_proc(f"{thread}/status"), b"Tgid"))
    while pid > 1 and pid != os.getpid():
        yield pid
        pid = int(status_field(read_proc(f"{pid}/status"), b"PPid"))


def _group_of(leader: int) -> Iterator[int]:
    for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            yield from [pid] * (os.getpgid(pid) == leader)


def _words_of(pid: int) -> list[str]:
    """Return a process's command line, which is empty once it has ended."""
    return os.fsdecode(read_proc(f"{pid}/cmdline")).split("\0")[:-1]


def _words_or_name(pid: int) -> list[str]:
    """Return a running process's command line, or its name while it is between two programs."""
    if words := _words_of(pid):
        return words
    status = read_proc(f"{pid}/status")
    is_running = status and not status_field(status, b"State").startswith((b"Z", b"X"))
    return [os.fsdecode(status_field(status, b"Name"))] if is_running else []


def _has_a_socket(pid: int) -> bool:
    with contextlib.suppress(OSError):
        folder = f"/proc/{pid}/fd"
        return any(os.readlink(f"{folder}/{n}").startswith("socket:") for n in os.listdir(folder))
    return False
