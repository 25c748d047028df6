"""Exceptions in threads on Python 3.7, which has no hook for them."""

import _thread
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
else:
    Any = object


def watch(journal: Any) -> None:
    """Report each exception that kills a thread, by replacing `threading._format_exc`.

    `threading` calls that function only when a thread dies.
    """
    start_new_thread = _thread.start_new_thread

    def format_exc() -> Any:
        name = sys.modules["threading"].current_thread().name
        journal.raised("thread", sys.exc_info()[1], name)
        return sys.modules["traceback"].format_exc()

    def patch() -> None:
        if "threading" in sys.modules:
            vars(sys.modules["threading"])["_format_exc"] = format_exc

    def start(*args: Any) -> int:
        patch()
        return start_new_thread(*args)

    patch()
    vars(_thread)["start_new_thread"] = start
