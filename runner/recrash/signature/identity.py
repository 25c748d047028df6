"""The rules that decide which crashes are one bug. Read `identify` as their specification."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from recrash.model.crash import Crash, Kind, SigningStep, Site
from recrash.model.patterns import regex
from recrash.parse import bare_name, unwrap
from recrash.parse.devices import is_reported_late
from recrash.parse.python.wrapped import child_signal, is_loaders_worker
from recrash.signature.catalogue import Globs, catalogue
from recrash.signature.dispatch import without_dispatch
from recrash.signature.frames import (
    SortedStack,
    Suspect,
    comparable,
    operation_called,
    sort_native_stack,
    sort_python_stack,
    source_name,
)
from recrash.signature.messages import Gist, class_name, gist

_DEEPEST_WRAPPING = 8
_TELLING = 3  # words that a message needs to tell bugs apart
_SELF_CONTAINED = 5  # and to do so without any frame
_PYTEST_TIMEOUT = regex(r"Timeout \(?>[\d.]++s")
# Their messages are the same, or only data, whichever statement of a function fails.
_WORDLESS = ("AssertionError", "KeyError", "IndexError", "ZeroDivisionError")
_STOPPED_AT_RANDOM = regex(r"limit|killed by the system")


@dataclass(frozen=True)
class Tuning:
    skip: Globs
    blank: tuple[re.Pattern[str], ...]


@dataclass(slots=True)
class Identity:
    """What a crash's signature is made from. The rules fill it in, in order."""

    crash: Crash  # the innermost real failure
    tuning: Tuning
    only_callers: bool = False  # the stack shows who ran the failing code, and not that code
    gist: Gist = field(default_factory=lambda: Gist("", (), (), False, False))
    python: SortedStack = field(default_factory=SortedStack)
    native: SortedStack = field(default_factory=SortedStack)
    suspects: tuple[Suspect, ...] = ()
    culprit: str | None = None
    what: str = ""
    words: tuple[str, ...] = ()
    place: tuple[str, ...] = ()
    steps: list[SigningStep] = field(default_factory=list)

    @property
    def key(self) -> str:
        return "\n".join((self.what, " ".join(self.words), " ".join(self.place)))

    @property
    def is_killed_loader(self) -> bool:
        return self.crash.signal == "SIGKILL" and is_loaders_worker(self.crash.python_stack)

    @property
    def is_weak(self) -> bool:
        """Whether so little is known that other bugs would have the same signature."""
        return not self.place and len(self.words) < _TELLING and not self.gist.names_its_bug

    def needs_its_site(self, site: Site) -> bool:
        """Tell whether the culprit's other statements would fail under the same signature."""
        is_culprit = any(each.file == source_name(site.file) for each in self.suspects[:1])
        is_vague = class_name(self.crash) in _WORDLESS or not self.words
        is_chance = class_name(self.crash) == "KeyboardInterrupt" or self.is_killed_loader
        return is_culprit and is_vague and not is_chance


def identify(crash: Crash, tuning: Tuning) -> Identity:
    identity = Identity(crash, tuning)
    rules: dict[str, Callable[[Identity], str | None]] = {
        "unwrap": _unwrap,
        "what": _name_the_failure,
        "message": _reduce_the_message,
        "plumbing": _skip_plumbing,
        "culprit": _choose_the_culprit,
        "place": _choose_the_place,
    }
    for name, rule in rules.items():
        if result := rule(identity):
            identity.steps.append(SigningStep(name, result))
    return identity


def _unwrap(identity: Identity) -> str | None:
    wrappers: list[str] = []
    while len(wrappers) < _DEEPEST_WRAPPING and (wrapped := unwrap(identity.crash)):
        outer, inner = identity.crash, wrapped.inner
        own_frames = sort_python_stack(inner.python_stack, identity.tuning.skip).suspects
        if wrapped.runs_elsewhere or own_frames:
            identity.only_callers = not own_frames and (identity.only_callers or not wrappers)
        identity.crash = replace(inner, python_stack=inner.python_stack + outer.python_stack)
        wrappers.append(wrapped.wrapper)
    if class_name(identity.crash) == "PanicException":
        identity.crash = replace(identity.crash, kind=Kind.PANIC)
    if class_name(identity.crash) == "Failed" and _PYTEST_TIMEOUT.match(
        identity.crash.message or ""
    ):
        identity.crash = replace(identity.crash, kind=Kind.TIMEOUT, type=None)
    return f"the real error is inside {', inside '.join(wrappers[::-1])}" if wrappers else None


def _name_the_failure(identity: Identity) -> str:
    """Name the failure by its kind, and by its type where every report of the bug would have it."""
    crash = identity.crash
    detail = {
        Kind.EXCEPTION: class_name(crash).replace("ModuleNotFound", "Import"),
        Kind.OBJC_EXCEPTION: None if crash.message or crash.type == crash.signal else crash.type,
        Kind.CPP_EXCEPTION: bare_name(crash.type or ""),
        Kind.SIGNAL: crash.signal or crash.type,
        Kind.EXIT: str(crash.exit_code),
    }.get(crash.kind)
    identity.what = " ".join(
        filter(None, (crash.kind, comparable(detail or ""), child_signal(crash)))
    )
    return identity.what


def _reduce_the_message(identity: Identity) -> str | None:
    if block := identity.crash.block:  # the details of a bad access vary between attempts
        identity.crash = replace(identity.crash, message=block.problem)
    identity.gist = gist(identity.crash, identity.tuning.blank)
    if not identity.crash.message:
        return None
    if identity.crash.kind in (Kind.SIGNAL, Kind.TIMEOUT, Kind.RESULT):
        return "does not count for this kind"
    identity.words = identity.gist.words
    kept = f'the words that count: "{" ".join(identity.words)}"' if identity.words else "only data"
    left_out = "; ".join(identity.gist.reworded)
    return f"{kept} (evened out: {left_out})" if left_out else kept


def _skip_plumbing(identity: Identity) -> str | None:
    crash, skip = identity.crash, identity.tuning.skip
    identity.python = sort_python_stack(
        crash.python_stack, skip, class_name(crash) == "RecursionError"
    )
    identity.python = without_dispatch(identity.python, class_name(crash))
    identity.native = sort_native_stack(crash.native_stack, skip)
    skipped = identity.native.skipped + (
        () if identity.native.suspects else identity.python.skipped
    )
    names = list(dict.fromkeys(skipped))
    return f"skipped {', '.join(names[:12])}{' …' if names[12:] else ''}" if names else None


def _choose_the_culprit(identity: Identity) -> str:
    python, native, crash = identity.python, identity.native, identity.crash
    # A process that was killed for its size is in a different native frame each time.
    is_stopped = crash.kind is Kind.MEMORY and _STOPPED_AT_RANDOM.search(crash.message or "")
    if is_stopped or crash.kind is Kind.EXCEPTION:
        choices = (python.suspects, native.suspects, python.plumbing, native.plumbing)
    else:
        called = operation_called(crash.python_stack) if crash.native_stack else ()
        # The standard library's Python code cannot fault, and another thread's wait is no clue.
        bystanders = () if crash.kind is Kind.SIGNAL and not native.plumbing else python.plumbing
        choices = (native.suspects or called, python.suspects, bystanders, native.plumbing)
    identity.suspects = next(filter(None, choices), ())
    if crash.source_function:
        identity.culprit = bare_name(crash.source_function)
        return f"{identity.culprit}, which the message names"
    if not identity.suspects:
        return "none: there is no frame to blame"
    named = (suspect for suspect in identity.suspects if suspect.has_symbol)
    identity.culprit = next(named, identity.suspects[0]).name
    return identity.culprit


def _choose_the_place(identity: Identity) -> str:
    crash, words = identity.crash, len(identity.words)
    is_telling = words >= _TELLING and not identity.gist.is_stock
    if crash.kind is Kind.EXIT:
        return "does not count: only some ways to exit leave a stack"
    if is_reported_late(crash):
        return "does not count: a GPU's error reaches whichever line next waits for it"
    if identity.is_killed_loader:
        identity.place = ("a loader's worker",)
        return "a loader's worker, wherever it was when it was killed"
    if identity.gist.names_its_bug:
        return "does not count: this message names its bug wherever it is raised"
    if identity.only_callers and words >= _SELF_CONTAINED:
        return "does not count: the stack shows only who ran the failing graph"
    if crash.kind is Kind.CHECK and (words or crash.source_file):
        identity.place = _stated_place(crash, with_file=words <= _TELLING)
    elif crash.kind in (Kind.CPP_EXCEPTION, Kind.PANIC, Kind.FATAL) and is_telling:
        identity.place = ()
    elif crash.kind is Kind.PANIC and crash.source_file and "/rustc/" not in crash.source_file:
        # The column tells one file's panics apart and, unlike the line, survives edits above it.
        column = (f"column {crash.source_column}",) if crash.source_column else ()
        identity.place = (*_stated_place(crash, with_file=True), *column)
    elif class_name(crash) in ("SyntaxError", "IndentationError", "TabError"):
        identity.place = tuple(filter(None, (source_name(f.file) for f in crash.python_stack[:1])))
        return " ".join(identity.place) or "unknown"
    else:
        identity.place = _blamed_place(identity.suspects, says_little=words < _TELLING)
        if crash.kind is Kind.TIMEOUT and identity.native.suspects:  # many hangs wait alike
            identity.place += _blamed_place(identity.python.suspects, says_little=True)
        return " ".join(identity.place) or "unknown"
    stated = " ".join(identity.place) or "does not count"
    return f"{stated}: the message is enough, so a report without a stack gets the same id"


def _stated_place(crash: Crash, with_file: bool) -> tuple[str, ...]:
    if crash.source_function:  # only some C libraries print its scope
        return (comparable(bare_name(crash.source_function).rpartition("::")[2]),)
    parts = (crash.source_file or "").replace("\\", "/").split("/")
    kept = parts[-2:] if parts[-1] == "mod.rs" else parts[-1:]
    return (comparable("/".join(kept)),) if with_file and parts[-1] else ()


def _blamed_place(suspects: tuple[Suspect, ...], says_little: bool) -> tuple[str, ...]:
    if not suspects:
        return ()
    rules, first = catalogue().python, suspects[0]
    name = first.name.strip("_")
    place = [first.key]
    if first.file and (name in rules.common or (says_little and name in rules.entry)):
        place.append(first.file)
    if says_little and name in rules.accessors:
        place += [suspect.key for suspect in suspects if suspect.key != first.key][:1]
    return tuple(place)
