"""The settings of the factor `clock_delay`."""

from recrash.factors import values
from recrash.model.patterns import regex

HIDDEN = " hidden"
MOST_DELAYS = 12  # as in the hook
_AT = " at reading "
_SETTING = regex(rf"(.*?)(?:{_AT}([1-9][0-9]{{0,3}}))?({HIDDEN})?")


def read(text: str) -> str | None:
    parts = _SETTING.fullmatch(text.lower())
    length = parts and values.pause(parts[1], "")
    return length + parts[0][parts.end(1) :] if parts and length else None


def once(length: str, reading: int) -> str:
    """Return the setting for a single delay, before the reading with this number."""
    return f"{length}{_AT}{reading}"


def phrase(setting: str) -> str:
    length = setting.split()[0]
    if setting.endswith(HIDDEN):
        return f"{length} hidden from the clock"
    if _AT in setting:
        return f"one delay of {length} before it reads the clock"
    return f"a delay of {length} before each of up to {MOST_DELAYS} readings of the clock"


def seconds_in_all(setting: str) -> float:
    return (1 if _AT in setting else MOST_DELAYS) * int(setting.partition("ms")[0]) / 1000
