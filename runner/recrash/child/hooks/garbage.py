"""Reports each test whose garbage warns or raises when it is collected.

With `traces`, it also reports the line that made the object, which is slow.
"""

from __future__ import annotations

import gc
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

tools: Any = None  # the helper sets it

_FRAMES = 30


def install(traces: bool) -> None:
    gc.disable()
    tools.when_imported("_pytest.runner", lambda runner: _follow_tests(runner, traces))


def _follow_tests(runner: Any, traces: bool) -> None:
    run_test, tracemalloc = runner.runtestprotocol, __import__("tracemalloc")

    def run_and_collect(item: Any, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        gc.freeze()  # what is older is not this test's, and would slow each collection
        if traces:
            tracemalloc.start(_FRAMES)
        reports = run_test(item, *arguments, **keywords)
        for source, words in tools.aside(_complaints) or ():
            made = tracemalloc.get_object_traceback(source) if traces else None
            own = [each for each in made or () if tools.is_own(each.filename)]
            # The test owns what it asks a library for, so its line is the one to change.
            own = [each for each in own if each.filename == str(item.fspath)] or own
            where = own and tools.shared("sites").described_line(own[-1].filename, own[-1].lineno)
            details = {"site": "", "who": "".join(["", item.nodeid]), "value": words[:200]}
            tools.journal.write("sighting", "garbage", where or ("", 0, None, None), details)
        return reports

    runner.runtestprotocol = run_and_collect


def _complaints() -> list[tuple[Any, str]]:
    """Collect garbage, and return each object that warned or raised, with its message."""
    warnings, raised = sys.modules["warnings"], []
    hook = getattr(sys, "unraisablehook", None)

    def note(event: Any) -> None:
        names = event.exc_traceback.tb_frame.f_locals if event.exc_traceback else {}
        raised.append((names.get("self", event.object), repr(event.exc_value)))

    sys.unraisablehook = note
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            gc.collect()
    finally:
        vars(sys)["unraisablehook"] = hook
    return raised + [(w.source, f"{w.category.__name__}: {w.message}") for w in caught]
