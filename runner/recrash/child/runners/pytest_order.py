"""A pytest plugin that collects only the given tests, and runs them in the given order."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_IMPORT = "import "  # starts an entry that names a file to collect, and no test
_FIRST, _WRAPPER = {"tryfirst": True}, {"hookwrapper": True}  # what pytest.hookimpl would set


class Order:
    def __init__(self, journal: Any, tools: Any, asked: dict[str, Any]) -> None:
        self._journal, self._tools = journal, tools
        self._items: dict[str, Any] = {}
        self._take(asked)

    def begin_fork(self, session: Any, asked: dict[str, Any]) -> None:
        self._take(asked)

    def _take(self, asked: dict[str, Any]) -> None:
        self._tests = [entry for entry in asked["order"] if not entry.startswith(_IMPORT)]
        self._files, self._ends_on, probe = asked["files"], asked["ends_on"], asked["probe"]
        self._imported = [e[len(_IMPORT) :] for e in asked["order"] if e.startswith(_IMPORT)]
        journal, tools = self._journal, self._tools
        self._probe = probe and tools.load("runners/state_probe").Probe(journal, tools, *probe)

    def pytest_configure(self, config: Any) -> None:
        """Set pytest's options so that one process runs every test, whichever fail."""
        config.option.maxfail, config.option.continue_on_collection_errors = 0, True
        config.option.collectonly |= not self._tests  # an order with no test only lists them
        vars(config.option).update(lf=False, failedfirst=False, stepwise=False)
        if hasattr(config.option, "numprocesses"):
            vars(config.option).update(numprocesses=0, dist="no", tx=[], distload=False)

    vars(pytest_configure)["pytest_impl"] = _FIRST

    def pytest_collection(self, session: Any) -> None:
        paths = {file: os.path.join(str(session.config.rootdir), file) for file in self._files}
        # Tests that --pyargs finds outside the root have ids that are no paths.
        if paths and self._tests and os.path.isfile(paths[self._tests[-1].partition("::")[0]]):
            session.config.args[:] = filter(os.path.isfile, paths.values())

    vars(pytest_collection)["pytest_impl"] = _FIRST

    def pytest_collectstart(self, collector: Any) -> None:
        if self._probe and len(self._tests) == 1 and collector.nodeid in self._imported:
            self._probe.begin()

    def pytest_make_collect_report(self, collector: Any) -> Any:
        yield
        if self._probe and len(self._tests) == 1 and [collector.nodeid] == self._imported[-1:]:
            self._probe.end()

    vars(pytest_make_collect_report)["pytest_impl"] = _WRAPPER

    def pytest_itemcollected(self, item: Any) -> None:
        self._items.setdefault(item.nodeid, item)

    def pytest_runtest_call(self, item: Any) -> None:
        if self._probe:
            self._probe.add_fixtures(getattr(item, "funcargs", None) or {})

    vars(pytest_runtest_call)["pytest_impl"] = _FIRST

    def pytest_runtestloop(self, session: Any) -> bool | None:
        if session.config.option.collectonly:
            return None
        self._run_all(session)
        return True

    vars(pytest_runtestloop)["pytest_impl"] = _FIRST

    def _run_all(self, session: Any) -> None:
        missing = [test for test in self._tests if test not in self._items]
        if missing:
            self._journal.write("tests missing", missing, None, None)
        items = session.items = [self._items[test] for test in self._tests if test in self._items]
        session.testscollected = len(items)
        for number, item in enumerate(items, 1):
            following: Any = items[number] if number < len(items) else None
            if self._probe and len(items) > 1 and number in (1, len(items)):
                (self._probe.begin if number == 1 else self._probe.end)()
            failures = session.testsfailed
            # With itself as the next item, pytest would not tear its fixtures down.
            _run(item, item.parent if following is item else following)
            outcome = "failed" if session.testsfailed > failures else "passed"
            if item is items[-1] and outcome == self._ends_on:
                _tear_down(session)
                return


def _tear_down(session: Any) -> None:
    """Tear down the fixtures that were kept for the next test."""
    state = session._setupstate
    state.teardown_all() if hasattr(state, "teardown_all") else state.teardown_exact(None)


def _run(item: Any, following: Any) -> None:
    """Run one test, and reset its item so that it can run again."""
    doctest = getattr(item, "dtest", None)
    namespace = dict(doctest.globs) if doctest else {}
    item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
    if doctest:
        doctest.globs = namespace
    elif getattr(item, "cls", None):  # each test of a class gets an instance of its own
        vars(item).pop("_instance", None)
        item._obj = None
