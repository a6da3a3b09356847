"""People and their records, each sealed under the device key and bound to its owner's ID.

Nothing derived from a name is stored outside a seal, so the index of names is built in memory. It stays true because
a state folder has one writer at a time. Methods that write are called inside a transaction.
"""

import secrets
import time
from collections.abc import Iterable, Sequence
from datetime import date

from device import names
from device.access.fob_numbers import FobNumber, presented_fob
from device.access.rules import DEFAULT_GROUP
from device.errors import DoorvaultError
from device.schema.fobs import FobFormat
from device.schema.profile import Fob, Person
from device.store.database import FILLER, Database
from device.store.keys.derived import Damaged, Keys, keyed_tag
from device.store.removals import Removals
from device.store.rulebook import FOB_KEY, Rulebook
from device.store.site import HUB

ROSTER_USED = "roster used"
"""The name of the stored fact that a roster has been applied to this door."""
MARKED_BY_ROSTER = "marked suspended by the roster"
"""The name of a stored fact: the IDs of those whom a roster's `suspended` column suspended, separated by spaces."""
USES = "uses of "
"""With a visitor's ID, the name of the stored fact that counts their entries at this door."""


class People:
    """The people of one door, with an index of their names."""

    def __init__(self, database: Database, keys: Keys, rules: Rulebook) -> None:
        self._database, self._rules = database, rules
        self._keys = keys
        self.removals = Removals(database, keys)
        self._index: dict[str, dict[str, Person]] | None = None
        self._ids_by_digest: dict[bytes, list[str]] | None = None

    def everyone(self) -> list[Person]:
        with self._database.exclusive():
            by_name = self._by_name()
            return [person for key in sorted(by_name) for person in _by_number(by_name[key].values())]

    def called(self, name: str) -> list[Person]:
        with self._database.exclusive():
            return _by_number(self._by_name().get(names.key(name), {}).values())

    def named(self, text: str, member: str | None = None) -> Person | None:
        """The person with this name, member number or ID. Raises DoorvaultError if that could be several people.

        `member` chooses among people who share the name.
        """
        called, key = self.called(text), text.casefold()
        with self._database.exclusive():
            others = (one for namesakes in self._by_name().values() for one in namesakes.values())
            numbered = [one for one in others if key in (one.id, (one.member or "").casefold()) and one not in called]
        found = [*called, *numbered]
        if member:
            found = [one for one in found if (one.member or "").casefold() == member.casefold()] or found
        if len(found) < 2:
            return found[0] if found else None
        if numbered:
            ids = " or ".join(f"{one.id} for {one.name}" for one in found)
            raise DoorvaultError(f"{text} is one person's name and another's member number; give the ID {ids}")
        numbers = " or ".join(one.member or one.id for one in found)
        raise DoorvaultError(
            f"{len(found)} people are called {text}; give the member number {numbers} in place of the name"
        )

    def label(self, person: Person) -> str:
        """Their name, with their member number if someone else has the same name."""
        shared = any(other.id != person.id for other in self.called(person.name))
        return f"{person.name} ({person.member})" if shared and person.member else person.name

    def visitors(self) -> list[Person]:
        with self._database.exclusive():
            return [person for namesakes in self._by_name().values() for person in namesakes.values() if person.visit]

    def uses(self, person_id: str) -> int:
        """How often this door has let a visitor in."""
        return int(self._database.fact(USES + person_id) or 0)

    def count_use(self, person_id: str) -> None:
        self._database.set_fact(USES + person_id, self.uses(person_id) + 1)

    def get(self, person_id: str) -> Person | None:
        rows = self._database.run("SELECT id, profile FROM people WHERE id = ?", (person_id,))
        return self._open(*rows[0]) if rows else None

    def new(self, name: str) -> Person:
        """A new person, who is not stored until they are saved."""
        return Person(id=secrets.token_hex(16), name=names.clean(name), added=time.time(), groups=[DEFAULT_GROUP])

    def digest(self, entry: str) -> bytes:
        return keyed_tag(self.fob_key(), "fob or code", entry)

    def fob_key(self) -> bytes:
        """The key that fobs and codes are hashed under. The doors of a site share one."""
        return self._rules.value(FOB_KEY) or self._keys.tag_key

    def pin_digest(self, person_id: str, pin: str) -> bytes:
        """The hash of a fob's PIN, which differs between two people who have the same PIN."""
        return self.digest(f"PIN {pin} of {person_id}")

    def holder(
        self, entry: str | FobNumber, kinds: Sequence[str] = ("fob", "code"), site: FobFormat | None = None
    ) -> Person | None:
        """Whose fob or code a device has sent. Without the site's format, a fob is known only by its characters.

        The digests are keyed, so the time that the search takes tells nothing.
        """
        if "code" in kinds and isinstance(entry, str):
            digest = self.digest(entry)
            if person := next((one for one in self._with_digest(digest) if one.code == digest), None):
                return person
        if "fob" not in kinds:
            return None
        number = presented_fob(entry, site) if isinstance(entry, str) else entry
        return next((person for person, _ in self.fob_holders(number, site)), None)

    def fob_holders(self, number: FobNumber, site: FobFormat | None) -> list[tuple[Person, Fob]]:
        """The issued fobs that this number matches, each with its holder. A match of the characters comes first."""

        def matching(text: str | None) -> list[tuple[Person, Fob]]:
            digest = self.digest(text) if text else b""
            held = ((person, fob) for person in self._with_digest(digest) for fob in person.fobs)
            return [(person, fob) for person, fob in held if digest in (fob.number, fob.characters)]

        forms = [number.us_keys, *(number.padded_forms(site.reader) if site else ())]
        without_number = [(person, fob) for form in forms for person, fob in matching(form) if fob.number is None]
        return [*matching(number.by_characters), *matching(number.by_value), *without_number]

    def require_distinct(self, person: Person, *, check_number: bool = True) -> None:
        """Refuses a person who has someone else's member number, or their name without a number to tell them apart."""
        for namesake in self.called(person.name):
            if namesake.id != person.id and not (person.member and namesake.member):
                raise DoorvaultError(
                    f"there is already someone called {namesake.name}; to share a name, both need a member number"
                )
        for other in self.everyone() if person.member and check_number else ():
            if other.id != person.id and (other.member or "").casefold() == (person.member or "").casefold():
                raise DoorvaultError(f"{other.name} already has the member number {person.member}")

    def save(self, person: Person, *, by_roster: bool = False) -> None:
        """A roster checks all of its member numbers at once, which is much faster than one at a time.

        A fob that is taken away by anything but a roster is noted, so that no roster gives it back.
        """
        if person.damaged:
            raise DoorvaultError(f"the profile of {person.id} is damaged; revoke them and enrol them again")
        lasting = (person.groups, person.starts, person.ends, person.member, person.traits, person.fobs, person.fob_pin)
        if person.visit and any(lasting):
            raise DoorvaultError(
                f"{person.name} is a visitor, who has only a code and will be erased; revoke them, and add them afresh"
            )
        old = self.get(person.id)
        self.require_distinct(person, check_number=not by_roster and person.member != (old and old.member))
        if old and old.ends and old.ends != person.ends and old.ends < date.today().isoformat():
            person = person.changed(renewed=time.time())
        if old and not by_roster:
            self.removals.note_withdrawn(person.id, old.changed(code=None).digests - person.digests)
        self.put(person)

    def put(self, person: Person) -> None:
        """Stores a profile as it is, for one that the hub has checked, or whose name and number do not change."""
        self._unindex(person.id)
        profile = person.model_dump(exclude={"id", "damaged"})
        self._database.run(
            f"INSERT INTO people VALUES (?, {FILLER}, ?) ON CONFLICT (id) DO UPDATE SET profile = excluded.profile",
            (person.id, self._keys.seal_value(profile, f"profile of {person.id}")),
        )
        self._by_name().setdefault(names.key(person.name), {})[person.id] = person
        self._index_digests(person)

    def erase(self, person_id: str) -> None:
        """Erases the person for good: neither a restore nor a hub can bring them back."""
        self.remove(person_id)
        self.removals.forget_withdrawn(person_id)
        self._database.run("DELETE FROM facts WHERE name = ?", (USES + person_id,))
        self.add_tombstone(person_id)

    def remove(self, person_id: str) -> None:
        """Erases a joined door's copy of someone who may no longer use that door."""
        self._unindex(person_id)
        self.erase_record(person_id)
        self._database.run("DELETE FROM people WHERE id = ?", (person_id,))

    def add_tombstone(self, erased_id: str) -> None:
        self._database.run("INSERT OR REPLACE INTO tombstones VALUES (?, ?)", (erased_id, time.time()))

    def is_revoked(self, person_id: str) -> bool:
        return bool(self._database.run("SELECT 1 FROM tombstones WHERE id = ?", (person_id,)))

    def erase_record(self, person_id: str) -> None:
        self._database.run("DELETE FROM enrolments WHERE id = ?", (person_id,))
        self._database.run("DELETE FROM records WHERE id = ?", (person_id,))

    def record(self, person_id: str) -> bytes | None:
        """The person's packed biometric record, if they have one. Raises Damaged."""
        rows = self._database.run("SELECT record FROM records WHERE id = ?", (person_id,))
        return self._keys.unseal(rows[0][0], f"record of {person_id}") if rows else None

    def enrolment(self, person_id: str) -> bytes | None:
        """On a hub: the record without what its own door has learnt since. Raises Damaged."""
        rows = self._database.run("SELECT record FROM enrolments WHERE id = ?", (person_id,))
        return self._keys.unseal(rows[0][0], f"record of {person_id}") if rows else self.record(person_id)

    def enrolled(self) -> list[str]:
        """The IDs that have a record."""
        return [person_id for (person_id,) in self._database.run("SELECT id FROM records")]

    def set_record(self, person_id: str, record: bytes) -> None:
        """Stores a new enrolment."""
        self._database.run("DELETE FROM enrolments WHERE id = ?", (person_id,))
        self._write_record(person_id, record)

    def update_record(self, person_id: str, record: bytes) -> None:
        """Stores what an entry has added to a record. A hub first sets the enrolment aside, to send to its doors."""
        if self._database.fact(HUB):
            self._database.run("INSERT OR IGNORE INTO enrolments SELECT * FROM records WHERE id = ?", (person_id,))
        self._write_record(person_id, record)

    def _write_record(self, person_id: str, record: bytes) -> None:
        sealed = self._keys.seal(record, f"record of {person_id}")
        self._database.run(f"INSERT OR REPLACE INTO records VALUES (?, {FILLER}, ?)", (person_id, sealed))

    def _open(self, person_id: str, sealed: bytes) -> Person:
        try:
            profile = self._keys.unseal_value(sealed, f"profile of {person_id}")
        except Damaged:
            return Person(id=person_id, name=person_id, added=0.0, damaged=True)
        return Person.model_validate(profile | {"id": person_id})

    def _by_name(self) -> dict[str, dict[str, Person]]:
        """For the key of each name, the people who have it, by ID."""
        if self._index is None:
            index: dict[str, dict[str, Person]] = {}
            for person in (self._open(*row) for row in self._database.run("SELECT id, profile FROM people")):
                index.setdefault(names.key(person.name), {})[person.id] = person
            self._index = index
        return self._index

    def _with_digest(self, digest: bytes) -> list[Person]:
        """Those who have a fob or a code with this hash. The index also lists who once had it, so each is checked."""
        with self._database.exclusive():
            if self._ids_by_digest is None:
                everyone, self._ids_by_digest = self.everyone(), {}
                for person in everyone:
                    self._index_digests(person)
            listed = map(self.get, self._ids_by_digest.get(digest, ()))
            return [person for person in listed if person and digest in person.digests]

    def _index_digests(self, person: Person) -> None:
        if self._ids_by_digest is not None:
            for digest in person.digests:
                if person.id not in (ids := self._ids_by_digest.setdefault(digest, [])):
                    ids.append(person.id)

    def _unindex(self, person_id: str) -> None:
        self._database.on_rollback(self.drop_index)
        if old := self.get(person_id):
            namesakes = self._by_name().get(key := names.key(old.name), {})
            namesakes.pop(person_id, None)
            if not namesakes:
                self._by_name().pop(key, None)
            if old.damaged:  # It may have been indexed under its real name before the damage.
                self.drop_index()

    def drop_index(self) -> None:
        self._index = self._ids_by_digest = None


def _by_number(namesakes: Iterable[Person]) -> list[Person]:
    return sorted(namesakes, key=lambda person: person.member or "")
