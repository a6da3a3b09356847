"""The rows of the attendance report."""

from typing import NamedTuple


class Attendance(NamedTuple):
    """One person's entries on one day, in the door's time zone. It is a tuple, as a report can have very many."""

    date: str
    name: str
    member: str | None
    first_entry: str
    last_entry: str
    entries: int
