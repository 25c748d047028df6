"""The SQLite file: opening, migrating, transactions, blobs, and its errors in plain words."""

import hashlib
import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from recrash.model.codec import from_plain, to_json
from recrash.model.errors import BadInput, CannotRun
from recrash.store.folder import keep_private, keep_reserve
from recrash.store.locking import Locking, locking_for, remove_stale_lock
from recrash.store.schema import APPLICATION_ID, MIGRATIONS
from recrash.workspace.folders import make_results_folder

T = TypeVar("T")

FILE_NAME = "recrash.db"
# The first release with upserts. Before 3.35, each upsert has to name its conflict target.
_OLDEST_SQLITE = (3, 24)
_LARGEST_INTEGER = 2**63 - 1
_PATIENCE = 60.0  # seconds to wait for a store that is locked
_ELSEWHERE = "or choose another folder with --results."
_UNWRITABLE = ("cannot be written", f"Make its folder writable, {_ELSEWHERE}")
_DAMAGED = ("is damaged, or is not a recrash store", f"Restore it, move it away, {_ELSEWHERE}")
_DISK_ERROR = ("met a disk error", "Check the disk's free space and your quota.")
_FULL = ("is on a full disk", "Free some space, as `recrash prune` does. What was stored is safe.")
_LOCKED = ("is locked by another program", "Close that program, and try again.")
_PROBLEMS = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: _DISK_ERROR,
    sqlite3.SQLITE_PROTOCOL: _DISK_ERROR,  # the file system's locks do not work
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_PERM: _UNWRITABLE,
}


class DiskFull(CannotRun):
    """Raised when the store's disk is full, or over its quota."""


class Database:
    def __init__(self, folder: str | Path, *, write: bool = False) -> None:
        """Open the store in `folder`. With `write`, create it if it does not exist."""
        self.folder = Path(os.path.abspath(folder))
        self.path = self.folder / FILE_NAME
        if not write and not self.exists(folder):
            cure = "Make one with `recrash run`, or name its folder with --results."
            raise BadInput("there is no run here yet", cure, str(folder))
        _check_sqlite()
        with self.explained():
            if write:
                make_results_folder(self.folder)
                (self.folder / "logs").mkdir(exist_ok=True)
                with suppress(FileExistsError):
                    os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o660))
                keep_private(self.folder)
            self._locking = locking_for(self.folder)
            self._connection = self._connect()
            try:
                self._file = self.path.stat()
                self._migrate()
            except BaseException:
                self._connection.close()
                raise
            if write:
                keep_reserve(self.folder)

    @staticmethod
    def exists(folder: str | Path) -> bool:
        return os.path.exists(os.path.join(folder, FILE_NAME))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with self.explained():
            return self._connection.execute(sql, _bound(sql, values)).fetchall()

    def value(self, sql: str, *values: Any) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def insert(self, table: str, **columns: Any) -> int:
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        with self.explained():
            cursor = self._connection.execute(sql, _bound(sql, columns.values()))
        return cursor.lastrowid or 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self._check_still_there()
        with self.explained():
            self._connection.rollback()  # Ctrl-C may have left a transaction open
            with self._connection:
                self._connection.execute("BEGIN IMMEDIATE")
                yield

    def put_text(self, text: str) -> int:
        """Store a text as a blob, unless it is there already, and return the blob's id.

        Call it inside the transaction that stores the id, or `prune` could remove the blob.
        """
        raw = text.encode(errors="surrogatepass")
        digest = hashlib.blake2b(raw, digest_size=16).digest()
        known: int | None = self.value("SELECT id FROM blobs WHERE digest = ?", digest)
        return known or self.insert("blobs", digest=digest, data=zlib.compress(raw, 3))

    def put(self, record: Any) -> int:
        return self.put_text(dumps(record))

    def get_text(self, blob: int) -> str:
        try:
            raw = zlib.decompress(self.value("SELECT data FROM blobs WHERE id = ?", blob) or b"")
        except zlib.error:
            raise CannotRun(*_DAMAGED, str(self.path)) from None
        return raw.decode(errors="surrogatepass")

    def get(self, record: type[T], blob: int) -> T:
        return loads(record, self.get_text(blob))

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.InterfaceError):
            raise
        except sqlite3.Error as error:
            problem, cure = _PROBLEMS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, _DAMAGED)
            if problem == _LOCKED[0] and self._locking is Locking.LOCK_FOLDER:
                cure = f"If no recrash is using it on any machine, remove {self.path}.lock."
            kind = DiskFull if (problem, cure) in (_FULL, _DISK_ERROR) else CannotRun
            raise kind(f"{problem} ({error})", cure, str(self.path)) from None
        except OSError as error:
            cure = f"Check its permissions and the disk's free space, {_ELSEWHERE}"
            problem = f"cannot be written: {error.strerror}"
            raise CannotRun(problem, cure, str(self.folder)) from None

    def _connect(self) -> sqlite3.Connection:
        query = "?immutable=1" if self._opens_as_immutable() else ""
        if self._locking is not Locking.SHARED_MEMORY and not query:
            remove_stale_lock(self.path)
            query = "?vfs=unix-dotfile" * (self._locking is Locking.LOCK_FOLDER)
            if self._uses_wal():
                # In this mode the log is read back without shared memory.
                with closing(self._open(query)) as alone:
                    alone.execute("PRAGMA locking_mode = EXCLUSIVE")
                    alone.execute("PRAGMA journal_mode = DELETE")
        return self._open(query)

    def _open(self, query: str) -> sqlite3.Connection:
        uri = self.path.as_uri() + query
        return sqlite3.connect(uri, timeout=_PATIENCE, isolation_level=None, uri=True)

    def _uses_wal(self) -> bool:
        with self.path.open("rb") as file:
            return file.read(19)[18:] == b"\x02"

    def _check_still_there(self) -> None:
        """Raise CannotRun if the file was removed or replaced, which SQLite would not notice."""
        with suppress(OSError):
            if os.path.samestat(self._file, self.path.stat()):
                return
        cure = "Run it again, with --results naming a folder that nothing clears meanwhile."
        raise CannotRun("was removed or replaced while it was in use", cure, str(self.folder))

    def _opens_as_immutable(self) -> bool:
        """Tell whether to open the store as immutable, and so without WAL's side files.

        Even a reader makes those files. In a read-only folder it cannot. Beside a read-only
        database it can, but it never removes them, and they then keep out whoever may write.
        """
        # Asked first: a missing file is not writable either, and another run may make it meanwhile.
        if not self.path.exists():
            return False
        return not self._is_writable() and not os.path.exists(f"{self.path}-wal")

    def _is_writable(self) -> bool:
        return os.access(self.folder, os.W_OK) and os.access(self.path, os.W_OK)

    def _format(self) -> int:
        application, version, tables = self.rows(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        )[0]
        if application != APPLICATION_ID and (tables or version):
            raise CannotRun(*_DAMAGED, str(self.path))
        if version > len(MIGRATIONS):
            problem = f"was written by a newer recrash (format {version}, not {len(MIGRATIONS)})"
            raise CannotRun(problem, f"Upgrade recrash, {_ELSEWHERE}", str(self.path))
        return int(version)

    def _migrate(self) -> None:
        version = self._format()
        # In WAL mode this loses nothing to a killed process, and never corrupts on power loss.
        is_local = self._locking is Locking.SHARED_MEMORY
        self.rows(f"PRAGMA synchronous = {'NORMAL' if is_local else 'FULL'}")
        if version == len(MIGRATIONS):
            return
        if self._is_writable():
            self._choose_journal()
            self._upgrade()
        else:
            self._migrate_a_copy()

    def _migrate_a_copy(self) -> None:
        """Migrate a temporary copy of a read-only store of an earlier format, and read that."""
        with closing(self._connection) as original:
            self._connection = sqlite3.connect("", isolation_level=None)
            original.backup(self._connection)
        self._upgrade()
        self.rows("PRAGMA query_only = true")

    def _upgrade(self) -> None:
        with self.transaction():
            found = self._format()  # another process may have been first
            for version, migration in enumerate(MIGRATIONS[found:], found + 1):
                for statement in migration.split(";\n"):
                    self.rows(statement)
                if found:
                    from recrash.store.migrations import REWRITES

                    for rewrite in REWRITES.get(version, ()):
                        rewrite(self)
            self.rows(f"PRAGMA application_id = {APPLICATION_ID}")
            self.rows(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _choose_journal(self) -> None:
        """Set the journal and vacuum modes, and try again while the store is busy.

        SQLite's busy timeout does not cover two processes that switch at the same moment.
        """
        deadline = time.monotonic() + _PATIENCE
        while True:
            try:
                # So that pruning shrinks the file. It takes effect only before the first write.
                self._connection.execute("PRAGMA auto_vacuum = FULL")
                if self._locking is Locking.SHARED_MEMORY:
                    self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


def dumps(record: Any) -> str:
    return to_json(record, separators=(",", ":"))


def loads(record: type[T], text: str) -> T:
    return from_plain(record, json.loads(text))


def _check_sqlite() -> None:
    """Raise CannotRun if SQLite is too old, or lacks its JSON functions.

    Python may use the system's SQLite, and a missing feature would look like a damaged store.
    """
    with closing(sqlite3.connect(":memory:")) as connection, suppress(sqlite3.OperationalError):
        connection.execute("SELECT json(0)")
        if sqlite3.sqlite_version_info >= _OLDEST_SQLITE:
            return
    raise CannotRun(
        f"the store needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later with its JSON"
        f" functions, which this Python lacks (it has {sqlite3.sqlite_version})",
        "Install recrash with a Python that brings its own SQLite, such as uv's or conda's.",
    )


def _bound(sql: str, values: Iterable[Any]) -> tuple[Any, ...] | dict[str, Any]:
    """Return the values to bind to a statement: by name if it uses ?1, or else by position.

    Python 3.12.0 to 3.12.3 take ?1 for a name, and warn unless it is bound as one.
    """
    storable = tuple(map(_storable, values))
    return {str(n): value for n, value in enumerate(storable, 1)} if "?1" in sql else storable


def _storable(value: Any) -> Any:
    """Return a value in a form that SQLite accepts.

    It refuses the surrogates of a file name that is not UTF-8, and a number past 64 bits.
    """
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="backslashreplace").decode()
    if isinstance(value, int) and abs(value) > _LARGEST_INTEGER:
        return _LARGEST_INTEGER if value > 0 else -_LARGEST_INTEGER
    return value
