"""The people as CSV, with the columns that a roster reads."""

from collections.abc import Iterable, Iterator

from device.schema.people import PersonInfo
from device.service.spreadsheet_csv import spreadsheet_lines

COLUMNS = ("member", "name", "groups", "starts", "ends", "suspended", "ways in")


def people_lines(people: Iterable[PersonInfo]) -> Iterator[str]:
    """Visitors are left out. It cannot give the numbers of fobs, as only their hashes are stored."""
    return spreadsheet_lines(COLUMNS, (_row(person) for person in people if not person.visitor), quote_all=False)


def ways_in(person: PersonInfo) -> list[str]:
    return [*person.traits, *(way for way in ("pin", "fob", "code") if getattr(person, way))]


def _row(person: PersonInfo) -> list[object]:
    groups, suspended = ", ".join(person.groups), "yes" if person.suspended else "no"
    return [person.member, person.name, groups, person.starts, person.ends, suspended, ", ".join(ways_in(person))]
