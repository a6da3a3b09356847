"""People and their records, each sealed under the device key and bound to its owner's ID.

Nothing derived from a name is stored outside a seal, so the index of names is built in memory. It stays true because
a state folder has one writer at a time. Methods that write are called inside a transaction.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Sequence
from datetime import date

import msgpack
from pydantic import Field

from device import names
from device.access.rules import DEFAULT_GROUP
from device.errors import DoorvaultError
from device.schema.message import Stored
from device.schema.people import Consent
from device.schema.samples import FINGER
from device.store.database import FILLER, Database
from device.store.keys.derived import Damaged, Keys

ROSTER_USED = "roster used"
"""The name of the stored fact that a roster has been applied to this door."""
MARKED_BY_ROSTER = "marked suspended by the roster"
"""The name of a stored fact: the IDs of those whom a roster's `suspended` column suspended, separated by spaces."""


class Person(Stored):
    """A person's profile: all that is known of them apart from their biometric record."""

    id: str
    name: str
    added: float
    traits: list[str] = Field(default_factory=list)
    """What their record holds; empty until they enrol."""
    groups: list[str] = Field(default_factory=list)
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
    consent: Consent | None = None
    fob: bytes | None = None
    code: bytes | None = None
    """The fob and the code are stored as keyed hashes."""
    code_digits: int = 0
    pin: bool = False
    """Their vault needs a PIN, which is stored nowhere."""
    vault: str | None = None
    """Differs after each enrolment, so that a restore can tell an old record from the present one."""
    vault_bits: int | None = None
    """The estimated strength of their record, if it has a sketch lock."""
    damaged: bool = False
    """The profile would not unseal. The ID stands in for the name, so that the person can still be revoked."""

    @property
    def old_vault(self) -> bool:
        """Whether their finger is still in a polynomial vault, as version 0.1.0 made them."""
        return FINGER in self.traits and self.vault_bits is None


class People:
    """The people of one door, with an index of their names."""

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
        """A new person, who is not stored until they are saved."""
        return Person(id=secrets.token_hex(16), name=names.clean(name), added=time.time(), groups=[DEFAULT_GROUP])

    def digest(self, entry: str) -> bytes:
        return self._keys.tag("fob or code", entry)

    def holder(self, entry: str, kinds: Sequence[str] = ("fob", "code")) -> Person | None:
        """Whose fob or code this is. The digests are keyed, so the time that comparing them takes tells nothing."""
        digest = self.digest(entry)
        with self._database.exclusive():
            holders = (one for one in self._by_name().values() for kind in kinds if getattr(one, kind) == digest)
            return next((self.get(person.id) for person in holders), None)

    def require_distinct(self, person: Person, *, check_number: bool = True) -> None:
        """Refuses a person who has someone else's name or member number."""
        namesake = self.named(person.name)
        if namesake and namesake.id != person.id:
            raise DoorvaultError(f"there is already someone called {namesake.name}")
        for other in self.everyone() if person.member and check_number else ():
            if other.id != person.id and (other.member or "").casefold() == (person.member or "").casefold():
                raise DoorvaultError(f"{other.name} already has the member number {person.member}")

    def save(self, person: Person, *, check_number: bool = True) -> None:
        """A roster checks all of its member numbers at once, which is much faster than one at a time."""
        if person.damaged:
            raise DoorvaultError(f"the profile of {person.id} is damaged; revoke them and enrol them again")
        old = self.get(person.id)
        self.require_distinct(person, check_number=check_number and person.member != (old and old.member))
        if old and old.ends and old.ends != person.ends and old.ends < date.today().isoformat():
            person = person.changed(renewed=time.time())
        self._unindex(person.id)
        profile = person.model_dump(exclude={"id", "damaged"})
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
        """The person's packed biometric record, if they have one. Raises Damaged."""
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
            return Person(id=person_id, name=person_id, added=0.0, damaged=True)
        return Person.model_validate(profile | {"id": person_id})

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
