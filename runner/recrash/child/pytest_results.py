"""A pytest plugin that writes each test's result in the journal. Nothing is installed for it."""

from __future__ import annotations

import contextlib
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Later exceptions are cut short, so that the journal stays small when a whole suite breaks.
_MOST_DESCRIBED_IN_FULL = 200
_OPTIONAL = {"optionalhook": True}  # what pytest.hookimpl would set
_IN_A_WORKER = """
import sys
helper = type(sys)("recrash_helper")
helper.__file__ = {helper!r}
with open(helper.__file__, "rb") as file:
    exec(compile(file.read(), helper.__file__, "exec"), helper.__dict__)
helper.load("pytest_results").watch(helper.Journal({journal!r}), helper._tools(), {asked!r})
"""


def watch(journal: Any, tools: Any, asked: dict[str, Any]) -> None:
    def on_import(module: Any) -> None:
        original = module.get_config

        def get_config(*args: Any, **kwargs: Any) -> Any:
            module.get_config = original  # a test may run pytest itself, on tests of its own
            config = original(*args, **kwargs)
            config.pluginmanager.register(_Results(journal, asked), "recrash-results")
            if asked.get("order"):
                plugin = tools.load("pytest_order").Order(journal, tools, asked)
                config.pluginmanager.register(plugin, "recrash-order")
            return config

        module.get_config = get_config

    tools.when_imported("_pytest.config", on_import)


class _Results:
    def __init__(self, journal: Any, asked: dict[str, Any]) -> None:
        self._journal, self._surveys = journal, asked.get("survey")
        self._now = time.monotonic  # a test may freeze the clock
        self._outcomes: dict[str, tuple[str, str]] = {}  # with the phase that decided
        self._errors: dict[str, Any] = {}
        self._files: list[str] = []
        self._described = 0
        self._has_workers = False  # that write their own results
        self._runs_tests_here = True

    def pytest_plugin_registered(self, plugin: Any) -> None:
        """pytest has a loader of its own, which the helper does not watch."""
        if isinstance(plugin, type(sys)) and plugin.__name__.endswith("conftest"):
            self._journal.loaded(plugin.__file__)

    def pytest_sessionstart(self, session: Any) -> None:
        self._runs_tests_here = not session.config.pluginmanager.has_plugin("dsession")

    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        if gateway.spec.popen:
            helper = os.path.join(os.path.dirname(__file__), "sitecustomize.py")
            asked = {"survey": self._surveys}
            source = _IN_A_WORKER.format(helper=helper, journal=self._journal.path, asked=asked)
            gateway.remote_exec(source).waitclose()
            self._has_workers = True

    vars(pytest_xdist_newgateway)["pytest_impl"] = _OPTIONAL

    def pytest_collectstart(self, collector: Any) -> None:
        path = str(getattr(collector, "path", None) or collector.fspath)
        if "::" not in collector.nodeid and os.path.isfile(path):
            self._journal.loaded(path)
            self._files.append(_plain(collector.nodeid))
            self._began(collector.nodeid, "collection")

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed and not self._has_workers:
            self._ended(report.nodeid, ("failed", "collection"))

    def pytest_collection_finish(self, session: Any) -> None:
        self._began("", "")
        if self._surveys:
            config = session.config
            tests = [_plain(item.nodeid) for item in session.items]
            given = [_plain(str(word)) for word in config.getoption("file_or_dir") or ()]
            options = [name for name in vars(config.option) if not name.startswith("_")]
            root = os.path.relpath(str(config.rootdir), str(config.invocation_params.dir))
            self._journal.write("suite", tests, self._files, (given, root, options))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if self._runs_tests_here:
            self._began(nodeid, "setup")

    def pytest_runtest_logreport(self, report: Any) -> None:
        """The first phase that fails decides."""
        if self._has_workers:
            return
        before = self._outcomes.get(report.nodeid, ("", ""))[0]
        if report.failed and before != "failed":
            self._outcomes[report.nodeid] = "failed", report.when
        elif not before and (report.skipped or (report.passed and report.when == "call")):
            self._outcomes[report.nodeid] = "skipped" if report.skipped else "passed", "call"
        if self._runs_tests_here and report.when != "teardown":
            goes_on = report.when == "setup" and report.passed
            self._journal.write("test phase", os.getpid(), "call" if goes_on else "teardown", None)

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        if call.excinfo and node.nodeid not in self._errors:
            self._described += 1
            error = call.excinfo.value
            if type(error).__name__ == "CollectError":
                error = error.__cause__ or error.__context__ or error
            with contextlib.suppress(Exception):
                described = self._journal.described(error)
                if self._described > _MOST_DESCRIBED_IN_FULL:
                    described = (
                        described[0],
                        described[1][:500],
                        described[2][:8],
                        [],
                        None,
                        None,
                        [],
                    )
                self._errors[node.nodeid] = described

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if not self._has_workers:
            self._ended(nodeid, self._outcomes.pop(nodeid, ("skipped", "call")))

    def _began(self, nodeid: str, phase: str) -> None:
        self._journal.write("test began", os.getpid(), _plain(nodeid), (phase, self._now()))

    def _ended(self, nodeid: str, outcome: tuple[str, str]) -> None:
        error = self._errors.pop(nodeid, None)
        self._journal.write("test ended", os.getpid(), _plain(nodeid), (*outcome, error))


def _plain(text: str) -> str:
    return "".join(["", text])  # marshal refuses subclasses of str
