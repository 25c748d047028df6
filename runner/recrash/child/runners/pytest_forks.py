"""A pytest plugin that turns pytest into a warm parent once it has collected the tests."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_FIRST = {"tryfirst": True}  # what pytest.hookimpl would set
# These write pytest's cache for a later collection, and any write forces a new view.
_CACHING_PLUGINS = ("lfplugin", "nfplugin")


class Forks:
    """The plugin that forks pytest for each attempt.

    Create it before pytest is imported. forking.py describes `descriptors`.
    """

    def __init__(self, journal: Any, tools: Any, descriptors: tuple[int, ...]) -> None:
        self._journal, self._tools = journal, tools
        self._parent = tools.load("runners/forking").Parent(tools, descriptors)
        self.plugins: list[Any] = []  # each gets a fork's settings through `begin_fork`

    def pytest_runtestloop(self, session: Any) -> bool | None:
        """Serve requests in the parent. In a fork, leave the tests to the next plugin."""
        folder, manager = os.getcwd(), session.config.pluginmanager
        for plugin in filter(None, map(manager.get_plugin, _CACHING_PLUGINS)):
            manager.unregister(plugin)
        self._tools.load("runners/pytest_reports").prepare(session)
        self._parent.settle()
        request = self._parent.serve(self._refusal(session))
        if not request:
            return True
        os.chdir(folder)  # the view may have been made anew
        if not request["ends_session"]:
            self._leave_the_session_open(session.config)
        self._tools.shared("ending").expect_status(lambda: self._journal.final_status)
        self._parent.begin(request, self._journal, flushes_lines=False, runner=None)
        for plugin in self.plugins:
            plugin.begin_fork(session, self._journal.settings["tests"])
        return None

    vars(pytest_runtestloop)["pytest_impl"] = _FIRST

    def _refusal(self, session: Any) -> str | None:
        if session.config.pluginmanager.has_plugin("dsession"):
            return "its tests run in the workers of pytest-xdist"
        if session.testsfailed and not session.config.option.continue_on_collection_errors:
            return "collecting the tests failed"
        for name in self._parent.descriptors.unshareable:
            return f"collecting the tests left {name} open"
        with open("/proc/self/maps", "rb") as maps:
            is_shared = any(line.split()[1] == b"rw-s" for line in maps)
        return "collecting the tests mapped memory that forks would share" if is_shared else None

    def _leave_the_session_open(self, config: Any) -> None:
        """Make this fork report its tests without undoing anything that the parent set up."""
        manager = config.pluginmanager
        others = [plugin for plugin in manager.get_plugins() if not _is_pytests_own(plugin)]
        finish = manager.subset_hook_caller("pytest_sessionfinish", others)
        config.hook.pytest_sessionfinish = finish
        config._ensure_unconfigure = lambda: None
        atexit._clear()
        atexit.register(self._journal.at_exit)
        self._tools.shared("ending").skip_inherited_teardown()


def _is_pytests_own(plugin: Any) -> bool:
    name = plugin.__name__ if type(plugin) is type(sys) else type(plugin).__module__
    return bool(name.startswith("_pytest."))
