"""A doctest whose output was not the expected one, as doctest and pytest report it."""

from collections.abc import Iterator

from recrash.model.crash import Crash, Kind, PythonFrame
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, Weight, holding

_REACH = 200  # lines
_PLAIN_PLACE = regex(r'File "(.{1,500}?)", line (\d{1,9}+|\?), in (\S++)$')
_PYTEST_TITLE = regex(r"_++ \[doctest\] (\S++) _++$")
_PYTEST_PLACE = regex(r"(.{1,500}?):(\d{1,9}+|None): DocTestFailure$")


def doctest_failures(lines: Lines) -> Iterator[Finding]:
    """Yield each failed example. None of them ended the process, so the first one leads."""
    weight = Weight.USUAL
    for number, text in holding(lines, "Failed example:", ": DocTestFailure"):
        found = _plain(lines, number) if text == "Failed example:" else _pytest(lines, number)
        if found:
            start, name, file, line = found
            frame = PythonFrame(name, file, int(line) if line.isdecimal() else None)
            said = "an example's output is not the expected one"
            crash = Crash(Kind.EXCEPTION, "DocTestFailure", said, python_stack=(frame,))
            yield Finding(Role.EXCEPTION, start, number + 1, crash, weight)
            weight = Weight.ASIDE


def _plain(lines: Lines, number: int) -> tuple[int, str, str, str] | None:
    place = _PLAIN_PLACE.match(lines[number - 1].strip())
    after = (line.strip() for line in lines[number + 1 : number + _REACH])
    result = next((text for text in after if text.startswith(("Expected", "Exception raised"))), "")
    if place and result.startswith("Expected"):
        return number - 1, place[3], place[1], place[2]
    return None


def _pytest(lines: Lines, number: int) -> tuple[int, str, str, str] | None:
    place = _PYTEST_PLACE.match(lines[number].strip())
    for at in range(number, max(number - _REACH, -1), -1):
        if place and (title := _PYTEST_TITLE.match(lines[at].strip())):
            return at, title[1], place[1], place[2]
    return None
