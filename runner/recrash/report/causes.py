"""Puts a cause into words. Every format lays out these same parts, so that none omits a field."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from recrash.factors import TEST_ORDER
from recrash.model.attempt import Place
from recrash.model.explanation import Cause, CauseKind, Explanation, Proof
from recrash.model.repro import FactorSetting
from recrash.model.text import one_line, setting_text
from recrash.workspace.paths import is_in_package, short_path

_MOST_LISTED = 10
_ROLES = {
    "change": "the line to change",
    "also": "matters too",
    "caller": "your line that leads there",
    "library": "where the library does it",
    "paused": "a pause before it brings the failure on",
    "late": "had not run yet",
    "check": "the check that it counts on",
    "released": "found the port free, and let it go",
    "collected": "a collection before it brings the failure on",
    "neighbour": "the other test's line",
    "meanwhile": "ran during the pause",
    "assertion": "fails",
    "input": "the input that it needs",
    "backward": "runs that backward pass",
    "differs": "gives the first output that differs",
    "parallel": "runs a stage of its input in parallel",
    "warned": "made one later",
    "branch": "where the ranks part",
    "made": "makes what it keeps",
    "access": "the bad access",
    "allocated": "allocated the block",
    "allocated from": "your line that allocated it",
    "freed": "freed the block",
    "freed from": "your line that freed it",
}


@dataclass(frozen=True)
class PlaceRow:
    where: str
    source: str
    role: str  # in words


@dataclass(frozen=True)
class CauseText:
    """The parts of one cause, as plain text."""

    headline: str  # it begins with the line to change, where there is one
    rows: tuple[PlaceRow, ...]
    facts: tuple[str, ...]  # sentences
    command: str | None
    advice: str


def cause_texts(found: Explanation) -> list[CauseText]:
    return [_text(found, cause, is_first=not number) for number, cause in enumerate(found.causes)]


def settings_text(settings: Mapping[str, FactorSetting]) -> str:
    return "{" + ", ".join(f"{name}: {_brief(each)}" for name, each in settings.items()) + "}"


def _text(found: Explanation, cause: Cause, is_first: bool) -> CauseText:
    places = list(cause.places)
    # An explanation from an older store has `meanwhile` beside its places, and not among them.
    others = [cause.meanwhile, found.failed_at if is_first else None]
    rows = [_row(place, cause, found) for place in places]
    for place, role in zip(others, ("meanwhile", "assertion"), strict=True):
        if place and all(_line(place) != _line(other) for other in places):
            places.append(place)
            rows.append(_row(place, cause, found, role))
    subject = (
        short_path(_line(cause.places[0]))
        if cause.places
        else cause.test or found.test or found.name
    )
    of_test = f" ({cause.test})" if cause.places and cause.test else ""
    headline = f"{one_line(subject, 500)}{of_test}: {cause.meaning}."
    facts = tuple(_facts(cause, bool(found.results)))
    return CauseText(headline, tuple(rows), facts, cause.command, cause.advice)


def _line(place: Place) -> str:
    return place.file + (f":{place.line}" if place.line else "")


def _row(place: Place, cause: Cause, found: Explanation, role: str | None = None) -> PlaceRow:
    role = place.role or role or ""
    words = _ROLES.get(role, "")
    if role == "meanwhile" and cause.shared:
        words += f", and uses {cause.shared} too"
    if role == "late" and cause.late:
        words += f", in {cause.late}"
    if role != "assertion" and found.failed_at and _line(place) == _line(found.failed_at):
        words = f"{words}; fails" if words else "fails"
    function = f" in {place.function}" if place.function and place.function != "<module>" else ""
    where = one_line(short_path(_line(place)) + function, 500)
    return PlaceRow(where, one_line(place.source or "", 200), words)


def _facts(cause: Cause, is_of_a_result: bool) -> Iterator[str]:
    beside = f" (both with {settings_text(cause.beside)})" if cause.beside else ""
    yield f"{cause.factor}: {cause.evidence}{beside}."
    for place in (place for place in cause.places[:1] if is_in_package(place.file)):
        yield f"That line is in an installed package: {one_line(place.file, 500)}"
    if cause.proof is Proof.OBSERVED:
        yield "That was observed, in two attempts or more."
    if cause.hides_only:
        yield "No setting of it was found to make the failure likelier."
    if cause.leaked:
        yield f"Through: {', '.join(cause.leaked)}. With that put back, the effect was gone."
    elif cause.factor == TEST_ORDER.name:
        yield "The state that carries it was not found."
    if cause.limit:
        took = (
            f", and that statement took {_milliseconds(cause.took)} in a pass" if cause.took else ""
        )
        what = "sleep" if cause.kind == CauseKind.MISSING_WAIT else "limit"
        yield f"The {what} is {one_line(cause.limit, 80)}{took}."
    if cause.late and all(place.role != "late" for place in cause.places):
        yield f"It was {cause.late} that was late."
    if cause.margin:
        yield f"The shortest hold-up that was seen to fail it is {_milliseconds(cause.margin)}."
    if cause.condition:
        yield f"It fails {cause.condition}."
    if cause.values:
        one, other = ("one attempt", "another") if is_of_a_result else ("a failure", "a pass")
        yield f"In {one} it gave {cause.values[0]}, and in {other} {cause.values[1]}."


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "under 1 ms"


def _brief(setting: FactorSetting) -> str:
    if isinstance(setting, tuple) and len(setting) > _MOST_LISTED:
        return f"[{len(setting) - 1} entries, then {setting[-1]}]"
    return setting_text(setting)
