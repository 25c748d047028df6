"""Regular expressions that are compiled at their first use, since most commands use few."""

import re
from typing import Any, AnyStr, cast


class _Pattern:
    def __init__(self, text: Any, flags: int) -> None:
        self._source = text, flags

    def __getattr__(self, name: str) -> object:
        setattr(self, name, found := getattr(re.compile(*self._source), name))
        return found


def regex(text: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Return a pattern that is compiled at its first use.

    Call its methods, since the functions of `re` do not accept it.
    """
    return cast("re.Pattern[AnyStr]", _Pattern(text, flags))
