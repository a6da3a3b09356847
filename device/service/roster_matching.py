"""Decides which person each row of a roster is. A name is no proof, so only the member number can say."""

from collections import defaultdict
from collections.abc import Sequence

from device import names
from device.errors import DoorvaultError
from device.inputs.roster import Line
from device.schema.profile import Person
from device.store.removals import plain_number


class RosterMatching:
    """Matches the rows of one roster to people, and refuses a row that may be a known person under a new number."""

    def __init__(self, everyone: Sequence[Person], lines: Sequence[Line]) -> None:
        self._by_number = {person.member.casefold(): person for person in everyone if person.member}
        listed = {" ".join(cells["member"].casefold().split()) for _, cells in lines}
        self._unlisted_by_name: dict[str, list[Person]] = defaultdict(list)
        self._unlisted_by_number: dict[str, list[Person]] = defaultdict(list)
        for person in everyone:
            if not person.member or person.member.casefold() not in listed:
                self._unlisted_by_name[names.key(person.name)].append(person)
                self._unlisted_by_number[plain_number(person.member or "-")] += [person] if person.member else []
        self._lines: dict[str, int] = {}

    def match(self, line: int, number: str, name: str) -> Person | None:
        """None for a newcomer."""
        person = self._by_number.get(number.casefold()) or self._with_other_zeros(number, name)
        if (other := self._lines.setdefault(((person and person.member) or number).casefold(), line)) != line:
            raise DoorvaultError(f"line {other} has the same member number")
        if person and names.key(person.name) != names.key(name):
            self.require_no_double(number, name)
        return person

    def require_no_double(self, number: str, name: str) -> None:
        """Refuses to give a number the name of someone whom the roster does not list: it may be the same person."""
        for namesake in self._unlisted_by_name[names.key(name)]:
            if not namesake.member:
                raise DoorvaultError(
                    f"{name} is already here, with no member number; give them one, or change this name"
                )
            if not namesake.suspended_by_roster:  # Otherwise they left earlier, and this is someone else.
                raise DoorvaultError(
                    f"{name} is already here with the member number {namesake.member}, which the roster does not list; "
                    f"if this is the same person, change their number, and if not, add number {number} by hand"
                )

    def missing(self) -> list[Person]:
        """The members whom no row has matched."""
        return [person for number, person in self._by_number.items() if number not in self._lines]

    def _with_other_zeros(self, number: str, name: str) -> Person | None:
        """A spreadsheet turns 0417 into 417. That is taken for the same member only if the name agrees too."""
        alike = self._unlisted_by_number[plain_number(number)]
        if len(alike) > 1 or (alike and names.key(alike[0].name) != names.key(name)):
            raise DoorvaultError(
                f"{alike[0].name} has the member number {alike[0].member}, which differs only in its leading zeros"
            )
        return alike[0] if alike else None
