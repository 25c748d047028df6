"""A pytest plugin that writes each test's result in the journal. Nothing is installed for it."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections import defaultdict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Later exceptions are cut short, so that the journal stays small when a whole suite breaks.
_MOST_DESCRIBED_IN_FULL = 200
# What pytest.hookimpl would set.
_OPTIONAL, _FIRST, _WRAPPER = {"optionalhook": True}, {"tryfirst": True}, {"hookwrapper": True}
_IN_A_WORKER = """
import sys
helper = type(sys)("recrash_helper")
helper.__file__ = {helper!r}
with open(helper.__file__, "rb") as file:
    exec(compile(file.read(), helper.__file__, "exec"), helper.__dict__)
helper.load("runners/pytest_results").watch(helper.Journal({journal!r}), helper.tools(), {asked!r})
"""


def watch(journal: Any, tools: Any, asked: dict[str, Any]) -> None:
    serves = asked.get("serves")
    forks = serves and tools.load("runners/pytest_forks").Forks(journal, tools, serves)

    def on_import(module: Any) -> None:
        original = module.get_config

        def get_config(*args: Any, **kwargs: Any) -> Any:
            module.get_config = original  # a test may run pytest itself, on tests of its own
            config = original(*args, **kwargs)
            results, order = _Results(journal, asked), None
            config.pluginmanager.register(results, "recrash-results")
            if asked.get("order"):
                order = tools.load("runners/pytest_order").Order(journal, tools, asked)
                config.pluginmanager.register(order, "recrash-order")
            if forks:  # the last to be registered is the first to be asked
                forks.plugins += filter(None, (results, order))
                config.pluginmanager.register(forks, "recrash-forks")
            return config

        module.get_config = get_config

    tools.when_imported("_pytest.config", on_import)


class _Outcome:
    """One test's outcome so far, over all its phases, subtests and reruns."""

    def __init__(self) -> None:
        self.failed_in = ""  # the first phase that failed
        self.has_passed = False
        self.tries = 0
        self.is_finished = False

    def add(self, report: Any) -> None:
        # A plugin that will run the test again gives the report an outcome of its own.
        is_withheld = not (report.passed or report.skipped or report.failed) and report.longrepr
        if report.failed or is_withheld:
            self.failed_in = self.failed_in or report.when
            self.tries += bool(is_withheld)
        elif report.passed and report.when == "call":
            self.has_passed = True
        elif hasattr(report, "wasxfail") and not hasattr(report, "context"):
            self.has_passed = False  # the whole test failed as expected, whichever subtests passed

    def told(self) -> tuple[str, str, bool]:
        """Return the outcome, the phase that decided it, and whether the test was run again."""
        outcome = "failed" if self.failed_in else "passed" if self.has_passed else "skipped"
        return outcome, _plain(self.failed_in or "call"), self.tries > 1


class _Results:
    def __init__(self, journal: Any, asked: dict[str, Any]) -> None:
        self._journal, self._surveys = journal, asked.get("survey")
        self._now = time.monotonic  # a test may freeze the clock
        self._outcomes: defaultdict[str, _Outcome] = defaultdict(_Outcome)
        self._may_be_rerun: str | None = None
        self._errors: dict[str, Any] = {}
        self._files: list[str] = []
        self._described = 0
        self._has_workers = False  # xdist's workers write their own results
        self._runs_tests_here = True

    def pytest_plugin_registered(self, plugin: Any) -> None:
        """Record each conftest as loaded, since the helper does not watch pytest's loader."""
        if isinstance(plugin, type(sys)) and plugin.__name__.endswith("conftest"):
            self._journal.loaded(plugin.__file__)

    def pytest_sessionstart(self, session: Any) -> None:
        self._runs_tests_here = not session.config.pluginmanager.has_plugin("dsession")

    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        if gateway.spec.popen:
            helper = os.path.join(os.path.dirname(os.path.dirname(__file__)), "sitecustomize.py")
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
            self._ended(report.nodeid, ("failed", "collection", False))

    def pytest_collection_finish(self, session: Any) -> None:
        self._began("", "")
        self._list_suite(session)

    def begin_fork(self, session: Any, asked: dict[str, Any]) -> None:
        self._surveys = asked["survey"]
        self._began("", "")
        self._list_suite(session)

    def _list_suite(self, session: Any) -> None:
        if self._surveys:
            config = session.config
            tests = [_plain(item.nodeid) for item in session.items]
            given = [_plain(str(word)) for word in config.getoption("file_or_dir") or ()]
            options = [name for name in vars(config.option) if not name.startswith("_")]
            asked = getattr(config, "invocation_params", None)  # new in pytest 5.1
            start = asked.dir if asked else config.invocation_dir
            root = os.path.relpath(str(config.rootdir), str(start))
            self._journal.write("suite", tests, self._files, (given, root, options))

    def pytest_runtest_protocol(self, item: Any) -> Any:
        """Give a test one result, however many times a plugin reruns it within this hook."""
        self._may_be_rerun = item.nodeid
        yield
        self._may_be_rerun = None
        self._end_if_finished(item.nodeid)

    vars(pytest_runtest_protocol)["pytest_impl"] = _WRAPPER

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        outcome = self._outcomes[nodeid]
        outcome.tries, outcome.is_finished = outcome.tries + 1, False
        if self._runs_tests_here:
            self._began(nodeid, "setup")

    def pytest_runtest_call(self) -> None:
        self._journal.write("test phase", os.getpid(), "call", None)

    def pytest_runtest_teardown(self) -> None:
        self._journal.write("test phase", os.getpid(), "teardown", None)

    vars(pytest_runtest_call)["pytest_impl"] = vars(pytest_runtest_teardown)["pytest_impl"] = _FIRST

    def pytest_runtest_logreport(self, report: Any) -> None:
        if not self._has_workers:
            self._outcomes[report.nodeid].add(report)

    def pytest_exception_interact(self, node: Any, call: Any, report: Any) -> None:
        if report.failed and node.nodeid in self._outcomes:
            self._outcomes[node.nodeid].add(report)  # `flaky` logs no failure that it will rerun
        if call.excinfo and not report.skipped and node.nodeid not in self._errors:
            self._described += 1
            error = call.excinfo.value
            if type(error).__name__ == "CollectError":
                error = error.__cause__ or error.__context__ or error
            with contextlib.suppress(Exception):
                # A runner such as Twisted's takes the traceback off, and hands it on separately.
                error.__traceback__ = error.__traceback__ or call.excinfo.tb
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
        self._outcomes[nodeid].is_finished = True
        if nodeid != self._may_be_rerun:
            self._end_if_finished(nodeid)

    def _end_if_finished(self, nodeid: str) -> None:
        outcome = self._outcomes.pop(nodeid, None)
        if outcome and outcome.is_finished and not self._has_workers:
            self._ended(nodeid, outcome.told())

    def _began(self, nodeid: str, phase: str) -> None:
        self._journal.write("test began", os.getpid(), _plain(nodeid), (phase, self._now()))

    def _ended(self, nodeid: str, outcome: tuple[str, str, bool]) -> None:
        error = self._errors.pop(nodeid, None)
        self._journal.write("test ended", os.getpid(), _plain(nodeid), (*outcome, error))


def _plain(text: str) -> str:
    return "".join(["", text])  # marshal refuses subclasses of str
