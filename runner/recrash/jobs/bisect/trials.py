"""Builds candidates, has the campaign sample them, and keeps what each one showed."""

import shutil
import tempfile
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from recrash.campaign import Arm, Campaign, exactly
from recrash.jobs.bisect.history import Candidate, History
from recrash.jobs.bisect.policy import Standing
from recrash.model.attempt import Attempt, Outcome
from recrash.model.bisection import Tried
from recrash.model.bug import Bug
from recrash.model.crash import Crash, Signature, Site
from recrash.model.errors import CannotRun, OutOfTime
from recrash.model.repro import Repro
from recrash.signature import is_same_bug

_MOST_BUILT, _FEWEST_BUILT = 32, 3
_ROOM_TO_LEAVE = 4 * 2**30  # on the disk, by discarding builds
_FREE_BUILD = 0.5  # seconds; saving less than this is not worth an extra attempt
# A candidate is skipped after this many attempts that all failed in other ways. It takes more if
# those failures are flaky at other candidates, since chance alone may explain them.
_OTHER_FAILURES, _OTHER_FLAKES = 2, 12


@dataclass(slots=True)
class Record:
    passes: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    error: str | None = None
    arm: Arm | None = None  # the latest, even if it has been discarded

    @property
    def attempts(self) -> int:
        return self.passes + self.failures.total()


class Trials:
    def __init__(self, campaign: Campaign, history: History, repro: Repro) -> None:
        self.records: dict[Candidate, Record] = {}
        self.signatures: dict[str, Signature] = {}
        self.crashes: dict[str, Crash] = {}
        self.expected: set[str] = set()  # the signatures that the repro's `expect` admits
        self.modules: set[str] = set()  # that attempts loaded, other than installed ones
        self._sites: dict[str, set[Site]] = defaultdict(set)
        self._campaign = campaign
        self._history = history
        self._repro = repro
        self._counted_as: dict[tuple[str, int], set[str]] = {}
        self._built: dict[Candidate, Arm] = {}  # the least recently used first
        self._build_seconds: list[float] = []
        self._attempt_seconds = 0.0

    @property
    def build_cost(self) -> float:
        """The time of a build, in attempts. It is the median, since a first build fills caches."""
        if not self._attempt_seconds:
            return 0.0
        typical = sorted(self._build_seconds)[(len(self._build_seconds) - 1) // 2]
        each = self._attempt_seconds / self._campaign.attempts
        return max(0.0, typical - _FREE_BUILD) / each

    def record(self, candidate: Candidate) -> Record:
        return self.records.get(candidate) or Record()

    def sample(self, candidate: Candidate, attempts: int) -> None:
        record = self.records.setdefault(candidate, Record())
        try:
            record.arm = arm = self._arm(candidate)
        except OutOfTime:
            return
        except CannotRun as error:
            record.error = f"cannot be built: {error.problem}"
            return
        self._campaign.sample(
            {arm: exactly(arm.tally.attempts + attempts)},
            on_attempt=lambda _, attempt: self._count(record, attempt),
        )
        if arm.broken:
            record.error = f"cannot be run: {arm.tally.last_error}"

    def standings(self, candidates: tuple[Candidate, ...], signature: str) -> list[Standing]:
        known = {
            candidate: Standing(
                (tried.failures, tried.attempts - tried.other_failures),
                skipped=tried.skipped is not None,
                built=candidate in self._built,
            )
            for candidate, tried in self.tried(signature).items()
        }
        untried = Standing()
        return [known.get(candidate, untried) for candidate in candidates]

    def tried(self, signature: str | None) -> dict[Candidate, Tried]:
        followed = self.counted_as(signature) if signature else set()
        flaky = {
            other
            for record in self.records.values()
            if record.passes or followed & record.failures.keys()
            for other in record.failures
        }
        table = {}
        for candidate, record in self.records.items():
            failures = sum(record.failures[each] for each in followed)
            others = record.failures.total() - failures
            patience = _OTHER_FLAKES if flaky & record.failures.keys() else _OTHER_FAILURES
            skipped = record.error
            if not skipped and others == record.attempts >= patience:
                other = self.signatures[record.failures.most_common(1)[0][0]]
                skipped = f"fails in another way: {other.id} {other.title}"
            table[candidate] = Tried(
                candidate.id, candidate.title, record.attempts, failures, others, skipped
            )
        return table

    def counted_as(self, signature: str) -> set[str]:
        """Return the signatures seen so far that are the same bug as this one."""
        known = (signature, len(self.crashes))
        if known not in self._counted_as:
            bug, signer = self._bug(signature), self._campaign.signer
            expect = self._repro.expect
            # A likeness alone is not enough: `expect` must vouch for the other signature too.
            vouched = replace(bug, takes_lookalikes=bool(expect.message or expect.signatures))
            ours = self.signatures[signature].id
            self._counted_as[known] = {signature} | {
                key
                for key, crash in self.crashes.items()
                if (id := self.signatures[key].id) != ours
                and is_same_bug(vouched if key in self.expected else bug, crash, id, signer)
            }
        return self._counted_as[known]

    def _bug(self, signature: str) -> Bug:
        symptoms = self._campaign.bugs.symptoms(self._repro, [self.signatures[signature].id])
        return Bug(symptoms, examples=(self.crashes[signature],))

    def resembling(self, signature: str) -> set[str]:
        crash, similar = self.crashes[signature], self._campaign.signer.similar
        others = self.crashes.items()
        return {other for other, theirs in others if other != signature and similar(crash, theirs)}

    def _arm(self, candidate: Candidate) -> Arm:
        arm = self._built.pop(candidate, None)
        if arm is None:
            is_full = shutil.disk_usage(tempfile.gettempdir()).free < _ROOM_TO_LEAVE
            if len(self._built) >= (_FEWEST_BUILT if is_full else _MOST_BUILT):
                stalest = next(iter(self._built))
                self._campaign.release(self._built.pop(stalest))
                self._history.discard(stalest)
            began = time.monotonic()
            try:
                arm = self._history.build(candidate, self._campaign)
            except CannotRun:
                self._history.discard(candidate)
                raise
            self._build_seconds.append(time.monotonic() - began)
        self._built[candidate] = arm
        return arm

    def _key_of(self, signature: Signature, crash: Crash) -> str:
        """Return a failure's key: its id, plus its statement if the id was first seen elsewhere."""
        keys = [key for key, known in self.signatures.items() if known.id == signature.id]
        key = next((key for key in keys if self._is_at(key, crash.site)), None)
        if key is None:
            key = f"{signature.id} {crash.site} {len(keys)}" if keys else signature.id
            title = f"{signature.title} at {crash.site}" if keys else signature.title
            self.signatures[key] = replace(signature, title=title)
        self._sites[key].update(filter(None, [crash.site]))
        return key

    def _is_at(self, key: str, site: Site | None) -> bool:
        return not (site and self._sites[key]) or any(map(site.is_same, self._sites[key]))

    def _count(self, record: Record, attempt: Attempt) -> None:
        self.modules.update(attempt.modules)
        if attempt.outcome is Outcome.PASSED:
            record.passes += 1
        elif attempt.signature and attempt.crash:
            signature = self._key_of(attempt.signature, attempt.crash)
            record.failures[signature] += 1
            self.crashes.setdefault(signature, attempt.crash)
            bugs = self._campaign.bugs
            if bugs.shows(bugs.expected_by(self._repro), attempt):
                self.expected.add(signature)
        else:
            return
        self._attempt_seconds += attempt.seconds
