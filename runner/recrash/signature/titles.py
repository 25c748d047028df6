"""Puts a signature into words."""

from recrash.model.crash import Kind
from recrash.model.text import one_line
from recrash.parse import bare_name
from recrash.parse.python.wrapped import child_signal
from recrash.signature.identity import Identity
from recrash.signature.messages import class_name, first_line

_WIDTH = 80
_KINDS = {
    Kind.EXCEPTION: "Exception",
    Kind.OBJC_EXCEPTION: "Objective-C exception",
    Kind.CPP_EXCEPTION: "C++ exception",
    Kind.CHECK: "Check failed",
    Kind.MEMORY: "Memory error",
    Kind.PANIC: "Panic",
    Kind.FATAL: "Fatal error",
    Kind.SIGNAL: "Signal",
    Kind.TIMEOUT: "Timeout",
    Kind.EXIT: "Exit",
    Kind.OUTPUT: "Output",
    Kind.RESULT: "Result differs",
}
_PLAIN_COMPLAINTS = (
    *("double free", "invalid free", "heap corruption"),
    *("heap overflow", "heap underflow", "use after free"),
)


def title(identity: Identity) -> str:
    """Return a signature's title, which names the culprit unless that only made the call."""
    what, crash = _what(identity), identity.crash
    if crash.kind is Kind.EXIT:
        return one_line(f"Exit: {first_line(crash)}" if crash.message else what, _WIDTH)
    if crash.kind is Kind.OUTPUT and crash.message:
        return one_line(f"{what}: {crash.message}", _WIDTH)
    if identity.is_killed_loader:
        return f"{what} of {identity.place[0]}"
    is_bystander = not identity.place and not identity.native.suspects
    if identity.culprit and not (is_bystander and identity.words):
        return one_line(f"{what} in {_where(identity, identity.culprit)}", _WIDTH)
    said = identity.gist.line if crash.kind is Kind.EXCEPTION else first_line(crash)
    if not identity.words or what.lower() == identity.gist.line:
        return one_line(what, _WIDTH)
    is_labelled = crash.kind is Kind.CHECK and "fail" in said[:20]
    return one_line(said if is_labelled else f"{what}: {said}", _WIDTH)


def _what(identity: Identity) -> str:
    crash = identity.crash
    if crash.kind is Kind.EXIT and crash.exit_code is not None:
        return f"Exit code {crash.exit_code}"
    if crash.kind is Kind.MEMORY and identity.gist.line in _PLAIN_COMPLAINTS:
        return identity.gist.line.capitalize()
    if crash.kind is Kind.SIGNAL:
        return crash.signal or crash.type or _KINDS[crash.kind]
    is_thrown = crash.kind in (Kind.EXCEPTION, Kind.OBJC_EXCEPTION, Kind.CPP_EXCEPTION)
    if ending := child_signal(crash):
        return f"{class_name(crash)} ({ending})"
    if is_thrown and crash.type and crash.type != crash.signal:
        return bare_name(crash.type) if crash.kind is Kind.CPP_EXCEPTION else class_name(crash)
    return _KINDS[crash.kind]


def _where(identity: Identity, culprit: str) -> str:
    scopes = culprit.split("::")
    is_method = len(scopes) > 1 and scopes[-2][:1].isupper()
    name = "::".join(scopes[-2:] if is_method else scopes[-1:])
    first = identity.suspects[0] if identity.suspects else None
    if first and not first.has_symbol and first.name != culprit and identity.place == (first.key,):
        return f"{first.name} under {name}"
    return name
