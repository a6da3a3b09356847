"""People and their records, each sealed under the device key and bound to its owner's ID.

Nothing derived from a name is stored outside a seal, so the index of names is built in memory. It stays true because
a state folder has one writer at a time. Methods that write are called inside a transaction.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import msgpack

from device.access.rules import DEFAULT_GROUP
from device.errors import DoorvaultError
from device.store import names
from device.store.database import FILLER, Database
from device.store.keys import Damaged, Keys
from device.stored_fields import StoredFields


@dataclass(frozen=True)
class Person(StoredFields):
    id: str
    name: str
    added: float
    traits: list[str] = field(default_factory=list)
    """What their record holds; empty until they enrol."""
    groups: list[str] = field(default_factory=list)
    """IDs. One whose group has been deleted counts for nothing."""
    starts: str | None = None
    ends: str | None = None
    """The first and last day, in ISO form."""
    renewed: float | None = None
    """When they were last given a new end date after the old one had passed. That begins a new pass."""
    suspended: bool = False
    suspended_by_roster: bool = False
    """The suspension is a roster's, so a roster may end it. An administrator's is ended only by an administrator."""
    member: str | None = None
    consent: dict[str, Any] | None = None
    """When it was recorded, and by whom."""
    fob: bytes | None = field(default=None, repr=False)
    code: bytes | None = field(default=None, repr=False)
    """These two are keyed hashes."""
    code_digits: int = 0
    pin: bool = False
    """Their vault needs a PIN, which is stored nowhere."""
    vault: str | None = None
    """Differs after each enrolment, so that a restore can tell an old record from the present one."""
    damaged: bool = False
    """The profile would not unseal. The ID stands in for the name, so that the person can still be revoked."""


class People:
    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys
        self._index: dict[str, Person] | None = None

    def everyone(self) -> list[Person]:
        with self._database.exclusive():
            return [person for _, person in sorted(self._by_name().items())]

    def named(self, name: str) -> Person | None:
        with self._database.exclusive():
            return self._by_name().get(names.key(name))

    def get(self, person_id: str) -> Person | None:
        rows = self._database.run("SELECT id, profile FROM people WHERE id = ?", (person_id,))
        return self._open(*rows[0]) if rows else None

    def new(self, name: str) -> Person:
        """Not stored until it is saved."""
        return Person(secrets.token_hex(16), names.clean(name), time.time(), groups=[DEFAULT_GROUP])

    def digest(self, entry: str) -> bytes:
        return self._keys.tag("fob or code", entry)

    def holder(self, entry: str, kinds: Sequence[str] = ("fob", "code")) -> Person | None:
        """Whose fob or code this is. The digests are keyed, so the time that comparing them takes tells nothing."""
        digest = self.digest(entry)
        with self._database.exclusive():
            holders = (one for one in self._by_name().values() for kind in kinds if getattr(one, kind) == digest)
            return next((self.get(person.id) for person in holders), None)

    def save(self, person: Person) -> None:
        if person.damaged:
            raise DoorvaultError(f"the profile of {person.id} is damaged; revoke them and enrol them again")
        namesake = self.named(person.name)
        if namesake and namesake.id != person.id:
            raise DoorvaultError(f"there is already someone called {namesake.name}")
        old = self.get(person.id)
        if old and old.ends and old.ends != person.ends and old.ends < date.today().isoformat():
            person = replace(person, renewed=time.time())
        self._unindex(person.id)
        profile = {name: value for name, value in person.to_fields().items() if name not in ("id", "damaged")}
        self._database.run(
            f"INSERT INTO people VALUES (?, {FILLER}, ?) ON CONFLICT (id) DO UPDATE SET profile = excluded.profile",
            (person.id, self._keys.seal(msgpack.packb(profile), f"profile of {person.id}")),
        )
        self._by_name()[names.key(person.name)] = person

    def erase(self, person_id: str) -> None:
        self._unindex(person_id)
        self._database.run("DELETE FROM records WHERE id = ?", (person_id,))
        self._database.run("DELETE FROM people WHERE id = ?", (person_id,))
        self._database.run("INSERT OR REPLACE INTO tombstones VALUES (?, ?)", (person_id, time.time()))

    def record(self, person_id: str) -> bytes | None:
        """Raises Damaged."""
        rows = self._database.run("SELECT record FROM records WHERE id = ?", (person_id,))
        return self._keys.unseal(rows[0][0], f"record of {person_id}") if rows else None

    def enrolled(self) -> list[str]:
        """The IDs that have a record."""
        return [person_id for (person_id,) in self._database.run("SELECT id FROM records")]

    def set_record(self, person_id: str, record: bytes) -> None:
        sealed = self._keys.seal(record, f"record of {person_id}")
        self._database.run(f"INSERT OR REPLACE INTO records VALUES (?, {FILLER}, ?)", (person_id, sealed))

    def _open(self, person_id: str, sealed: bytes) -> Person:
        try:
            profile = msgpack.unpackb(self._keys.unseal(sealed, f"profile of {person_id}"))
        except Damaged:
            return Person(person_id, person_id, 0.0, damaged=True)
        return Person.from_fields(profile | {"id": person_id})

    def _by_name(self) -> dict[str, Person]:
        if self._index is None:
            rows = self._database.run("SELECT id, profile FROM people")
            self._index = {names.key(person.name): person for person in (self._open(*row) for row in rows)}
        return self._index

    def _unindex(self, person_id: str) -> None:
        self._database.on_rollback(self.drop_index)
        if old := self.get(person_id):
            self._by_name().pop(names.key(old.name), None)
            if old.damaged:  # It may have been indexed under its real name before the damage.
                self.drop_index()

    def drop_index(self) -> None:
        self._index = None
