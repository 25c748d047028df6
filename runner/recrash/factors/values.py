"""Reads settings from the text in YAML. Each reader returns None for what it does not accept."""

import datetime
import re
from collections.abc import Callable
from random import Random

from recrash.model.order import IMPORT_ENTRY
from recrash.model.repro import FactorSetting

Reader = Callable[[str], FactorSetting | None]

LARGEST_SEED = 2**32 - 1
_LONGEST_PAUSE_MS = 3_600_000
# Six such steps reach other months, days, weekdays and hours, and another year.
_STEP, _STEPS = datetime.timedelta(days=83, hours=5, minutes=7), 6
_BEFORE_THE_END_OF_32_BITS = datetime.datetime(2038, 1, 17, 12)


def one_of(*words: str, numbers: range = range(0)) -> Reader:
    def read(text: str) -> FactorSetting | None:
        # Another YAML tool may have rewritten `off`.
        word = "off" if text.lower() == "false" else text.lower()
        if re.fullmatch(r"[+-]?[0-9]{1,10}", word):
            return int(word) if int(word) in numbers else None
        return word if word in words else None

    return read


def name(text: str) -> str | None:
    """Read the name of a zone or a locale.

    Whether it is installed is found out where the attempt is made.
    """
    return text if re.fullmatch(r"[A-Za-z<][\w.@/+:,<>-]*", text, re.ASCII) else None


def test_entry(text: str) -> str | None:
    return text if "::" in text or text.startswith(IMPORT_ENTRY) else None


def pause(text: str, suffix: str = " late") -> str | None:
    found = re.fullmatch(rf"([0-9]{{1,7}}(?:\.[0-9]+)?) ?(ms|s|)({suffix})?", text.lower())
    if not found:
        return None
    milliseconds = round(float(found[1]) * (1 if found[2] == "ms" else 1000))
    return f"{milliseconds}ms{found[3] or ''}" if 0 < milliseconds <= _LONGEST_PAUSE_MS else None


def scale(text: str) -> str | None:
    found = re.fullmatch(r"([0-9]{0,4}\.?[0-9]{1,4}) ?x?", text.lower())
    return f"{float(found[1]):g}x" if found and 0.001 <= float(found[1]) <= 1000 else None


def collection(text: str) -> str | None:
    """Read a setting of `gc`."""
    is_at_a_line = re.fullmatch(r"(stray )?at [^\0\n]+\.py:[1-9][0-9]{0,6}(@[0-9a-f]{6})?", text)
    return text if is_at_a_line else str(one_of("off", "eager")(text) or "") or None


def moment(text: str) -> str | None:
    try:
        parsed = datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
    if parsed.tzinfo or not 1971 <= parsed.year <= 2200:
        return None
    return parsed.isoformat().rstrip("0") if parsed.microsecond else parsed.isoformat()


def moments_further_from_now(text: str) -> tuple[str, ...]:
    """Return moments further from now than the given one, in the same direction.

    None of those steps has the present's month, day, weekday or hour. For a moment past the
    overflow of 2038, one just before it is added, as no program tolerates exactly that distance.
    """
    given, now = datetime.datetime.fromisoformat(text), datetime.datetime.now()
    start, step = given.replace(microsecond=400_000), _STEP if given > now else -_STEP

    def fields(each: datetime.datetime) -> set[tuple[int, int]]:
        return set(enumerate((each.month, each.day, each.weekday(), each.hour)))

    further = (start + number * step for number in range(1, 4 * _STEPS))
    chosen = [each for each in further if fields(each).isdisjoint(fields(now))][:_STEPS]
    chosen += [_BEFORE_THE_END_OF_32_BITS] * (given > _BEFORE_THE_END_OF_32_BITS)
    return tuple(filter(None, (moment(each.isoformat()) for each in chosen)))


def any_seed(random: Random) -> int:
    return random.randrange(1, 10_000)


def any_moment(random: Random) -> str:
    day = datetime.date(2025, 1, 1) + datetime.timedelta(days=random.randrange(4 * 365))
    hour, minute, second = random.randrange(24), random.randrange(60), random.randrange(60)
    return f"{day}T{hour:02}:{minute:02}:{second:02}.{random.randrange(1, 10**6):06}".rstrip("0")
