"""Decides what a roster's `fob` column does.

A roster gives people the fobs that it lists, and withdraws those that it listed before and no longer does. It leaves
alone a fob that an administrator issued, and never gives back one that an administrator withdrew, as that may be lost.
"""

import re
from collections.abc import Sequence

from device.access.fob_numbers import FobNumber, could_be_hex
from device.errors import DoorvaultError
from device.schema.profile import Fob, Person
from device.service.fobs import read_fob, with_fob
from device.store.store import Store

SEPARATORS = re.compile(r"[;|\n]")
"""A comma or a space can be part of one number."""
DECIMAL = "fob numbers of digits alone were read as decimal; if they are hexadecimal, see `doorvault fob-format`"


class RosterFobs:
    """Follows the fobs through one roster. Each row is first passed to `read`, and afterwards to `give`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._format = store.rules.fob_format()
        self._numbers: dict[int, list[FobNumber]] = {}
        self._found: dict[FobNumber, Sequence[tuple[Person, Fob]]] = {}
        self._lines: dict[str | None, int] = {}
        self._still_listed: dict[str, set[str]] = {}
        """For the ID of each person in the roster, the IDs of those of their fobs that their row lists."""
        self.moved: set[str] = set()
        """The IDs of the fobs that go to someone else."""
        self.notes: set[str] = set()

    def read(self, line: int, person: Person, cell: str) -> None:
        numbers, self._still_listed[person.id] = self._numbers.setdefault(line, []), set()
        for text in filter(str.strip, SEPARATORS.split(cell)):
            numbers.append(number := read_fob(self._store, text))
            if (other := self._lines.setdefault(number.by_value or number.by_characters, line)) != line:
                numbers.pop()
                raise DoorvaultError(f"line {other} has the same fob")
            self._still_listed[person.id] |= self._theirs(person, number)
            if could_be_hex(text) and self._format and not self._format.chosen:
                self.notes.add(DECIMAL)

    def give(self, line: int, person: Person) -> tuple[Person, list[str]]:
        """The person with the fobs of their row, and the endings of those that stay withdrawn."""
        listed, refused = set(self._still_listed[person.id]), []
        withdrawn = self._store.people.removals.withdrawn(person.id)
        person = person.changed(fobs=[fob for fob in person.fobs if fob.id in listed or not fob.listed])
        for number in self._numbers[line]:
            if self._theirs(person, number):
                continue
            if withdrawn and withdrawn & self._digests(number):
                refused.append(number.ending)
                continue
            given_up = {fob.id for holder, fob in self._holders(number) if self._gives_up(holder, fob)}
            person = with_fob(self._store, person, number, given_up=given_up)
            self.moved |= given_up
            listed.add(person.fobs[-1].id)
        return person.changed(fobs=[fob.changed(listed=fob.id in listed) for fob in person.fobs]), refused

    def left_with(self, person: Person) -> Person:
        """Someone who is not in the roster, without any fob that it gives to someone else."""
        return person.changed(fobs=[fob for fob in person.fobs if fob.id not in self.moved])

    def _gives_up(self, holder: Person, fob: Fob) -> bool:
        """A fob moves only if a roster listed it, and never from someone whom an administrator has suspended."""
        banned = holder.suspended and not holder.suspended_by_roster
        return fob.listed and bool(holder.member) and not banned and fob.id not in self._still_listed.get(holder.id, ())

    def _theirs(self, person: Person, number: FobNumber) -> set[str]:
        """The IDs of the person's fobs that have this number.

        One that a roster listed under another fob format has the same characters but not the number, and is replaced.
        """
        digest = self._store.people.digest(number.by_value) if number.by_value else None
        held = (fob for holder, fob in self._holders(number) if holder.id == person.id)
        return {fob.id for fob in held if not fob.listed or fob.number in (None, digest)}

    def _holders(self, number: FobNumber) -> Sequence[tuple[Person, Fob]]:
        if number not in self._found:
            self._found[number] = self._store.people.fob_holders(number, self._format)
        return self._found[number]

    def _digests(self, number: FobNumber) -> set[bytes]:
        padded = number.padded_forms(self._format.reader) if self._format else []
        return {self._store.people.digest(text) for text in (number.by_value, number.by_characters, *padded) if text}
