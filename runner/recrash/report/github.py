"""An explanation as the workflow commands of GitHub Actions."""

import os
from collections.abc import Iterator, Mapping

from recrash.model.attempt import Excerpt, Place
from recrash.model.explanation import Explanation
from recrash.model.text import printable
from recrash.report.causes import cause_texts
from recrash.workspace.paths import is_installed, is_within

_IN_A_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_A_PROPERTY = _IN_A_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(
    found: Explanation,
    sources: Mapping[tuple[str, int | None], Excerpt],
    checkout: str,
    is_fatal: bool,
) -> Iterator[str]:
    """Yield an annotation at each cause's first line in the checkout, and notices at the rest."""

    def located(place: Place) -> dict[str, str]:
        path = os.path.realpath(sources[place.file, place.line].file)
        is_ours = is_within(path, checkout) and not is_installed(path)
        return {"file": os.path.relpath(path, checkout), "line": str(place.line)} if is_ours else {}

    for cause, text in zip(found.causes, cause_texts(found), strict=True):
        rows = zip(cause.places, text.rows, strict=False)
        known = [(located(p), row) for p, row in rows if (p.file, p.line) in sources]
        known = [(where, row) for where, row in known if where]
        title = {"title": f"recrash: {cause.test or found.test or found.name}"}
        message = "\n".join((text.headline, *text.facts, text.advice))
        yield _command(
            "error" if is_fatal else "warning", (known[0][0] if known else {}) | title, message
        )
        yield from (
            _command("notice", where | title, row.role or row.where) for where, row in known[1:]
        )


def as_plain_text(text: str) -> str:
    """Wrap the text in two commands that keep the runner from obeying any line of it."""
    token = os.urandom(16).hex()
    return f"::stop-commands::{token}\n{text}\n::{token}::"


def _command(name: str, properties: Mapping[str, str], message: str) -> str:
    pairs = (f"{key}={printable(v).translate(_IN_A_PROPERTY)}" for key, v in properties.items())
    return f"::{name} {','.join(pairs)}::{printable(message).translate(_IN_A_MESSAGE)}"
