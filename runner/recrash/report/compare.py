"""Two repros side by side, and which fails less."""

from collections.abc import Iterator

from recrash.model.compared import Answer, Compared, Contestant
from recrash.model.text import counted, one_line, printable
from recrash.report import markup
from recrash.report.document import render_json
from recrash.report.table import plain_table

_HEADERS = ("repro", "failed", "rate (95%)", "signature")


def render_compared(result: Compared, format: str) -> str:
    if format == "json":
        return render_json(result)
    rows = [row for side in (result.a, result.b) for row in _rows(side)]
    if format == "markdown":
        return "\n\n".join([markup.table(_HEADERS, rows), *map(markup.escape, _remarks(result))])
    return printable(plain_table(_HEADERS, rows) + "\n\n" + "\n".join(_remarks(result)))


def _rows(side: Contestant) -> Iterator[list[str]]:
    several = len(side.signatures) > 1
    names = [f"{s.id} {s.title}" + (f" ({s.count})" if several else "") for s in side.signatures]
    yield [side.name, f"{side.failures}/{side.attempts}", str(side.rate), "".join(names[:1])]
    yield from (["", "", "", name] for name in names[1:])


def _remarks(result: Compared) -> Iterator[str]:
    a, b = one_line(result.a.name), one_line(result.b.name)
    if result.answer is Answer.UNKNOWN:
        yield f"Not yet known whether {b} is better or worse than {a}."
        needed = counted(result.attempts_to_settle or 0, "attempt")
        yield f"If {result.assuming}, {needed} of each (-n) would probably settle it."
    else:
        often = "less" if result.answer is Answer.BETTER else "more"
        yield f"{b} is {result.answer}: it fails {often} often than {a}."
    if result.answer is Answer.BETTER and result.b.failures:
        yield "It still fails."
    known = {signature.id for signature in result.a.signatures}
    for new in (s for s in result.b.signatures if known and s.id not in known):
        yield f"Only {b} showed {new.id} {one_line(new.title)}."
    yield from result.notes
    if result.warm:
        yield "The attempts were warm: fresh interpreters may have other rates."
    if result.interrupted:
        yield "It was interrupted."
    yield f"Next: {result.next_step}"
