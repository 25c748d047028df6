"""Writes each unittest test's result in the journal, and runs the tests in a given order.

Django's runner is built on unittest's suites. Tests get ids like pytest's, FILE::CLASS::NAME.
"""

from __future__ import annotations

import contextlib
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

_IMPORT = "import "  # starts an entry of an order that names a file, and no test
_OUTCOMES = {
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addUnexpectedSuccess": "failed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",  # if it has an error
}
_NOT_COLLECTED = ("failed", "collection", False, None)
_now, _getpid = time.monotonic, os.getpid  # a test may replace these


def watch(journal: Any, tools: Any, asked: dict[str, Any]) -> None:
    session = _Session(journal, tools, asked)
    tools.when_imported("unittest", session.watch_unittest)
    tools.when_imported("django.test.runner", session.watch_django)


def _around(owner: Any, name: str, call: Callable[..., Any]) -> None:
    """Replace a method with one that calls `call(original, self, ...)`."""
    original = getattr(owner, name)
    setattr(owner, name, lambda *given, **named: call(original, *given, **named))


def _flat(suite: Any) -> Iterator[Any]:
    if hasattr(suite, "__iter__"):
        for each in suite:
            yield from _flat(each)
    elif suite is not None:
        yield suite


def _files_of_unittest(traceback: Any) -> Iterator[str]:
    """Yield the files in a traceback that mark themselves as part of a test runner."""
    while traceback:
        if "__unittest" in traceback.tb_frame.f_globals:
            yield traceback.tb_frame.f_code.co_filename
        traceback = traceback.tb_next


class _Session:
    """The outermost run of a suite. A test may run suites of its own, which are left alone."""

    def __init__(self, journal: Any, tools: Any, asked: dict[str, Any]) -> None:
        self._journal, self._tools, self._asked = journal, tools, asked
        self._root = os.getcwd()
        self._files: dict[str, None] = {}
        self._loaded_from: dict[int, tuple[Any, str]] = {}  # each test and its file, by id()
        self._arguments: list[str] = []
        self._groups: tuple[type, ...] = ()  # classes whose tests Django always runs in this order
        self._is_running = self._is_listed = False
        self._only_lists = asked["order"] and all(e.startswith(_IMPORT) for e in asked["order"])

    def watch_unittest(self, unittest: Any) -> None:
        _around(unittest.TestSuite, "run", self._run)
        _around(unittest.TestLoader, "loadTestsFromModule", self._load)
        _around(unittest.TestLoader, "loadTestsFromName", self._load_by_name)
        _around(unittest.TestLoader, "_match_path", self._is_collected)

    def watch_django(self, runner: Any) -> None:
        _around(runner.DiscoverRunner, "build_suite", self._build_django_suite)

    def _build_django_suite(self, build: Any, runner: Any, *given: Any, **named: Any) -> Any:
        if self._is_listed:
            return build(runner, *given, **named)
        if self._asked["order"]:
            runner.parallel, self._groups = 1, tuple(runner.reorder_by)
        self._arguments += (given[0] if given else named.get("test_labels")) or ()
        suite = build(runner, *given, **named)
        if hasattr(suite, "subsuites"):  # each worker will see only a part
            self._list(list(_flat(suite)))
        return suite

    def _load(self, load: Any, loader: Any, module: Any, *given: Any, **named: Any) -> Any:
        suite, file = load(loader, module, *given, **named), self._file_of(module)
        if file and not self._is_running:
            self._files[file] = None
            for test in _flat(suite):
                self._loaded_from.setdefault(id(test), (test, file))
        return suite

    def _load_by_name(self, load: Any, loader: Any, name: str, *given: Any, **named: Any) -> Any:
        self._arguments += [name] * (not self._is_running)
        return load(loader, name, *given, **named)

    def _is_collected(self, match: Any, loader: Any, name: str, path: str, pattern: str) -> Any:
        files = () if self._is_running or self._only_lists else self._asked["files"]
        is_wanted = not files or os.path.relpath(path, self._root) in files
        return is_wanted and match(loader, name, path, pattern)

    def _file_of(self, module: Any) -> str | None:
        path = getattr(module, "__file__", None)
        return os.path.relpath(path, self._root) if path else None

    def _id_of(self, test: Any) -> str:
        """Return a test's id, or the file's name if the file could not be imported."""
        kind = type(test)
        if kind.__module__ == "unittest.loader":
            return str(test._testMethodName.replace(".", "/") + ".py")
        loaded = self._loaded_from.get(id(test))
        file = loaded[1] if loaded else self._file_of(sys.modules.get(kind.__module__))
        name = test.id() if hasattr(test, "id") else str(test)
        within = f"{kind.__module__}.{kind.__qualname__}."
        name = f"{kind.__name__}::{name[len(within) :]}" if name.startswith(within) else name
        return f"{file}::{name}"

    def _list(self, tests: list[Any]) -> None:
        if self._asked["survey"] and not self._is_listed:
            ids = [each for each in map(self._id_of, tests) if "::" in each]
            files = [*self._files, *(each.partition("::")[0] for each in ids)]
            self._journal.write("suite", ids, files, (self._arguments, os.curdir, []))
        self._is_listed = True

    def _run(self, run: Any, suite: Any, result: Any, *given: Any, **named: Any) -> Any:
        if self._is_running:
            return run(suite, result, *given, **named)
        tests = list(_flat(suite))
        self._list(tests)
        listed = [(self._id_of(test), test) for test in tests]
        if self._only_lists:
            for name in (name for name, _ in listed if "::" not in name):
                self._journal.write("test ended", _getpid(), name, _NOT_COLLECTED)
            raise SystemExit(0)
        if self._asked["order"]:
            listed = self._in_order(listed)
            suite, result.failfast = sys.modules["unittest"].TestSuite(t for _, t in listed), False
        results = _Results(self._journal, self._tools, self._asked, listed, result)
        del tests, listed  # a suite lets go of each test once it has run
        self._loaded_from.clear()
        self._is_running = True
        try:
            return run(suite, result, *given, **named)
        finally:
            self._is_running = False
            results.detach()

    def _in_order(self, listed: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
        from copy import copy

        known = dict(reversed(listed))
        wanted = [entry for entry in self._asked["order"] if not entry.startswith(_IMPORT)]
        missing = [each for each in wanted if each not in known]
        if missing:
            self._journal.write("tests missing", missing, None, None)
        broken = [(each, test) for each, test in listed if each in self._asked["files"]]
        ordered = [(each, copy(known[each])) for each in wanted if each in known]
        for _, test in ordered:
            if hasattr(test, "_cleanups"):
                test._cleanups = []
        return broken + sorted(ordered, key=lambda each: self._group_of(each[1]))

    def _group_of(self, test: Any) -> int:
        return [*(isinstance(test, each) for each in self._groups), True].index(True)


class _Results:
    """A listener on one TestResult, which writes each test's result in the journal."""

    def __init__(
        self,
        journal: Any,
        tools: Any,
        asked: dict[str, Any],
        listed: list[tuple[str, Any]],
        result: Any,
    ) -> None:
        self._journal, self._result, self._ends_on = journal, result, asked["ends_on"]
        self._ids = {id(test): name for name, test in listed}
        self._waiting = {id(t): (type(t).__module__, type(t).__qualname__) for _, t in listed}
        self._last = asked["order"][-1] if asked["order"] else None
        probe = asked["probe"] if len(listed) > 1 else None
        self._probe = probe and tools.load("runners/state_probe").Probe(journal, tools, *probe)
        self._outcome, self._error = "", None
        self._running: Any = None
        self._replaced = [n for n in ("startTest", "stopTest", *_OUTCOMES) if hasattr(result, n)]
        for name in self._replaced:
            setattr(result, name, self._listener(name, getattr(result, name)))
        if self._probe:
            self._probe.begin()

    def detach(self) -> None:
        for name in self._replaced:
            vars(self._result).pop(name, None)

    def _listener(self, name: str, original: Any) -> Any:
        def listen(test: Any, *given: Any, **named: Any) -> Any:
            self._on_event(name, test, given[-1] if given else None)
            return original(test, *given, **named)

        return listen

    def _on_event(self, event: str, test: Any, last: Any) -> None:
        error = last[1] if isinstance(last, tuple) else None
        if event == "startTest":
            self._begin(test)
        elif event == "stopTest":
            self._end(test)
        elif type(test).__name__ == "_ErrorHolder":
            self._fixture_ended(test.description, _OUTCOMES[event], error)
        elif self._outcome != "failed" and (error or event != "addSubTest"):
            is_subtest = self._running is not None and test is not self._running
            if is_subtest and event == "addSkip":
                return
            self._outcome = _OUTCOMES[event]
            self._error = self._described(error) if error and self._outcome == "failed" else None

    def _begin(self, test: Any) -> None:
        self._running, self._outcome, self._error = test, "", None
        self._waiting.pop(id(test), None)
        if self._probe and not self._waiting:
            self._probe.end()
        name = self._ids.get(id(test), "")
        self._journal.write("test began", _getpid(), name, ("call", _now()))

    def _end(self, test: Any) -> None:
        name, outcome = self._ids.get(id(test)), self._outcome or "passed"
        self._waiting.pop(id(test), None)  # Python 3.12.1 does not start a test that it skips
        if name:
            self._ended(name, outcome, "call" if "::" in name else "collection", self._error)
        self._running, self._outcome, self._error = None, "", None

    def _fixture_ended(self, description: str, outcome: str, error: Any) -> None:
        """Record the end of a fixture described like `setUpClass (module.Class)`.

        A set-up's outcome becomes the outcome of the tests that were waiting for it.
        """
        fixture, _, scope = description.rstrip(")").partition(" (")
        described = self._described(error) if error else None
        if not fixture.startswith("setUp"):
            self._ended(description, outcome, "teardown", described)
            return
        for key, (module, kind) in list(self._waiting.items()):
            if scope not in (module, f"{module}.{kind}"):
                break
            del self._waiting[key]
            self._ended(self._ids[key], outcome, "setup", described)

    def _ended(self, name: str, outcome: str, phase: str, error: Any) -> None:
        self._journal.write("test ended", _getpid(), name, (outcome, phase, False, error))
        if name == self._last and outcome == self._ends_on:
            self._result.stop()

    def _described(self, error: Any) -> Any:
        """Describe an error without the frames that unittest hides, to match what a log shows."""
        with contextlib.suppress(Exception):
            name, message, frames, *rest = self._journal.described(error)
            hidden = set(_files_of_unittest(error.__traceback__))
            return (name, message, [f for f in frames if f[1] not in hidden] or frames, *rest)
        return None
