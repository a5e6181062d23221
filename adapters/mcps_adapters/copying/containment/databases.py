"""SQLite connections for copies of an env, which read the real database and never change it."""

import os
import sqlite3
from collections.abc import Callable
from typing import Any

Authorizer = Callable[..., int]
_HARMLESS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_SKIPPED = {sqlite3.SQLITE_CREATE_INDEX, sqlite3.SQLITE_CREATE_TABLE, sqlite3.SQLITE_PRAGMA}
_SKIPPED |= {sqlite3.SQLITE_SAVEPOINT, sqlite3.SQLITE_TRANSACTION}


class TableUse:
    """The tables that copies read and fill. Inserts can be dropped unless a table is both."""

    def __init__(self) -> None:
        self._filled, self._read = set[str](), set[str]()

    def judge(self, action: int, table: str | None) -> int | None:
        """The answer of an SQLite authorizer, or `None` if the statement cannot be simulated."""
        name = table or ""
        if action in _HARMLESS:
            return sqlite3.SQLITE_OK
        if action == sqlite3.SQLITE_PRAGMA and name.endswith(("_info", "_list")):
            return sqlite3.SQLITE_OK
        if action in _SKIPPED:
            return sqlite3.SQLITE_IGNORE
        if action not in (sqlite3.SQLITE_READ, sqlite3.SQLITE_INSERT):
            return None
        is_read = action == sqlite3.SQLITE_READ
        if not name.startswith("sqlite_"):  # the schema
            (self._read if is_read else self._filled).add(name)
        if self._read & self._filled:
            return None
        return sqlite3.SQLITE_OK if is_read else sqlite3.SQLITE_IGNORE


class _Shared(sqlite3.Connection):
    def close(self) -> None:
        """Stay open, as the other copies still need the connection."""


def is_handle(kind: type) -> bool:
    return issubclass(kind, sqlite3.Connection | sqlite3.Cursor)


def is_stand_in(value: object) -> bool:
    return isinstance(value.connection if isinstance(value, sqlite3.Cursor) else value, _Shared)


def file_of(connection: sqlite3.Connection) -> str:
    """The database's path. It is empty if that is in memory, closed, or another thread's."""
    try:
        (cursor := connection.cursor()).row_factory = None
        return cursor.execute("PRAGMA database_list").fetchall()[0][2]
    except sqlite3.Error:
        return ""


def stand_in(real: Any, authorizer: Callable[[str], Authorizer]) -> object | None:
    """Another connection or cursor, unless the database is in memory."""
    if isinstance(real, sqlite3.Cursor):
        other: Any = stand_in(real.connection, authorizer)
        return other and other.cursor()
    if isinstance(real, _Shared):
        return real
    if not (path := file_of(real)):
        return None
    other = sqlite3.connect(path, factory=_Shared, check_same_thread=False)
    other.row_factory, other.text_factory = real.row_factory, real.text_factory
    return _restricted(other, authorizer(path))


def connect(
    real: Callable[..., sqlite3.Connection],
    authorizer: Callable[[str], Authorizer],
    database: Any,
    *arguments: object,
    **options: object,
) -> sqlite3.Connection:
    """As `sqlite3.connect`, which is `real`. A database that does not exist stays in memory."""
    name = os.fsdecode(database)
    if not os.path.exists(name.removeprefix("file:").partition("?")[0]):
        return real(":memory:", *arguments, **options)
    return _restricted(real(database, *arguments, **options), authorizer(name))


def _restricted(connection: sqlite3.Connection, authorizer: Authorizer) -> sqlite3.Connection:
    connection.set_authorizer(authorizer)
    connection.set_trace_callback(None)  # a trial would take a skipped statement for a write
    return connection
