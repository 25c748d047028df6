"""Parses durations, sizes and shares as people type them. Each ValueError states its cure."""

import contextlib
import re

from recrash.model.patterns import regex

_QUANTITY = regex(r"\s*(\d+(?:\.\d*)?|\.\d+)\s*([a-zA-Z%]*)\s*")
_SECONDS = {
    name: seconds
    for seconds, names in {
        0.001: "ms msec millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }.items()
    for name in names.split()
}
_LONG_SECONDS = dict.fromkeys(("mo", "month", "months"), 31 * 86400) | dict.fromkeys(
    ("y", "year", "years"), 366 * 86400
)
_BYTES = {"": 1, "b": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", start=1)
    for suffix, base in (("", 1024), ("i", 1024), ("ib", 1024), ("b", 1000))
}
_LONGEST = 100 * 365 * 86400


def parse_delay(text: str) -> float:
    """Parse `30`, `30s`, `2 min` or `1h30m` into seconds. Zero is allowed."""
    parts = list(_QUANTITY.finditer(text.lower()))
    units = [part[2] or ("s" if len(parts) == 1 else "") for part in parts]
    whole = "".join(part[0] for part in parts) == text.lower()
    if not parts or not whole or any(unit not in _SECONDS for unit in units):
        raise ValueError(f"{text!r} is not a duration. Write it like 30, 30s, 2 min or 1h30m.")
    seconds = sum(float(p[1]) * _SECONDS[unit] for p, unit in zip(parts, units, strict=True))
    if seconds > _LONGEST:
        raise ValueError(f"{text!r} is too long. Give less than 100 years.")
    return seconds


def parse_duration(text: str) -> float:
    seconds = parse_delay(text)
    if seconds <= 0:
        raise ValueError(f"{text!r} leaves no time. Give more than zero, such as 30s.")
    return seconds


def parse_age(text: str) -> float:
    """Parse how long to keep something into seconds.

    A missing or ambiguous unit is refused, since a slip here would delete what was to be kept.
    """
    parts = _QUANTITY.findall(text.lower())
    if len(parts) == 1 and parts[0][1] in _LONG_SECONDS and _QUANTITY.fullmatch(text):
        return parse_delay(f"{float(parts[0][0]) * _LONG_SECONDS[parts[0][1]]:f}")
    for number, unit in parts:
        if unit == "m":
            raise ValueError(
                f"{text!r} could be minutes or months. Write {number}min or {number}mo."
            )
        if not unit and float(number):
            raise ValueError(f"{text!r} has no unit. Write {number}d for days.")
    return parse_delay(text)


def parse_size(text: str) -> int:
    found = _QUANTITY.fullmatch(text.lower())
    if not found or found[2] not in _BYTES or len(found[1]) > 20:
        raise ValueError(f"{text!r} is not a size. Write it like 512MiB or 4 GB.")
    size = int(float(found[1]) * _BYTES[found[2]])
    if size < 2**20:
        raise ValueError(f"{text!r} is less than 1 MiB. Add a unit, as in 512MiB or 4GiB.")
    return size


def parse_share(text: str) -> float:
    """Parse `1%` or `0.01` into a rate."""
    found = _QUANTITY.fullmatch(text)
    share = float(found[1]) / (100 if found[2] else 1) if found and found[2] in "%" else 0
    if not 1e-9 <= share < 1:
        raise ValueError(f"{text!r} is not a rate between 0% and 100%. Write it like 1% or 0.01.")
    return share


def parse_pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        cure = "Put a backslash before a bracket that is meant as text."
        raise ValueError(f"{text!r} is not a regular expression: {error}. {cure}") from None
    return text


def parse_tolerance(text: str) -> float:
    with contextlib.suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= share < 1:
            return share
    raise ValueError(f"{text!r} is not a relative tolerance. Give one below 1, such as 1e-6.")
