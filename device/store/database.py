"""One SQLite connection, shared by threads, with durable transactions and a versioned schema."""

import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from device.errors import DoorvaultError

PAGE_BYTES = 4096

# secure_delete zeroes the pages and cells that SQLite frees, but not the stale copies that rebalancing leaves in a
# b-tree page's unused middle. A page-long filler in front pushes each sealed value out to overflow pages, which never
# move and are zeroed whole.
FILLER = f"zeroblob({PAGE_BYTES})"

Migration = Callable[["Database"], None]


class StoreFault(DoorvaultError):
    """The disk is full, read-only or failing. The change that met it was not made."""


def readable_text(raw: bytes) -> str:
    """Text that damage has made invalid must fail its tag, not the whole query."""
    return raw.decode(errors="replace")


class Database:
    """A door's SQLite file. Only the holder of the folder's lock opens it writable, and only then is it migrated."""

    def __init__(self, path: Path, migrations: Sequence[Migration], *, writable: bool) -> None:
        """Migration n takes a database from version n to n + 1."""
        self._path = path
        self._migrations = migrations
        self._mutex = threading.RLock()
        self._undo: list[Callable[[], None]] = []
        self.open(writable=writable)

    def open(self, *, writable: bool) -> None:
        """After `close` too, for the file that is at the path by then."""
        path = self._path
        with self.exclusive():
            # Readers open for writing too: after a crash, whoever comes first has to roll the journal back.
            self._sql = sqlite3.connect(
                f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False
            )
            self._sql.text_factory = readable_text
            version = self._sql.execute("PRAGMA user_version").fetchone()[0]
            if version > len(self._migrations):
                raise DoorvaultError(f"{path} was written by a newer doorvault (schema {version}); upgrade doorvault")
            if version < len(self._migrations) and not writable:
                self._move_to_memory()
            # A rollback journal is emptied by the commit itself. A write-ahead log would keep erased bytes.
            for pragma in (f"page_size={PAGE_BYTES}", "journal_mode=TRUNCATE", "synchronous=FULL", "secure_delete=ON"):
                self._sql.execute(f"PRAGMA {pragma}")
            self._sql.execute("PRAGMA temp_store=MEMORY")
            self._sql.execute("PRAGMA foreign_keys=ON")
            self._migrate(version)
            self._sql.execute(f"PRAGMA query_only={int(not writable)}")

    def _move_to_memory(self) -> None:
        """A reader migrates a private copy, since an older doorvault may hold the lock and be using the file."""
        copy = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        copy.text_factory = readable_text
        with closing(self._sql) as file:
            file.backup(copy)
        self._sql = copy

    def _migrate(self, version: int) -> None:
        if version < len(self._migrations):
            with self.transaction():
                for migration in self._migrations[self.run("PRAGMA user_version")[0][0] :]:
                    migration(self)
                self.run(f"PRAGMA user_version={len(self._migrations)}")

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """No other thread of this process reads or writes meanwhile."""
        with self._mutex:
            try:
                yield
            except sqlite3.Error as error:
                raise StoreFault(f"{self._path.name}: {error}") from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing, and on the disk when it ends. An inner transaction is part of the outer one."""
        with self.exclusive():
            if self._sql.in_transaction:
                yield
                return
            self._sql.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._sql.execute("COMMIT")
            except BaseException:
                for undo in reversed(self._undo):
                    undo()
                self._sql.rollback()
                raise
            finally:
                self._undo.clear()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of a transaction that is undone if it fails, while the rest goes on."""
        with self.transaction():
            self._sql.execute("SAVEPOINT part")
            earlier = len(self._undo)
            try:
                yield
            except BaseException:
                while len(self._undo) > earlier:
                    self._undo.pop()()
                if self._sql.in_transaction:
                    self._sql.execute("ROLLBACK TO part")
                raise
            finally:
                if self._sql.in_transaction:
                    self._sql.execute("RELEASE part")

    def on_rollback(self, undo: Callable[[], None]) -> None:
        self._undo.append(undo)

    def run(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        with self.exclusive():
            return self._sql.execute(statement, values).fetchall()

    def fact(self, name: str) -> Any:
        rows = self.run("SELECT value FROM facts WHERE name = ?", (name,))
        return rows[0][0] if rows else None

    def set_fact(self, name: str, value: bytes | float) -> None:
        self.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

    def close(self) -> None:
        with self.exclusive():
            self._sql.close()
