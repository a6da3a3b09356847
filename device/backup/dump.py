"""Copying a live database row by row, and building a database from that copy.

SQLite's own backup either shuts the writer out for the whole copy or starts again at each write. Here the large
tables, of records and of events, are read in short batches between which the door can write. One last read transaction
takes all other tables and whatever changed meanwhile, so the result is the database as it stood at that moment.
Nothing is staged in memory or on a disk.

A dump is a stream of msgpack pairs: an SQL statement, and the rows to run it with.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgpack

from device.errors import DoorvaultError
from device.store.database import FILLER, PAGE_BYTES, readable_text

EVENTS_A_BATCH, RECORDS_A_BATCH, ROWS_A_BATCH = 1000, 16, 500
RECORD_TABLES = ("records", "enrolments")
BUSY_SECONDS = 60

Step = tuple[str, Sequence[Sequence[Any]]]


@contextmanager
def reading(database: Path) -> Iterator[sqlite3.Connection]:
    """A connection that needs no key, and that holds a lock only while a statement or transaction runs."""
    try:
        # It opens for writing because, after a crash, whoever comes first has to roll the journal back.
        uri = f"{database.as_uri()}?mode=rw"
        sql = sqlite3.connect(uri, timeout=BUSY_SECONDS, uri=True, isolation_level=None, check_same_thread=False)
        with closing(sql):
            sql.text_factory = readable_text
            sql.execute("PRAGMA cell_size_check=ON")
            yield sql
    except sqlite3.Error as error:
        raise DoorvaultError(f"cannot copy from {database}: {error}") from None


def dump(database: Path) -> Iterator[bytes]:
    """No lock is held between two items, so the consumer may be as slow as it likes."""
    with reading(database) as sql:
        yield from map(msgpack.packb, _steps(sql))


def load(parts: Iterable[bytes], database: Path) -> None:
    """Builds a new database from a dump, which may be cut into parts anywhere."""
    database.touch(mode=0o600, exist_ok=False)
    steps = msgpack.Unpacker()
    try:
        with closing(sqlite3.connect(database, isolation_level=None)) as sql:
            sql.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # An uploaded dump must not reach any other file.
            for pragma in (f"page_size={PAGE_BYTES}", "journal_mode=OFF", "synchronous=FULL", "secure_delete=ON"):
                sql.execute(f"PRAGMA {pragma}")
            sql.execute("BEGIN")
            for part in parts:
                steps.feed(part)
                for statement, rows in steps:
                    for row in rows:
                        sql.execute(statement, row)
            sql.execute("COMMIT")
    except (sqlite3.Error, msgpack.UnpackException, ValueError, TypeError) as error:
        raise DoorvaultError(f"cannot build the database from the backup: {error}") from None


def _steps(sql: sqlite3.Connection) -> Iterator[Step]:
    schema = _schema(sql)
    yield from ((statement, [()]) for kind, _, statement in schema if kind != "trigger")
    yield f"PRAGMA user_version={sql.execute('PRAGMA user_version').fetchone()[0]}", [()]

    tables = [name for kind, name, _ in schema if kind == "table"]
    copied = {table: _record_versions(sql, table) for table in RECORD_TABLES if table in tables}
    for table, versions in copied.items():
        yield from (_records(sql, table, batch) for batch in _batches(list(versions), RECORDS_A_BATCH))
    last = 0
    while len((events := _events(sql, last, EVENTS_A_BATCH))[1]) == EVENTS_A_BATCH:
        yield events
        last = events[1][-1][0]

    sql.execute("BEGIN")
    if _schema(sql) != schema:
        raise DoorvaultError("the database was upgraded during the backup; make the backup again")
    final: list[Step] = [
        *(step for table, versions in copied.items() for step in _changed_records(sql, table, versions)),
        ("DELETE FROM events WHERE ?1 IS NULL OR seq < ?1", sql.execute("SELECT min(seq) FROM events").fetchall()),
        _events(sql, last, -1),
        *(_rows(sql, name) for name in tables if name not in (*RECORD_TABLES, "events")),
    ]
    sql.execute("COMMIT")
    yield from ((statement, batch) for statement, rows in final for batch in _batches(rows, ROWS_A_BATCH))
    yield from ((statement, [()]) for kind, _, statement in schema if kind == "trigger")


def _schema(sql: sqlite3.Connection) -> list[tuple[str, str, str]]:
    return sql.execute("SELECT type, name, sql FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'").fetchall()


def _record_versions(sql: sqlite3.Connection, table: str) -> dict[str, int]:
    """A record is changed only by INSERT OR REPLACE, which gives its row a higher rowid."""
    return dict(sql.execute(f"SELECT id, rowid FROM {table}"))


def _changed_records(sql: sqlite3.Connection, table: str, copied: dict[str, int]) -> Iterator[Step]:
    present = _record_versions(sql, table)
    yield f"DELETE FROM {table} WHERE id = ?", [(person,) for person in copied.keys() - present.keys()]
    yield from (_records(sql, table, [person]) for person, version in present.items() if copied.get(person) != version)


def _records(sql: sqlite3.Connection, table: str, people: Sequence[str]) -> Step:
    return _rows(sql, table, f"WHERE id IN ({', '.join('?' * len(people))})", people)


def _events(sql: sqlite3.Connection, after: int, limit: int) -> Step:
    return _rows(sql, "events", "WHERE seq > ? ORDER BY seq LIMIT ?", (after, limit))


def _rows(sql: sqlite3.Connection, table: str, condition: str = "", values: Sequence[object] = ()) -> Step:
    """The step that inserts these rows. A filler column holds only zeros, so it is made afresh and not copied."""
    columns = [name for (name,) in sql.execute("SELECT name FROM pragma_table_info(?)", (table,))]
    wanted = ", ".join(f'"{column}"' for column in columns if column != "filler")
    places = ", ".join(FILLER if column == "filler" else "?" for column in columns)
    rows = sql.execute(f'SELECT {wanted} FROM "{table}" {condition}', values).fetchall()
    return f'INSERT OR REPLACE INTO "{table}" VALUES ({places})', rows


def _batches(items: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    return (items[start : start + size] for start in range(0, len(items), size))
