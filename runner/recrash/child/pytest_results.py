"""A pytest plugin that writes each test's result in the journal. Nothing is installed for it."""

from __future__ import annotations

import contextlib

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_MOST_DESCRIBED = 200  # exceptions, so that the journal stays small when a whole suite breaks


def watch(journal: Any, tools: Any) -> None:
    def on_import(module: Any) -> None:
        original = module.get_config

        def get_config(*args: Any, **kwargs: Any) -> Any:
            module.get_config = original  # a test may run pytest itself, on tests of its own
            config = original(*args, **kwargs)
            config.pluginmanager.register(_Results(journal), "recrash-results")
            return config

        module.get_config = get_config

    tools.when_imported("_pytest.config", on_import)


class _Results:
    def __init__(self, journal: Any) -> None:
        self._journal = journal
        self._outcomes: dict[str, str] = {}
        self._errors: dict[str, Any] = {}
        self._described = 0
        self._runs_tests_here = True

    def pytest_sessionstart(self, session: Any) -> None:
        # Under xdist several tests run at once, so this process's death is no one test's.
        self._runs_tests_here = not session.config.pluginmanager.has_plugin("dsession")

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._runs_tests_here:
            self._journal.write("test began", _plain(nodeid), None, None)

    def pytest_runtest_logreport(self, report: Any) -> None:
        """A failure in any phase decides."""
        if report.failed:
            self._outcomes[report.nodeid] = "failed"
        elif report.skipped or (report.passed and report.when == "call"):
            self._outcomes.setdefault(report.nodeid, "skipped" if report.skipped else "passed")

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if call.excinfo and node.nodeid not in self._errors and self._described < _MOST_DESCRIBED:
            self._described += 1
            with contextlib.suppress(Exception):
                self._errors[node.nodeid] = self._journal.described(call.excinfo.value)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        outcome, error = self._outcomes.pop(nodeid, "skipped"), self._errors.pop(nodeid, None)
        self._journal.write("test ended", _plain(nodeid), outcome, error)


def _plain(text: str) -> str:
    return "".join(["", text])  # marshal refuses subclasses of str
