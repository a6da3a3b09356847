"""The database, opened with its key."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from device.errors import DoorvaultError
from device.schema.events import EventDetail, Kind
from device.store.audit import Audit
from device.store.database import Database, StoreFault
from device.store.duress import Duress
from device.store.folder import Folder
from device.store.keys.derived import KEY_BYTES, Keys
from device.store.keys.file import load_key, save_key
from device.store.migrations import migrations
from device.store.pending import PendingLockings
from device.store.people import People
from device.store.rulebook import Rulebook
from device.store.site import SiteStore


class Store:
    """A door's people, rules and log. A change and its audit event share one `transaction`.

    Only the holder of the folder's lock opens it writable.
    """

    def __init__(self, folder: Folder, *, writable: bool) -> None:
        folder.require()
        self.folder = folder
        self.keys = keys = Keys(load_key(folder.key))
        self.database = Database(folder.database, migrations(keys), writable=writable)
        self.transaction = self.database.transaction
        self.rules = Rulebook(self.database, keys, PendingLockings(folder.root))
        self.people = People(self.database, keys, self.rules)
        self.audit = Audit(self.database, keys)
        self.duress = Duress(self.database, self.audit)
        self.site = SiteStore(self.database, keys)
        check = self.database.fact("key check")
        if check is None and not self.database.run("SELECT 1 FROM people UNION ALL SELECT 1 FROM events LIMIT 1"):
            if not writable:
                raise DoorvaultError(f"{folder.database} is empty; run `doorvault init`")
            with self.transaction():
                self.database.set_fact("key check", keys.tag("key check"))
                self.audit.begin()
                self.audit.append(Kind.CREATED)
        elif check != keys.tag("key check"):
            raise DoorvaultError(f"the device key is not the one that {folder.database} was sealed under")

    @classmethod
    def create(cls, folder: Folder, key_source: str = "file") -> Store:
        """Keeps whatever exists. A database that has lost its key gets no new one, which could only hide the loss."""
        if not folder.database.exists():
            if not folder.key.exists():
                save_key(folder.key, os.urandom(KEY_BYTES), key_source)
            folder.database.touch(mode=0o600)  # SQLite gives the journal the same mode.
        return cls(folder, writable=True)

    @contextmanager
    def replacing(self) -> Iterator[None]:
        """For committing a restore under a running daemon, whose threads wait and then find the new store.

        If the files cannot be moved into place the store stays closed, so nothing is written that a restart would lose.
        """
        with self.database.exclusive():
            self.database.close()
            self.people.drop_index()
            try:
                yield
            finally:
                self.folder.take_restored()
                self.keys.rekey(load_key(self.folder.key))
                self.database.open(writable=True)

    def save_pending_lockings(self) -> None:
        """Stores the commands to lock that the disk refused earlier."""
        with self.database.exclusive():
            for locking in self.rules.pending.all():
                with self.transaction():
                    self.rules.lock(locking)
                    self.audit.append(locking, detail=EventDetail(reason="ordered while the disk could not be written"))
                try:
                    self.rules.pending.remove(locking)
                except OSError as error:
                    raise StoreFault(f"{error.filename}: {error.strerror}") from None

    def close(self) -> None:
        self.database.close()
