"""What each door is to hold. This is where it is decided that a door gets only the people who may use it."""

import json
from dataclasses import dataclass
from functools import cached_property

import msgpack

from device.schema.profile import Person
from device.site.messages import ACCOUNTS, GONE, PERSON, REVOKED, RULE, pack
from device.store.folder import Folder
from device.store.rulebook import ENROLMENT_DOORS, LOCAL_RULES, SITE_LOCKDOWN
from device.store.store import Store


@dataclass(frozen=True, repr=False)
class View:
    """An item as one door is to hold it."""

    version: bytes
    value: bytes | None = None
    enrolment: bytes = b""
    takes_away: bool = False
    """Whether it is sure to take access away, and so is sent first."""


class Views:
    """The hub's items as they are now. Make one for each transaction, since it keeps what it has read."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._access = store.rules.read()
        self._people: dict[str, Person | None] = {}
        self._versions: dict[bytes, bytes] = {}

    @cached_property
    def rules(self) -> dict[str, object]:
        """The rules that doors are sent. The hub's lockdown is the whole site's."""
        shared = {name: value for name, value in self._store.rules.values().items() if name not in LOCAL_RULES}
        return shared | {SITE_LOCKDOWN: self._store.rules.read().lockdown}

    def items(self) -> list[str]:
        people = (PERSON + person_id for (person_id,) in self._store.database.run("SELECT id FROM people"))
        return [ACCOUNTS, *(RULE + name for name in self.rules), *people]

    def enrols(self, door: str) -> bool:
        doors = self.rules.get(ENROLMENT_DOORS)
        return isinstance(doors, list) and door in doors

    def person(self, person_id: str) -> Person | None:
        if person_id not in self._people:
            self._people[person_id] = self._store.people.get(person_id)
        return self._people[person_id]

    def of(self, item: str, door: str) -> View:
        if item.startswith(PERSON):
            return self._of_person(item.removeprefix(PERSON), door)
        if item == ACCOUNTS:
            return self._view(hub_accounts(self._store.folder))
        if (name := item.removeprefix(RULE)) in self.rules:
            return self._view(msgpack.packb(self.rules[name]), takes_away=name == SITE_LOCKDOWN)
        return View(GONE, takes_away=True)

    def enrolment(self, person: Person) -> bytes:
        """A version that changes when the person enrols, loses a trait or has their vault upgraded."""
        return self._version(msgpack.packb([person.vault, person.traits, person.vault_bits])) if person.traits else b""

    def _of_person(self, person_id: str, door: str) -> View:
        person = self.person(person_id)
        if person is None:
            return View(REVOKED if self._store.people.is_revoked(person_id) else GONE, takes_away=True)
        if not self._access.opens(door, person):
            if person.damaged or not self.enrols(door):
                return View(GONE, takes_away=True)
            person = person.changed(fobs=[], fob_pin=None, code=None, code_digits=0)  # The door needs only their vault.
        return self._view(pack(person), self.enrolment(person), takes_away=person.suspended)

    def _view(self, value: bytes, enrolment: bytes = b"", *, takes_away: bool = False) -> View:
        return View(self._version(value), value, enrolment, takes_away)

    def _version(self, value: bytes) -> bytes:
        """Keyed, since it is stored outside any seal and a profile could be guessed."""
        if value not in self._versions:
            self._versions[value] = self._store.keys.tag("version of an item", value)[:16]
        return self._versions[value]


def hub_accounts(folder: Folder) -> bytes:
    """The console's accounts as an item. They stay in files, which the console reads without any key.

    The API tokens are left out, as they work only where they were made. A damaged file gives no accounts.
    """
    try:
        return json.dumps(json.loads(folder.accounts.read_bytes())["accounts"], sort_keys=True).encode()
    except (OSError, ValueError, KeyError, TypeError):
        return b"{}"
