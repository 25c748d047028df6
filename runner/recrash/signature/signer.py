"""Gives crashes their signatures, by the built-in rules and then the user's own."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

from recrash.model.crash import Crash, Signature, Signed, SigningStep
from recrash.model.rules import UserRule, UserRules
from recrash.model.version import RULES_VERSION
from recrash.parse import bare_name
from recrash.parse.devices import is_reported_late
from recrash.signature import likeness
from recrash.signature.catalogue import Globs, catalogue
from recrash.signature.identity import Identity, Tuning, identify
from recrash.signature.messages import class_name
from recrash.signature.titles import title

_CAUSE, _LINK = "Likely cause: ", "Tracked at: "
_EARLIER_KERNEL = (
    "a GPU kernel failed that was launched earlier than this stack shows."
    " `recrash run` looks for its line, and CUDA_LAUNCH_BLOCKING=1 shows it."
)
_NO_RULES = UserRules()


class Signer:
    """Gives crashes their signatures. Signing a crash twice gives the same result."""

    def __init__(self, rules: UserRules = _NO_RULES) -> None:
        self._rules = rules.rules
        self._identities = lru_cache(maxsize=20_000)(self._identify)
        self._tuning = Tuning(Globs(rules.skip_frames), tuple(map(re.compile, rules.blank)))

    def sign(self, crash: Crash) -> Signed:
        identities = self._identities(crash)
        leading = identities[0]
        steps = [*_group_step(crash, identities), *leading.steps]
        signature = Signature(_digest(*(each.key for each in identities)), title(leading))
        notes = [note for note in crash.notes if not note.startswith((_CAUSE, _LINK))]
        notes += dict.fromkeys(note for each in identities for note in _likely_causes(each))
        built_in = signature.id
        for number, rule in enumerate(self._rules, 1):
            if _applies(rule, built_in, (crash, leading.crash)):
                signature = _applied(rule, signature, leading.crash)
                notes += [_LINK + rule.link] if rule.link else []
                steps.append(SigningStep(f"your rule {number}", _effect(rule)))
                if rule.merge:
                    break
        steps.append(SigningStep("id", f"{signature.id}, by version {RULES_VERSION} of the rules"))
        kind = crash.kind if crash.members else leading.crash.kind  # PyO3 raises its panics
        site = crash.site if crash.site and leading.needs_its_site(crash.site) else None
        signed = replace(crash, site=site, kind=kind, culprit=leading.culprit, notes=tuple(notes))
        is_weak = signature.id == built_in and all(each.is_weak for each in identities)
        return Signed(signed, signature, tuple(steps), is_weak)

    def id_of(self, crash: Crash) -> str:
        return self.sign(crash).signature.id

    def similar(self, a: Crash, b: Crash) -> bool:
        """Tell whether two crashes look alike, as those with equal signatures also do."""
        is_merged = bool(self._rules) and self.id_of(a) == self.id_of(b)
        return is_merged or self.any_pair(likeness.alike, a, b)

    def fits(self, outline: Crash, crash: Crash) -> bool:
        """Tell whether a crash ended as an outline did, and has the same id.

        A stack that the outline lacks is left out of the comparison.
        """
        comparable = replace(
            crash,
            python_stack=crash.python_stack if outline.python_stack else (),
            native_stack=crash.native_stack if outline.native_stack else (),
        )
        ends_alike = (outline.signal, outline.exit_code) == (crash.signal, crash.exit_code)
        return ends_alike and self.id_of(outline) == self.id_of(comparable)

    def likeness_keys(self, crash: Crash) -> list[object]:
        """Return keys of which similar crashes mostly share one, to spare comparing every pair."""
        return [key for each in self._identities(crash) for key in likeness.keys(each)]

    def differ_only_in_offsets(self, a: Crash, b: Crash) -> bool:
        return self.any_pair(likeness.differ_only_in_offsets, a, b)

    def may_share_a_cause(self, a: Crash, b: Crash) -> bool:
        return self.any_pair(likeness.may_share_a_cause, a, b)

    def any_pair(self, test: Callable[[Identity, Identity], bool], a: Crash, b: Crash) -> bool:
        """Tell whether a test holds for two crashes, or for any pair of members of groups."""
        theirs = self._identities(b)
        return any(test(one, other) for one in self._identities(a) for other in theirs)

    def _identify(self, crash: Crash) -> list[Identity]:
        """Return a crash's identity, or the distinct identities of a group's members, sorted.

        The members' order and number are accidents of timing.
        """
        found = {each.key: each for each in (identify(c, self._tuning) for c in _leaves(crash))}
        return [found[key] for key in sorted(found)]


def _leaves(crash: Crash) -> Iterator[Crash]:
    if not crash.members:
        yield crash
    for member in crash.members:
        yield from _leaves(replace(member, python_stack=member.python_stack or crash.python_stack))


def _group_step(crash: Crash, identities: list[Identity]) -> list[SigningStep]:
    result = f"named after its distinct members ({len(identities)}); the first is shown"
    return [SigningStep("group", result)] if crash.members else []


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:10]


def _likely_causes(identity: Identity) -> Iterator[str]:
    if is_reported_late(identity.crash):
        yield _CAUSE + _EARLIER_KERNEL
    text = f"{class_name(identity.crash)}: {identity.gist.line}"
    for cause in catalogue().causes:
        if cause.when in text and re.search(cause.pattern, text):
            is_seen = any(cause.evidence in note for note in identity.crash.notes)
            if is_seen or not cause.evidence:
                yield _CAUSE + cause.note
            elif identity.crash.exit_code is None:  # in a log, which cannot hold the evidence
                yield _CAUSE + cause.otherwise


def _applies(rule: UserRule, built_in: str, views: tuple[Crash, ...]) -> bool:
    return (not rule.ids or built_in in rule.ids) and any(
        rule.kind in (None, crash.kind)
        and rule.type in (None, crash.type, class_name(crash), crash.signal)
        and (rule.message or "") in (crash.message or "")
        and (rule.frame is None or _has_frame(crash, Globs([rule.frame])))
        for crash in views
    )


def _has_frame(crash: Crash, glob: Globs) -> bool:
    python = ((frame.function or "").rpartition(".")[2] for frame in crash.python_stack)
    native = (bare_name(frame.function or "") for frame in crash.native_stack)
    return any(name in glob for name in (*python, *native) if name)


def _applied(rule: UserRule, signature: Signature, crash: Crash) -> Signature:
    signature = replace(signature, title=rule.name or signature.title)
    if rule.merge:
        return replace(signature, id=_digest("merged", signature.title))
    found = re.search(rule.split, crash.message or "") if rule.split else None
    if not found:
        return signature
    part = " ".join(filter(None, found.groups())) or found[0]
    return Signature(_digest(signature.id, part), f"{signature.title} ({part[:40]})")


def _effect(rule: UserRule) -> str:
    effects = (
        f'merged into "{rule.name}"' if rule.merge else rule.name and f'named "{rule.name}"',
        rule.split and f"split by {rule.split}",
        rule.link and f"linked to {rule.link}",
    )
    return ", ".join(filter(None, effects))
