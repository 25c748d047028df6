"""Renames stored failures whose present id can be known only when they are next seen.

A migration cannot sign a record that lacks what the present rules need, such as a stack. So it
stores outlines: partial crashes that describe how the failure may look when it happens again.
"""

from collections import defaultdict
from collections.abc import Callable

from recrash.model.crash import Crash, Signed
from recrash.model.repro import Repro
from recrash.store.database import Database
from recrash.store.reclassify import keep_old_id

_OF_A_REPRO = "renames.series IN (SELECT id FROM series WHERE history_name = ? AND variant IS ?)"


class PendingRenames:
    def __init__(self, database: Database, rules_version: int) -> None:
        self._db = database
        self._rules_version = rules_version

    def settle(self, repro: Repro, signed: Signed, fits: Callable[[Crash], bool]) -> set[str]:
        """Give a failure's id to the repro's stored records whose outline it fits.

        Return the ids that it has replaced for this repro, in this call or an earlier one.
        """
        db, new = self._db, signed.signature.id
        history = (repro.plain_name or repro.name, repro.variant)
        waiting = defaultdict(set)
        # The record may have been signed again since, so `stored` need not be `old`.
        for series, old, stored, outline in db.rows(
            "SELECT renames.series, old, coalesce("
            " (SELECT signature FROM attempts WHERE id = attempt),"
            " (SELECT signature FROM counts WHERE series = renames.series AND signature = old),"
            " (SELECT new FROM aliases WHERE aliases.old = renames.old), old), outline"
            f" FROM renames WHERE new IS NULL AND {_OF_A_REPRO}",
            *history,
        ):
            waiting[series, old, stored].add(outline)
        fitting = {blob for blob in set().union(*waiting.values()) if fits(db.get(Crash, blob))}
        # A record whose id is seen again was right, and waits for no other.
        settled = [key for key, outlines in waiting.items() if key[2] == new or outlines & fitting]
        if settled:
            with db.transaction():
                for series, old, stored in settled:
                    if stored != new:
                        self._move(series, stored, signed)
                    sql = "UPDATE renames SET new = ? WHERE series = ? AND old = ?"
                    db.rows(sql, new, series, old)
        sql = f"SELECT DISTINCT old FROM renames WHERE new = ? AND old != new AND {_OF_A_REPRO}"
        return {old for (old,) in db.rows(sql, new, *history)}

    def _move(self, series: int, old: str, signed: Signed) -> None:
        """Move a series' failures from their old id to the new one."""
        db, new = self._db, signed.signature
        values = (series, old, new.id, db.put(signed.crash))
        ours = "WHERE series = ?1 AND signature = ?2"
        db.rows(
            "INSERT INTO counts SELECT series, outcome, ?3, host, count, unmatched, warm,"
            f" seconds, ?4 FROM counts {ours} ON CONFLICT (series, outcome, signature, host)"
            " DO UPDATE SET count = count + excluded.count, warm = warm + excluded.warm,"
            " unmatched = unmatched + excluded.unmatched, seconds = seconds + excluded.seconds",
            *values,
        )
        db.rows(f"DELETE FROM counts {ours}", series, old)
        db.rows(f"UPDATE attempts SET signature = ?3 {ours}", *values[:3])
        keep_old_id(db, old, new, self._rules_version)
