"""How a command deals with attempts that contact servers which they did not start."""

import os
import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from recrash.factors import BY_NAME
from recrash.model.attempt import Attempt, Outcome
from recrash.model.crash import Crash, Kind
from recrash.model.errors import CannotRun
from recrash.model.job import Prepared, ServerAccess
from recrash.model.patterns import regex
from recrash.model.repro import Repro
from recrash.model.servers import ANY_SERVER, UNREADABLE, named_servers
from recrash.model.text import counted

_NO_CONNECTION = regex(
    r"refused|Errno 111|Connect(ion)?_?(Error|Fail)|ECONN|UNAVAILABLE|ServerSelection|NoBrokers"
    r"|(n't|not|unable to|failed to|error( \d+)?) connect|not connected|Destination address",
    re.IGNORECASE,
)
_CONFLICT = regex(r"unique|duplicate|already|conflict|IntegrityError|\b409\b", re.IGNORECASE)
_LAST_CHARACTERS = 4000
_RETRIES = 3  # a hang after this many refusals was waiting for the server
_SILENT_FAILURES = 10  # with this many and no pass, the program is taken to need the server
_FAILURES_AFTER_PASSES = 4  # a fair coin gives that pattern once in 32 runs of five


@dataclass
class ServerUse:
    """The servers that some attempts contacted, and their outcomes in the order of finishing."""

    reached: Counter[str] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)
    attempts: int = 0  # that reached a server
    kept_in: dict[str, str | None] = field(default_factory=dict)  # each folder, with its host
    _passes: int = 0
    _failures: Counter[str] = field(
        default_factory=Counter
    )  # once a server was reached, by signature
    _has_recovered: bool = False
    _is_conflict: bool = False

    def add(self, attempt: Attempt) -> None:
        for contact in attempt.contacts:
            (self.refused if contact.refused else self.reached)[contact.server] += contact.count
        self.attempts += any(not contact.refused for contact in attempt.contacts)
        if attempt.kept_in:
            self.kept_in[os.path.dirname(attempt.kept_in)] = attempt.host
        if attempt.outcome is Outcome.PASSED:
            self._passes += 1
            self._has_recovered |= bool(self._failures)
        elif attempt.signature and self.reached:
            self._failures[attempt.signature.id] += 1
            self._is_conflict |= bool(_CONFLICT.search(_words(attempt.crash)))

    @property
    def state_change(self) -> tuple[int, int] | None:
        """The counts of passes and failures, if it passed first and then always failed alike."""
        failures = self._failures.total()
        is_clear = self._is_conflict or failures >= _FAILURES_AFTER_PASSES
        is_one_change = self._passes and len(self._failures) == 1 and not self._has_recovered
        return (self._passes, failures) if is_one_change and is_clear else None


class ServerRules:
    """Gives a command's attempts their access to servers, and judges what came of it.

    With `cuts_code`, only the command's first program is the user's own.
    """

    def __init__(
        self,
        only_shared: bool = False,
        one_at_a_time: bool = False,
        cuts_code: bool = False,
        keep_in: str | None = None,
    ) -> None:
        self._only_shared, self._cuts_code, self._keep_in = only_shared, cuts_code, keep_in
        self._group, self._one_at_a_time = os.urandom(8).hex(), one_at_a_time
        self._use = ServerUse()
        self._talking: set[str] = set()  # the repros whose attempts have reached a server
        self._first: Prepared | None = None
        self._has_passed_without = False
        self._failures_without = 0

    def access(self, series: int, repro: Repro) -> ServerAccess:
        """Return the access to servers that a repro's attempts get.

        Raises CannotRun if the repro shares a server that one of its factors could harm.
        """
        refusing = [name for name in repro.factors if BY_NAME[name].refuses_servers]
        if refusing and may_share_a_server(repro):
            raise CannotRun(
                f"`{refusing[0]}` repeats names and keys that must be unique on a shared server",
                "Remove `share`, and have the repro start a server of its own.",
            )
        keep_in = self._keep_in and f"{self._keep_in}-{series}"
        only_shared = self._only_shared or bool(refusing)
        return ServerAccess(only_shared, self._group, self._one_at_a_time, keep_in)

    def takes_turns(self, repro: Repro) -> bool:
        return self._one_at_a_time and repro.name in self._talking

    def judged(self, prepared: Prepared, attempt: Attempt) -> Attempt:
        """Return the attempt, as an error if it ended because a server was refused to it.

        Raises CannotRun instead if the program was as the user gave it.
        """
        self._first = self._first or prepared
        if not attempt.contacts:
            return attempt
        self._use.add(attempt)
        if any(not contact.refused for contact in attempt.contacts):
            self._talking.add(prepared.repro.name)
        refused = [contact.server for contact in attempt.contacts if contact.refused]
        if not refused or not self._was_ended_by_refusal(prepared.repro, attempt):
            return attempt
        error = CannotRun(
            f"it needs {named_servers(refused)}, and this command's attempts may reach only"
            " servers that they start",
            f"Give {_share_flags(refused)} if altered versions of it can do no harm there.",
        )
        if self._is_unaltered(prepared, self._first):
            raise error
        return replace(
            attempt, outcome=Outcome.ERROR, crash=None, reason=str(error), tests=(), result=None
        )

    def notes(self) -> Iterator[str]:
        """Yield the notes about servers for an investigation's answer."""
        use = self._use
        if use.reached:
            attempts = counted(use.attempts, "attempt")
            yield f"{attempts} reached {named_servers(use.reached, with_counts=True)}."
        if use.refused:
            yield f"Attempts were refused {named_servers(use.refused, with_counts=True)}."
        if self._failures_without and not self._has_passed_without:
            yield (
                "None of those passed, so the failure may be due to that."
                f" {_share_flags(list(use.refused))} would let them through."
            )

    def _is_unaltered(self, prepared: Prepared, first: Prepared) -> bool:
        is_cut = self._cuts_code or prepared.substitutes or prepared.scratch_substitutes
        return prepared.repro.factors == first.repro.factors and (prepared is first or not is_cut)

    def _was_ended_by_refusal(self, repro: Repro, attempt: Attempt) -> bool:
        self._has_passed_without |= attempt.outcome is Outcome.PASSED
        if not (crash := attempt.crash):
            return attempt.outcome is Outcome.SKIPPED
        self._failures_without += 1
        crashes = (crash, *(test.crash for test in attempt.tests if not repro.test))
        if any(_NO_CONNECTION.search(_words(each)) for each in crashes):
            return True
        if self._has_passed_without or _names_its_cause(crash):
            return False
        refusals = sum(contact.count for contact in attempt.contacts if contact.refused)
        return bool(
            _NO_CONNECTION.search(attempt.output[-_LAST_CHARACTERS:])
            or (crash.kind is Kind.TIMEOUT and refusals >= _RETRIES)
            or self._failures_without >= _SILENT_FAILURES
        )


def may_share_a_server(repro: Repro) -> bool:
    """Tell whether a repro shares an address, a socket, or a folder that could hold a socket."""
    return bool(repro.servers) or not all(map(os.path.isfile, repro.share))


def _names_its_cause(crash: Crash) -> bool:
    """Tell whether a crash is more specific than an exit code, a timeout or a child's failure."""
    is_childs = (crash.type or "").endswith("CalledProcessError")
    return crash.kind not in (Kind.EXIT, Kind.TIMEOUT) and not is_childs


def _words(crash: Crash | None) -> str:
    crashes = crash.with_related() if crash else ()
    return " ".join(f"{each.type or ''} {each.message or ''}" for each in crashes)


def _share_flags(servers: list[str]) -> str:
    shared = [ANY_SERVER] if UNREADABLE in servers else servers[:5]
    return " ".join(f"--share {shlex.quote(server)}" for server in shared)
