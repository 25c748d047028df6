"""Tells whether two crashes with different signatures may still be one bug."""

from recrash.model.crash import Kind
from recrash.model.patterns import regex
from recrash.signature.identity import Identity

_TELLING = 3
_OFFSET = regex(r"\+0x[0-9a-f]+")
_OF_A_DAMAGED_HEAP = (Kind.SIGNAL, Kind.MEMORY, Kind.FATAL)


def alike(a: Identity, b: Identity) -> bool:
    """Tell whether two failures are the same but for renamed functions or missing frames."""
    if a.key == b.key:
        return True
    if _is_only_a_stack(a) or _is_only_a_stack(b):
        return _same_native_place(a, b) or (
            a.crash.kind is b.crash.kind and _same_python_place(a, b)
        )
    if a.what != b.what or a.crash.kind is Kind.EXIT:
        return False
    if a.native.suspects and b.native.suspects:
        return _same_native_place(a, b) and _messages_agree(a, b)
    if a.crash.kind is Kind.SIGNAL:
        ours, theirs = (each.crash.python_stack[:1] for each in (a, b))
        in_one_helper = bool(ours and theirs) and ours[0].function == theirs[0].function
        return _same_python_place(a, b) or in_one_helper or not (a.suspects and b.suspects)
    if a.words == b.words:
        return len(a.words) >= _TELLING or _same_python_place(a, b) or _same_line(a, b)
    return _same_python_place(a, b) and _messages_agree(a, b)


def keys(identity: Identity) -> list[object]:
    """Return the keys that alike failures mostly share, the most telling first."""
    places = (*identity.native.suspects[:2], *identity.python.suspects[:1])
    return [*(each.key for each in places), (identity.what, identity.words), identity.what]


def differ_only_in_offsets(a: Identity, b: Identity) -> bool:
    """Tell whether two failures differ only in their offsets in a library without symbols.

    Both must be called from the same Python function. An offset moves with each build, so this
    holds only between builds.
    """
    are_panics = a.crash.kind is b.crash.kind is Kind.PANIC
    if not (are_panics or (_lacks_a_symbol(a) and _lacks_a_symbol(b))):
        return False
    ours, theirs = ([(s.key, s.file) for s in each.python.suspects[:1]] for each in (a, b))
    return ours == theirs and _OFFSET.sub("", a.key) == _OFFSET.sub("", b.key)


def may_share_a_cause(a: Identity, b: Identity) -> bool:
    """Tell whether both are raised in one source file, or a damaged heap could cause both."""
    if {a.crash.kind, b.crash.kind}.issubset(_OF_A_DAMAGED_HEAP):
        return True
    ours, theirs = ([s.file for s in each.python.suspects[:1]] for each in (a, b))
    return any(ours) and ours == theirs and Kind.TIMEOUT not in (a.crash.kind, b.crash.kind)


def _lacks_a_symbol(identity: Identity) -> bool:
    return bool(identity.suspects) and not identity.suspects[0].has_symbol


def _is_only_a_stack(identity: Identity) -> bool:
    """Tell whether a crash has a stack but no type, signal or message, as in a cut-off log."""
    crash = identity.crash
    return bool(identity.suspects) and not (crash.type or crash.signal or crash.message)


def _same_native_place(a: Identity, b: Identity) -> bool:
    """Tell whether either one's innermost native suspect is among the other's first two.

    One build may have inlined the other's innermost frame, or lack its symbol.
    """
    ours, theirs = ([s.key for s in each.native.suspects if s.has_symbol][:2] for each in (a, b))
    return bool(ours and theirs) and (ours[0] in theirs or theirs[0] in ours)


def _same_python_place(a: Identity, b: Identity) -> bool:
    ours, theirs = a.python.suspects, b.python.suspects
    return bool(ours and theirs) and ours[0].key == theirs[0].key


def _same_line(a: Identity, b: Identity) -> bool:
    """Tell whether two messages have the same first line, data included.

    A short message is evidence only when even its data agree.
    """
    return bool(a.gist.line) and a.gist.line == b.gist.line and a.crash.kind is not Kind.TIMEOUT


def _messages_agree(a: Identity, b: Identity) -> bool:
    shorter, longer = sorted((a.words, b.words), key=len)
    if shorter == longer[: len(shorter)]:
        return True  # one was cut off
    return len(set(shorter) & set(longer)) >= 0.75 * len(set(longer))
