"""Signs the stored crashes again, and moves the history to their new signatures."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from recrash.model.crash import Crash, Signature, Signed
from recrash.model.errors import CannotRun
from recrash.model.reclassification import Move, Reclassification
from recrash.model.secrets import HIDDEN
from recrash.store import liveness
from recrash.store.database import Database

_SAME_COUNT = "series = ? AND outcome = ? AND signature = ? AND host = ?"


@dataclass(frozen=True)
class _Share:
    """The part of one row of `counts` that has one crash."""

    series: int
    outcome: str
    signature: str
    host: str
    crash: int
    count: int
    unmatched: int
    warm: int
    seconds: float


def stored_signatures(database: Database, most: int) -> list[Signature]:
    """Return up to `most` stored signatures, the most recently seen first."""
    rows = database.rows(
        "SELECT id, title FROM signatures JOIN counts ON signature = id"
        " GROUP BY id ORDER BY max(series) DESC LIMIT ?",
        most,
    )
    return [Signature(*row) for row in rows]


def has_earlier_ids(database: Database, version: int) -> bool:
    return bool(database.value("SELECT 1 FROM signatures WHERE rules_version < ? LIMIT 1", version))


def keep_old_id(database: Database, old: str, new: Signature, version: int) -> None:
    """Make an old id an alias of the new signature, which takes over its acknowledgement."""
    database.rows(
        "INSERT OR REPLACE INTO signatures (id, title, rules_version) VALUES (?, ?, ?)",
        *(new.id, new.title, version),
    )
    if old != new.id:
        database.rows("INSERT OR REPLACE INTO aliases (old, new) VALUES (?, ?)", old, new.id)
        database.rows(
            "INSERT OR IGNORE INTO acknowledgements (signature, note, link, time)"
            " SELECT ?, note, link, time FROM acknowledgements WHERE signature = ?",
            *(new.id, old),
        )


class Reclassifier:
    def __init__(self, database: Database, sign: Callable[[Crash], Signed], version: int) -> None:
        self._db = database
        self._version = version
        self._sign = sign
        self._signed = cache(self._sign_stored)

    def preview(self) -> Reclassification:
        return self._summary(list(self._shares()))

    def apply(self) -> Reclassification:
        with self._db.transaction():
            self._refuse_during_a_run()
            shares = list(self._shares())
            summary = self._summary(shares)
            self._db.rows("DELETE FROM counts WHERE signature != '' AND crash IS NOT NULL")
            blobs = {
                old: self._db.put(self._signed(old).crash) for old in {s.crash for s in shares}
            }
            for share in shares:
                self._count(share, blobs[share.crash])
            self._move_attempts(blobs)
            self._keep_old_ids(summary.moves)
        return replace(summary, applied=True)

    def _sign_stored(self, blob: int) -> Signed:
        """Sign a stored crash again.

        It was first signed before its secrets were hidden. So one with a hidden secret in its
        message keeps the id that it has, unless a user's rule applies.
        """
        signed = self._sign(crash := self._db.get(Crash, blob))
        is_ruled = any(step.rule.startswith("your") for step in signed.steps)
        if is_ruled or HIDDEN not in (crash.message or ""):
            return signed
        rows = self._db.rows(
            "SELECT id, title FROM signatures WHERE id IN (SELECT signature"
            " FROM counts WHERE crash = ?1 UNION SELECT signature FROM attempts WHERE crash = ?1)",
            blob,
        )
        return replace(signed, signature=Signature(*rows[0])) if rows else signed

    def _shares(self) -> Iterator[_Share]:
        """Yield each count of failures, split by crash.

        Attempts that were pruned go with the crash that their count kept as an example.
        """
        for *key, example, count, unmatched, warm, seconds in self._db.rows(
            "SELECT series, outcome, signature, host, crash, count, unmatched, warm, seconds"
            " FROM counts WHERE signature != '' AND crash IS NOT NULL"
        ):
            kept = [
                _Share(*key, *row)
                for row in self._db.rows(
                    "SELECT crash, count(*), sum(unmatched), sum(warm), sum(seconds) FROM attempts"
                    f" WHERE {_SAME_COUNT} AND crash IS NOT NULL GROUP BY crash ORDER BY min(id)",
                    *key,
                )
            ]
            rest = (
                count - sum(share.count for share in kept),
                unmatched - sum(share.unmatched for share in kept),
                warm - sum(share.warm for share in kept),
                seconds - sum(share.seconds for share in kept),
            )
            yield from [_Share(*[*key, example, *rest]), *kept] if rest[0] > 0 else kept

    def _summary(self, shares: list[_Share]) -> Reclassification:
        titles = dict(self._db.rows("SELECT id, title FROM signatures"))
        totals: Counter[tuple[str, str]] = Counter()
        offered: dict[str, list[str]] = {}
        for share in shares:
            new = self._signed(share.crash).signature
            totals[share.signature, new.id] += share.count
            offered.setdefault(new.id, []).append(new.title)
        moves = []
        for (old, new_id), count in totals.most_common():
            # Crashes with one id can differ in title; the stored one stands while any has it.
            title = titles[new_id] if titles.get(new_id) in offered[new_id] else offered[new_id][-1]
            move = Move(Signature(old, titles.get(old, old)), Signature(new_id, title), count)
            moves += [move] if move.old != move.new else []
        unchanged = totals.total() - sum(move.attempts for move in moves)
        return Reclassification(False, tuple(moves), unchanged, self._version)

    def _count(self, share: _Share, crash: int) -> None:
        self._db.rows(
            "INSERT INTO counts (series, outcome, signature, host, count, unmatched, warm, seconds,"
            " crash) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (series, outcome, signature, host) DO UPDATE SET"
            " count = count + excluded.count, unmatched = unmatched + excluded.unmatched,"
            " warm = warm + excluded.warm, seconds = seconds + excluded.seconds",
            *(share.series, share.outcome, self._signed(share.crash).signature.id, share.host),
            *(share.count, share.unmatched, share.warm, share.seconds, crash),
        )

    def _move_attempts(self, blobs: dict[int, int]) -> None:
        sql = "SELECT id, crash FROM attempts WHERE signature != '' AND crash IS NOT NULL"
        for attempt, crash in self._db.rows(sql):
            self._db.rows(
                "UPDATE attempts SET signature = ?, crash = ?, rules_version = ? WHERE id = ?",
                *(self._signed(crash).signature.id, blobs[crash], self._version, attempt),
            )

    def _keep_old_ids(self, moves: tuple[Move, ...]) -> None:
        """Store an alias for each old id. One that was split leads to its largest part."""
        for move in reversed(moves):  # the largest is written last
            keep_old_id(self._db, move.old.id, move.new, self._version)
        self._db.rows("UPDATE signatures SET rules_version = ?", self._version)

    def _refuse_during_a_run(self) -> None:
        for (run,) in self._db.rows("SELECT id FROM runs WHERE status = 'running'"):
            if liveness.is_live(self._db.folder, run):
                problem = f"run {run} is still adding attempts, by the rules that it started with"
                raise CannotRun(problem, "Apply this when it has ended.", str(self._db.folder))
