"""Uncaught Objective-C exceptions, GNUstep's too, and why else Apple's runtimes end a process."""

from collections.abc import Iterator

from recrash.model.crash import Crash, Kind
from recrash.model.patterns import regex
from recrash.parse.finding import Finding, Lines, Role, Weight, holding, next_text, text_before

_APPLE = regex(
    r"uncaught exception (?:of class )?'([\w.]++|[^']{1,200}+(?=', reason: '))'"
    r"(?:, reason: '(.*))?"
)
_REPORTED = regex(r"(?:Crashing on exception|Exception Reason): ++(.+)")
_GNUSTEP = regex(r"Uncaught exception (\w++), reason: (.*)")
_SELECTOR = regex(r"[-+]\[[\w.]++ [\w:]++\]: unrecognized selector sent to \w++ 0x\w++")
_SPEAKER = regex(r"^.{0,80}?\[\d++:\w++\] ")
_RUNTIME = regex(r"objc\[\d++\]: (.*)")
_RUNTIME_ABORTS = regex(
    r"when fork\(\) was called|Cannot form weak reference|Attempt to use unknown class"
    r"|autorelease pool page .{0,30} corrupted|Method cache corrupted|Invalid or prematurely-freed"
    r"|sent to freed object|Attempted to unregister unknown"
)
_IN_RUNTIME_ABORTS = ("corrupted", "weak reference", "unknown", "freed")
APPLICATION_SAYS = "Application Specific Information"  # a crash report's heading
_FORKED = "The process has forked and you cannot use this CoreFoundation functionality safely"
_IN_A_FORK = "crashed on child side of fork pre-exec"
_NOT_LOADED = ("Library not loaded: ", "Symbol not found: ")
_LOADER = regex("Namespace DYLD|Reason: ++DYLD|Dyld Error Message")
_NEEDLES = ("ncaught exception", "objc[", "unrecognized sel", "fork", "on exception:", "n Reason:")


def objc_failures(lines: Lines) -> Iterator[Finding]:
    for number, text in holding(lines, *_NEEDLES, *_NOT_LOADED, *_IN_RUNTIME_ABORTS):
        if _IN_A_FORK in text:  # tells more of the signal above it, whichever that is
            forked = Crash(Kind.FATAL, message=_IN_A_FORK)
            yield Finding(Role.DEATH, number, number + 1, forked, Weight.HINT)
        crash, weight = _said(lines, number, text), Weight.USUAL
        if not crash and (selector := _SELECTOR.search(text)):
            # Logged as it is thrown, and so even when it is caught.
            crash, weight = Crash(Kind.OBJC_EXCEPTION, message=selector[0]), Weight.HINT
        if not crash and _FORKED in text:
            crash, weight = Crash(Kind.FATAL, message=_FORKED), Weight.HINT
        if crash:
            yield Finding(Role.REASON, number, number + 1, crash, weight)


def _said(lines: Lines, number: int, text: str) -> Crash | None:
    if found := _APPLE.search(text):
        return Crash(Kind.OBJC_EXCEPTION, found[1], _reason(lines, number, found[2]))
    if found := _GNUSTEP.search(text):
        return Crash(Kind.OBJC_EXCEPTION, found[1], found[2])
    if found := _REPORTED.match(text):
        return Crash(Kind.OBJC_EXCEPTION, message=found[1])
    if text.startswith(_NOT_LOADED) and _LOADER.search(text_before(lines, number, 3)):
        return Crash(Kind.FATAL, message=text)
    if text.endswith("An uncaught exception was raised"):
        reason = _SPEAKER.sub("", next_text(lines, number + 1)[1])
        return Crash(Kind.OBJC_EXCEPTION, message=reason or None)
    found = _RUNTIME.search(text)
    said = found[1] if found else text
    if _RUNTIME_ABORTS.search(said) and (
        found or APPLICATION_SAYS in text_before(lines, number, 3)
    ):
        return Crash(Kind.FATAL, message=said.partition(" We cannot safely")[0])
    return None


def _reason(lines: Lines, number: int, start: str | None) -> str | None:
    if start is None:
        return None
    parts = [start]
    for line in map(str.strip, lines[number + 1 : number + 6]):
        if parts[-1].endswith("'") or not line or line.startswith(("***", "(", "libc++")):
            break
        parts.append(line)
    return " ".join(parts).removesuffix("'") or None
