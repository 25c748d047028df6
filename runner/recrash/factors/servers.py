"""The factor `late_server`."""

from recrash.factors import values
from recrash.factors.factor import Factor
from recrash.model.job import Surroundings

_AT = " at answer "


def at_answer(milliseconds: int, number: int) -> str:
    """Return the setting that delays the answer with this number."""
    return f"{milliseconds}ms{_AT}{number}"


def _read(text: str) -> str | None:
    given, has_number, number = text.lower().partition(_AT)
    length = values.pause(given, "")
    is_valid = not has_number or (number.isascii() and number.isdecimal() and len(number) < 5)
    return f"{length}{_AT}{int(number or 1)}" if length and is_valid and int(number or 1) else None


def _delay_and_number(setting: str) -> tuple[float, int]:
    milliseconds, _, number = setting.partition(f"ms{_AT}")
    return int(milliseconds) / 1000, int(number)


LATE_SERVER = Factor(
    "late_server",
    accepts="a delay such as 250ms, or `250ms at answer 2`",
    read=_read,
    surroundings=lambda setting: Surroundings(hooks={"late_server": _delay_and_number(setting)}),
    phrase=lambda setting: "a server's answer {2} late by {0}".format(*setting.partition(_AT)),
    meaning="the code counts on a server answering quickly",
    advice="Give the call a far wider timeout, or wait for the answer itself.",
    hints=r"time(d )?out|Connection|refused|reset by peer",
    delay=lambda setting: _delay_and_number(setting)[0],
    placebos=lambda _: (at_answer(0, 1),),
    fragile=True,
)
