"""Sums up the entries in the log by person and day."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, tzinfo

from device import names
from device.schema.attendance import Attendance
from device.schema.profile import Person

DAYS_A_PAGE = 31
EARLIEST = date(2000, 1, 1)
"""An earlier day can only come from a clock that had not been set."""


def summarise(
    entries: Iterable[tuple[float, str]], people: Mapping[str, Person], zone: tzinfo | None
) -> Iterator[Attendance]:
    """The earliest DAYS_A_PAGE days, by day and name. Each entry is a time and a person's ID.

    The entries may be in any order: a hub gets a door's events late if that door has been cut off.
    """
    days: dict[date, dict[str, tuple[float, float, int]]] = {}
    for time, person_id in entries:
        if person_id in people and (day := datetime.fromtimestamp(time, zone).date()) >= EARLIEST:
            first, last, count = days.setdefault(day, {}).get(person_id, (time, time, 0))
            days[day][person_id] = (min(first, time), max(last, time), count + 1)
            if len(days) > DAYS_A_PAGE:
                del days[max(days)]
    for day, present in sorted(days.items()):
        for person in sorted(map(people.__getitem__, present), key=lambda one: (names.key(one.name), one.member or "")):
            first, last, count = present[person.id]
            times = [f"{datetime.fromtimestamp(time, zone):%H:%M:%S}" for time in (first, last)]
            yield Attendance(day.isoformat(), person.name, person.member, times[0], times[1], count)
