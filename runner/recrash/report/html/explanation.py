"""One explanation, as an HTML file that needs no network."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from recrash.model.attempt import Excerpt, Place
from recrash.model.explanation import Cause, Explanation
from recrash.model.version import __version__
from recrash.report.causes import CauseText, PlaceRow, cause_texts
from recrash.report.html.rendering import asset, rendered, source_hash
from recrash.report.patch import patch_sentences
from recrash.workspace.paths import short_path

Sources = Mapping[tuple[str, int | None], Excerpt]


@dataclass(frozen=True)
class Event:
    """One step of the order in which a failure came about."""

    who: str
    what: str
    place: Place | None = None


@dataclass(frozen=True)
class Section:
    """The part of the page that shows one cause."""

    text: CauseText
    places: tuple[tuple[PlaceRow, Excerpt | None], ...]
    events: tuple[Event, ...]


def render_explanation_page(found: Explanation, sources: Sources, answer: str) -> str:
    """Return an explanation's HTML page. `answer` is the whole explanation as plain text."""
    sections = [
        Section(text, _with_sources(text, sources), tuple(_events(cause, found)))
        for cause, text in zip(found.causes, cause_texts(found), strict=True)
    ]
    style, script = asset("style.css") + asset("answer.css"), asset("answer.js")
    policy = f"style-src {source_hash(style)}; script-src {source_hash(script)}"
    return rendered(
        "answer.html",
        found=found,
        sections=sections,
        patch_sentences=list(patch_sentences(found)),
        answer=answer,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; {policy}",
        version=__version__,
    )


def _with_sources(text: CauseText, sources: Sources) -> tuple[tuple[PlaceRow, Excerpt | None], ...]:
    def source_of(row: PlaceRow) -> Excerpt | None:
        named = (e for (file, line), e in sources.items() if _is_at(row, file, line))
        return next(named, None)

    return tuple((row, source_of(row)) for row in text.rows)


def _is_at(row: PlaceRow, file: str, line: int | None) -> bool:
    return f"{row.where} ".startswith(f"{short_path(f'{file}:{line}')} ")


def _events(cause: Cause, found: Explanation) -> Iterator[Event]:
    """Yield the order of events that was seen, of two threads during a pause or of tests."""
    if meanwhile := _first(cause.places, "meanwhile"):
        if not (held := _first(cause.places, "paused") or _first(cause.places, "change")):
            return
        uses = f", and uses {cause.shared}" if cause.shared else ""
        yield Event("one thread or task", "is held up before", held)
        yield Event("another", f"runs meanwhile{uses}:", meanwhile)
    elif late := _first(cause.places, "late"):
        yield Event(cause.late or "another thread or task", "has not yet come to", late)
        yield Event(cause.test or found.name, "goes on after", cause.places[0])
    elif cause.kind == "victim":
        left = f"changes {', '.join(cause.leaked)}" if cause.leaked else "runs first"
        yield Event(", ".join(cause.tests), left, _first(cause.places, "change"))
    else:
        return
    is_main = cause is found.causes[0]
    yield Event(cause.test or found.name, "fails", found.failed_at if is_main else None)


def _first(places: Sequence[Place], role: str) -> Place | None:
    return next((place for place in places if place.role == role), None)
