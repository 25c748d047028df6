"""Reads the source around the places of an explanation."""

import contextlib
import itertools
import os

from recrash.model.attempt import Excerpt, Place
from recrash.model.encoding import python_source
from recrash.model.explanation import Explanation
from recrash.model.redactor import Redactor
from recrash.model.repro import Repro
from recrash.workspace.paths import is_named_like_credentials

_AROUND = 4
_LONGEST_LINE = 300


def sources_of(
    found: Explanation, repro: Repro, redactor: Redactor
) -> dict[tuple[str, int | None], Excerpt]:
    """Return the source around each of an explanation's places, by the place's file and line.

    An excerpt has the absolute path of its file.
    """
    places = [place for cause in found.causes for place in cause.places] + [found.failed_at]
    excerpts = {(p.file, p.line): _excerpt(p, repro, redactor) for p in filter(None, places)}
    return {key: excerpt for key, excerpt in excerpts.items() if excerpt}


def _excerpt(place: Place, repro: Repro, redactor: Redactor) -> Excerpt | None:
    folder = repro.cwd or os.path.dirname(repro.path or "")
    path = os.path.abspath(os.path.join(folder, place.file))
    if not (place.line and os.path.isfile(path)) or is_named_like_credentials(place.file):
        return None
    first = max(1, place.line - _AROUND)
    with (
        contextlib.suppress(OSError, SyntaxError, ValueError),
        open(path, "rb") as file,
        python_source(file) as source,
    ):
        read = itertools.islice(source, first - 1, place.line + _AROUND)
        # A long line is left out whole: half of a secret would not be recognised.
        lines = [line.rstrip() if len(line) < _LONGEST_LINE else "…" for line in read]
        if len(lines) > place.line - first:
            return Excerpt(path, place.line, first, tuple(map(redactor.hide_printed, lines)))
    return None
