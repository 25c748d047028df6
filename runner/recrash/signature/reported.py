"""Tells whether a crash is the one in a pasted report.

A report comes from another machine, another build and often another script. So only what both
could have shown is compared, and any of that may rule a crash out.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile

from recrash.model.crash import Crash, Kind, PythonFrame
from recrash.model.patterns import regex
from recrash.signature.dispatch import package_of
from recrash.signature.frames import Suspect, library_name
from recrash.signature.identity import Identity
from recrash.signature.messages import class_name, first_line
from recrash.signature.signer import Signer
from recrash.workspace.paths import is_in_package

_TELLING = 3  # words
_NEAR = 4  # frames: builds differ in what they inline, and printers in what they hide
_STANDARD_LIBRARY = regex(r"[/\\](?:lib(?:64)?[/\\]python\d[^/\\]*|Lib)[/\\]")
_ONE_FAULT = {"SIGBUS": "SIGSEGV"}  # macOS reports many a bad address as the former


def reproduces(report: Crash, crash: Crash, signer: Signer) -> bool:
    as_pasted = replace(
        crash,
        native_stack=crash.native_stack if report.native_stack else (),
        python_stack=crash.python_stack if report.python_stack else (),
    )
    reports = map(signer.id_of, (report, _with_script_of(crash, report)))
    if not set(reports).isdisjoint(map(signer.id_of, (crash, as_pasted))):
        return True
    return any(
        _is_the_start_of(report, each) or signer.any_pair(_agree, report, each)
        for each in _chain(crash)
    )


def doubt_about(report: Crash, crash: Crash, signer: Signer) -> str | None:
    """Say why a match proves little, if the report shows so little that other bugs match too."""
    is_quoted = report.type and report.message and first_line(report) == first_line(crash)
    if is_quoted or not (signer.sign(report).is_weak or _is_any_death(report)):
        return None
    what = class_name(report) or report.signal
    if not what:
        return "the report shows only that the process died, so any death by a signal matches it"
    return f"the report shows little more than {what}, so any {what} matches it"


def _is_any_death(report: Crash) -> bool:
    """Tell whether a report says that a kernel or a worker died, but not how."""
    return report.kind is Kind.EXIT and report.exit_code is None


def _chain(crash: Crash | None) -> Iterator[Crash]:
    """Yield the crash and those that led to it, since a reporter may paste only the first."""
    while crash:
        yield crash
        crash = crash.cause or crash.context


def _agree(report: Identity, live: Identity) -> bool:
    theirs, ours = report.crash, live.crash
    if _is_any_death(theirs):
        return bool(ours.signal)
    if theirs.kind is Kind.SIGNAL:  # a paste often lacks the reason that came before an abort
        reported, seen = (_ONE_FAULT.get(c.signal or "", c.signal) for c in (theirs, ours))
        is_same = bool(seen) and reported in (None, seen)
    else:
        is_same = report.what == live.what and _messages_agree(report, live)
    if not is_same or not _native_places_agree(report, live):
        return False
    return bool(report.native.suspects) or _python_places_agree(report, live)


def _messages_agree(report: Identity, live: Identity) -> bool:
    """Tell whether the messages agree, though a paste may cut one short or run on after it."""
    if not report.crash.message:
        return not (report.crash.python_stack and live.words)
    if len(live.words) >= _TELLING and report.gist.line.startswith(live.gist.line):
        return True
    shorter, longer = sorted((report.words, live.words), key=len)
    return shorter == longer or (len(shorter) >= _TELLING and shorter == longer[: len(shorter)])


def _native_places_agree(report: Identity, live: Identity) -> bool:
    """Tell whether the native culprits agree: by function, or without symbols by library."""
    theirs, ours = report.native.suspects, live.native.suspects
    if not theirs or report.crash.kind is Kind.EXCEPTION:
        return True
    if not ours:
        return False
    if _is_near(theirs[0], ours) or _is_near(ours[0], theirs):
        return True
    if _names_a_function(theirs[0]) and _names_a_function(ours[0]):
        return False
    libraries = [library_name(each[0].path).removeprefix("lib") for each in (theirs, ours)]
    return libraries[0] == libraries[1] != ""


def _names_a_function(suspect: Suspect) -> bool:
    return suspect.has_symbol and suspect.key != library_name(suspect.path)


def _is_near(suspect: Suspect, others: tuple[Suspect, ...]) -> bool:
    return any(other.key == suspect.key for other in others[:_NEAR])


def _python_places_agree(report: Identity, live: Identity) -> bool:
    theirs, ours = report.python.suspects, live.python.suspects
    if not (theirs and ours):
        return not theirs
    if package_of(theirs[0]) or theirs[0].file == ours[0].file is not None:
        return theirs[0].key == ours[0].key or _agree_without_cython(theirs, ours)
    # The report's own code failed, and the script here is a rewrite of it with other names.
    is_rewrite = {each.file for each in theirs if each.file}.isdisjoint(s.file for s in ours)
    is_telling = len(report.words) >= _TELLING or "" != report.gist.line == live.gist.line
    own = (not package_of(ours[0]) or _is_compiled(ours[0])) and is_rewrite
    if report.crash.kind is Kind.EXCEPTION:
        return own and is_telling
    return own and _calls_the_same(report.crash, live.crash)


def _calls_the_same(report: Crash, crash: Crash) -> bool:
    """Tell whether both die in the same function of the standard library, or neither dies in it."""
    theirs, ours = (
        [f.function for f in each.python_stack[:1] if _STANDARD_LIBRARY.search(f.file or "")]
        for each in (report, crash)
    )
    return theirs == ours


def _agree_without_cython(theirs: tuple[Suspect, ...], ours: tuple[Suspect, ...]) -> bool:
    """Tell whether the culprits agree without Cython's frames, which only some printers show."""
    ours = tuple(each for each in ours if not _is_compiled(each))
    theirs = tuple(each for each in theirs if not _is_compiled(each))
    return bool(theirs and ours) and theirs[0].key == ours[0].key


def _is_compiled(suspect: Suspect) -> bool:
    return suspect.path.endswith((".pyx", ".pxi"))


def _is_the_start_of(report: Crash, crash: Crash) -> bool:
    """Tell whether the report is this exception's traceback, cut off before its last line."""
    in_a_package = all(any(map(_is_installed, each.python_stack)) for each in (report, crash))
    theirs, ours = (_calls(each, in_a_package) for each in (report, crash))
    named = (report.type or "").rpartition(".")[2]
    return (
        report.kind is crash.kind is Kind.EXCEPTION
        and 0 < len(theirs) <= len(ours)
        and ours[: len(theirs)] == theirs
        and named in ("", (crash.type or "").rpartition(".")[2])
        and not report.message  # or its last line was there, and nothing is missing
    )


def _calls(crash: Crash, from_a_package: bool) -> list[str]:
    """Return the names of the functions on a stack, outermost first.

    With `from_a_package`, start at the first installed frame, as each script has its own way in.
    """
    frames = dropwhile(lambda f: from_a_package and not _is_installed(f), crash.python_stack[::-1])
    return [(f.function or "").rpartition(".")[2] for f in frames if f.function != "<module>"]


def _is_installed(frame: PythonFrame) -> bool:
    return is_in_package(frame.file or "")


def _with_script_of(crash: Crash, report: Crash) -> Crash:
    """Return the report with its script renamed to the one that ran here."""
    ours, theirs = (
        [f for f in each.python_stack if f.function == "<module>"] for each in (crash, report)
    )
    if not (ours and theirs) or _is_installed(theirs[-1]):
        return report
    stack = (
        replace(f, file=ours[-1].file) if f.file == theirs[-1].file else f
        for f in report.python_stack
    )
    return replace(report, python_stack=tuple(stack))
