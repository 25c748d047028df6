"""What `explain --changed` says when it has confirmed no cause."""

from collections.abc import Iterator

from recrash.model.explanation import Explanation
from recrash.model.text import counted, duration_text, one_line, printable
from recrash.report.markup import escape

_MOST_LISTED = 20
_NO_TESTS = "No test that the command runs is new or edited."


def render_without_a_cause(found: Explanation, format: str) -> str:
    first, *rest = _sentences(found)
    if format == "markdown":
        listed = "\n".join(f"- {escape(line)}" for line in rest)
        return f"## recrash explain: {escape(one_line(found.name))}\n\n{escape(first)}\n\n{listed}"
    return printable("\n".join([first, *rest]))


def _sentences(found: Explanation) -> Iterator[str]:
    tests = found.changed_tests or ()
    made = f"{counted(found.attempts, 'attempt')} and {duration_text(found.seconds)}"
    yield f"No cause was confirmed, in {made}." if tests else _NO_TESTS
    yield from found.notes
    if tests:
        yield f"{counted(len(tests), 'changed test')}:"
        yield from (f"  {one_line(test, 300)}" for test in tests[:_MOST_LISTED])
        yield from [f"  and {len(tests) - _MOST_LISTED} more"] * (len(tests) > _MOST_LISTED)
