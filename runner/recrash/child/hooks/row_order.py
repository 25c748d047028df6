"""Reverses the rows of each query that asks for no order, in sqlite3, psycopg and PyMySQL."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

tools: Any = None  # the helper sets it

_QUOTED = r"'[^']*'|\"[^\"]*\"|`[^`]*`|--[^\n]*|/\*.*?\*/"
# Drivers and frameworks rely on the order of a database's system tables.
_OF_THE_SYSTEM = r"\b(sqlite_master|sqlite_schema|pragma_\w+|pg_\w+|information_schema)\b"
_setting = ["idle"]


def install(setting: str) -> None:
    _setting[:] = [setting]
    tools.when_imported("sqlite3", _watch_sqlite)
    tools.when_imported("psycopg", _watch_psycopg)
    tools.when_imported("psycopg2", _watch_psycopg2)
    tools.when_imported("pymysql.cursors", lambda module: _reverse_rows_of(module.Cursor))


def _asks_for_no_order(query: Any) -> bool:
    re = __import__("re")
    text = query.decode("latin-1") if type(query) is bytes else query
    if type(text) is not str or re.search(_OF_THE_SYSTEM, text, re.I):
        return False
    text = re.sub(_QUOTED, " ", text, flags=re.S)
    is_select = re.match(r"[\s(]*(select|with)\b.*\bfrom\b", text, re.I | re.S)
    changes = re.search(r"\b(insert|delete)\b|\bupdate\b.*\bset\b", text, re.I | re.S)
    # An order in a subquery or a window mostly survives, and a program may well count on that.
    return bool(is_select and not changes and not re.search(r"\border\s+by\b", text, re.I))


def _is_reversed(query: Any) -> bool:
    frame = tools.shared("sites").own_caller(sys._getframe())
    if not (frame and _asks_for_no_order(query)):
        return False
    split = tools.split_of("row_order")
    if split:
        split.report(frame, lambda: query)
    return bool((split.setting_at(frame, _setting[0]) if split else _setting[0]) == "reversed")


def _reverse_rows_of(kind: Any, is_async: bool = False) -> Any:
    """Patch a cursor class to fetch all rows of an unordered query, and return them reversed."""
    execute, fetchall = kind.execute, kind.fetchall
    kept = __import__("weakref").WeakKeyDictionary()  # the rows that are left, the next one last

    def execute_and_keep(cursor: Any, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        kept.pop(cursor, None)
        result = execute(cursor, *arguments, **keywords)
        if arguments and cursor.description and tools.aside(_is_reversed, arguments[0]):
            kept[cursor] = fetchall(cursor)
        return result

    async def execute_and_keep_async(cursor: Any, *arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        kept.pop(cursor, None)
        result = await execute(cursor, *arguments, **keywords)
        if arguments and cursor.description and tools.aside(_is_reversed, arguments[0]):
            kept[cursor] = await fetchall(cursor)
        return result

    def take(cursor: Any, count: int) -> Any:
        rows = kept[cursor]
        left = max(0, len(rows) - count)
        kept[cursor] = rows[:left]
        return rows[left:][::-1]

    def each_row(cursor: Any) -> Any:
        while kept.get(cursor):
            yield take(cursor, 1)[0]

    def following(cursor: Any) -> Any:
        __tracebackhide__ = True
        return next(each_row(cursor))

    def many(cursor: Any, size: int | None = None) -> Any:
        return take(cursor, size or cursor.arraysize)

    def if_kept(ours: Callable[..., Any], theirs: Any) -> Callable[..., Any]:
        def call(cursor: Any, *arguments: Any, **keywords: Any) -> Any:
            __tracebackhide__ = True
            return (ours if cursor in kept else theirs)(cursor, *arguments, **keywords)

        return call

    fetches: dict[str, Callable[..., Any]] = {
        "fetchall": lambda cursor: take(cursor, sys.maxsize),
        "fetchone": lambda cursor: next(each_row(cursor), None),
        "fetchmany": many,
        "__iter__": each_row,
        "__next__": following,
    }
    if is_async:
        fetches = _as_async(fetches)
    kind.execute = execute_and_keep_async if is_async else execute_and_keep
    for name in (name for name in fetches if hasattr(kind, name)):
        setattr(kind, name, if_kept(fetches[name], getattr(kind, name)))
    return kind


def _as_async(fetches: dict[str, Callable[..., Any]]) -> dict[str, Callable[..., Any]]:
    """Return the fetching methods of an async cursor, given those of an ordinary one."""

    def awaitable(fetch: Callable[..., Any]) -> Callable[..., Any]:
        async def call(*arguments: Any, **keywords: Any) -> Any:
            return fetch(*arguments, **keywords)

        return call

    async def each_row(cursor: Any) -> Any:
        for row in fetches["__iter__"](cursor):
            yield row

    async def following(cursor: Any) -> Any:
        for row in fetches["__iter__"](cursor):
            return row
        raise StopAsyncIteration

    named = {name: awaitable(each) for name, each in fetches.items() if name.startswith("fetch")}
    return {**named, "__aiter__": each_row, "__anext__": following}


def _watch_psycopg(psycopg: Any) -> None:
    _reverse_rows_of(psycopg.Cursor)
    _reverse_rows_of(psycopg.AsyncCursor, is_async=True)


class _Subclasses(dict):  # type: ignore[type-arg]
    """A cache of row-reversing subclasses, for compiled cursor classes that cannot be patched."""

    def __missing__(self, kind: Any) -> Any:
        self[kind] = _reverse_rows_of(type(kind.__name__, (kind,), {}))
        return self[kind]


def _watch_sqlite(sqlite: Any) -> None:
    real_connect, cursors = sqlite.connect, _Subclasses()

    def connect(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        base = keywords.get("factory", sqlite.Connection)

        def cursor(connection: Any, factory: Any = sqlite.Cursor) -> Any:
            __tracebackhide__ = True
            return base.cursor(connection, cursors[factory] if type(factory) is type else factory)

        def execute(connection: Any, *query: Any) -> Any:
            __tracebackhide__ = True
            return connection.cursor().execute(*query)

        if base is sqlite.Connection and len(arguments) < 6:
            methods = {"cursor": cursor, "execute": execute}
            keywords["factory"] = type(base.__name__, (base,), methods)
        return real_connect(*arguments, **keywords)

    sqlite.dbapi2.connect = tools.replace(sqlite, "connect", connect)


def _watch_psycopg2(psycopg2: Any) -> None:
    real_connect, cursors, compiled = psycopg2.connect, _Subclasses(), psycopg2.extensions

    def connect(*arguments: Any, **keywords: Any) -> Any:
        __tracebackhide__ = True
        connection = real_connect(*arguments, **keywords)
        connection.cursor_factory = cursors[connection.cursor_factory or compiled.cursor]
        return connection

    tools.replace(psycopg2, "connect", connect)
