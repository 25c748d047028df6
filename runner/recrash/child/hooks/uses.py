"""Reports what the program uses, by the built-in functions that it calls, each with its line.

A library's import is not watched: it has millions of calls, and takes no part in the work.
"""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_DATES = "localtime ctime asctime strftime now today"
_CALLS = {
    "draws": "random getrandbits",
    "entropy": "urandom",
    "clock": _DATES + " time time_ns gmtime clock_gettime clock_gettime_ns utcnow",
    "timer": "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns now utcnow today",
    "local_time": _DATES + " mktime tzset fromtimestamp timestamp astimezone",
    "other_clock": "stat lstat fstat connect _accept",
    "waits": "sleep select poll settimeout setitimer alarm",
    "threads": "start_new_thread start_joinable_thread getswitchinterval",
    "tasks": "_set_running_loop",
    "processes": "fork forkpty fork_exec posix_spawn posix_spawnp system execv execve",
    "listings": "listdir scandir",
    "files": "open",
    "locale": "setlocale getencoding nl_langinfo localeconv strcoll strxfrm strftime"
    " getfilesystemencoding mkdir rename stat listdir scandir",
    "cpus": "cpu_count sched_getaffinity sysconf",
    "shared": "bind connect flock lockf",
    "binds": "bind",
    "connects": "connect connect_ex",
    "end": "_exit",
}
_MODULES = {"queries": "sqlite3 psycopg psycopg2 pymysql", "arrays": "numpy torch"}
_MOST_LINES, _MOST_VISITS = 8, 5000  # for each use
_MOST_EVENTS = 5_000_000  # about two seconds' worth
_NOWHERE = ("", 0, None, None)
_getpid = os.getpid


def install(variables: tuple[str, ...]) -> None:
    """Start the survey, which also reports any read of these environment variables."""
    watcher = _Watcher()
    watcher.say("survey began")
    tools.tracer().skip_library_imports(tools.is_own)
    _watch_variables(frozenset(variables), watcher)
    atexit.register(watcher.end)
    tools.tracer().watch_built_in_calls(watcher.on_event)


class _Watcher:
    def __init__(self) -> None:
        self._sites = tools.shared("sites")
        self._guard = tools.tracer().guard
        self._generators = tools.load("runners/generators").Generators(tools)
        self._uses: dict[str, list[str]] = {}
        for use, names in _CALLS.items():
            for name in names.split():
                self._uses.setdefault(name, []).append(use)
        self._lines: dict[str, dict[tuple[str, int], Any]] = {use: {} for use in _CALLS}
        self._visits = dict.fromkeys(_CALLS, 0)
        self._events_left, self._process = _MOST_EVENTS, _getpid()

    def say(self, kind: str, value: str = "") -> None:
        tools.journal.write("sighting", kind, _NOWHERE, {"site": "", "value": value})

    def on_event(self, frame: Any, event: str, function: Any) -> None:
        _held = self._guard(frame) if frame.f_code.co_freevars or frame.f_code.co_cellvars else None
        self._events_left -= 1
        if event == "c_call" and function.__name__ in self._uses:
            tools.aside(self._on_call, frame, function.__name__)
        elif self._events_left < 0:
            sys.setprofile(None)
            self.say("survey cut short")

    def _on_call(self, frame: Any, name: str) -> None:
        if name == "_exit":
            return self.end()
        uses = [
            use
            for use in self._uses[name]
            if len(self._lines[use]) < _MOST_LINES and self._visits[use] < _MOST_VISITS
        ]
        # `Generators` wraps the functions that start a process.
        is_asked = uses == ["processes"] or not _is_for_an_import(frame)
        caller: Any = self._sites.caller(frame) if uses and is_asked else None
        for use in uses if caller else ():
            place = caller.f_code.co_filename, caller.f_lineno
            self._visits[use] += 1
            if place not in self._lines[use]:
                self._lines[use][place] = caller.f_code
                if self._sites.is_in_an_import(frame):
                    self.say("use in an import", use)
                # Whether a generator had a seed shows at the end, which a fork may never reach.
                if use != "draws" or _getpid() != self._process:
                    self._sites.report("use", caller.f_code, place[1], value=use)
        return None

    def end(self) -> None:
        caller = sys._getframe().f_back  # at exit there is none
        is_watching = sys.getprofile() or (caller and caller.f_code.co_name == "_on_call")
        sys.setprofile(None)
        if tools.aside(self._generators.settle) or "tensorflow" in sys.modules:
            for (_, line), code in self._lines["draws"].items():
                self._sites.report("use", code, line, value="draws")
            self.say("use", "draws")
        for use, names in _MODULES.items():
            if not sys.modules.keys().isdisjoint(names.split()):
                self.say("use", use)
        if tools.has_native_code():  # the other first attempts may die before they can tell
            self.say("use", "native")
        if "trio" in sys.modules or "uvloop" in sys.modules:
            self.say("use", "tasks")
        if _getpid() == self._process:
            self.say("survey ended" if is_watching else "survey cut short")


def _is_for_an_import(frame: Any) -> bool:
    return bool(frame.f_code.co_filename.startswith(("<frozen importlib", tools.HELPER)))


def _watch_variables(names: frozenset[str], watcher: _Watcher) -> None:
    kind: Any = type(os.environ)
    read, unread = kind.__getitem__, set(names)

    def __getitem__(environ: Any, name: Any) -> Any:
        __tracebackhide__ = True
        caller = sys._getframe(1)
        # A copy of the whole environment says nothing of one variable.
        is_asked = type(name) is str and name in unread and caller.f_code.co_name != "__iter__"
        if is_asked and tools.shared("sites").caller(caller):
            unread.discard(name)
            watcher.say("variable", name)
        return read(environ, name)

    kind.__getitem__ = __getitem__
