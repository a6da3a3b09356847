"""Notes of what an administrator has removed, so that a roster which still lists it does not bring it back.

Each note is the name of a stored fact, and holds only a keyed hash. Methods that write are called inside a transaction.
"""

import re
from collections.abc import Iterable

from device import names
from device.store.database import Database
from device.store.keys.derived import Keys

ERASED, WITHDRAWN = "erased member ", "withdrawn fob "


def plain_number(member: str) -> str:
    """A member number without its case, the leading zeros that a spreadsheet drops, or the ".0" that it adds."""
    number = re.fullmatch(r"(\d+)(\.0+)?", member)
    return str(int(number[1])) if number else member.casefold()


class Removals:
    """Remembers the people who were erased, and the fobs that were taken from each person."""

    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    def note_erased(self, member: str | None, name: str) -> None:
        """Someone is known by their member number, and by their name only if they have no number."""
        self._database.set_fact(self._by_number(member) if member else self._by_name(name), 1)

    def was_erased(self, member: str, name: str) -> bool:
        return any(map(self._database.fact, (self._by_number(member), self._by_name(name))))

    def note_withdrawn(self, person_id: str, digests: Iterable[bytes]) -> None:
        for digest in digests:
            self._database.set_fact(f"{WITHDRAWN}{person_id} {digest.hex()}", 1)

    def withdrawn(self, person_id: str) -> set[bytes]:
        """The keyed hashes of the fobs that were taken from this person."""
        facts = self._database.run("SELECT name FROM facts WHERE name BETWEEN ? AND ?", _range(person_id))
        return {bytes.fromhex(name.rpartition(" ")[2]) for (name,) in facts}

    def forget_withdrawn(self, person_id: str) -> None:
        self._database.run("DELETE FROM facts WHERE name BETWEEN ? AND ?", _range(person_id))

    def _by_number(self, member: str) -> str:
        return ERASED + self._keys.tag("erased number", plain_number(member)).hex()

    def _by_name(self, name: str) -> str:
        return ERASED + self._keys.tag("erased name", names.key(name)).hex()


def _range(person_id: str) -> tuple[str, str]:
    return f"{WITHDRAWN}{person_id} ", f"{WITHDRAWN}{person_id} z"
