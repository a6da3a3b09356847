"""The log, the attendance report and the people, as CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from device.names import plain
from device.schema.attendance import Attendance
from device.schema.events import Event
from device.schema.people import PersonInfo
from device.service.service import Service

EVENT_COLUMNS = (
    *("seq", "time", "kind", "person", "alarm", "reason", "traits", "ms", "path", "steps", "by", "account"),
    *("member", "door"),
)
PEOPLE_COLUMNS = ("member", "name", "groups", "starts", "ends", "suspended", "ways in")
FORMULA_MARKS = "=+-@＝＋－＠"  # noqa: RUF001


def spreadsheet_lines(header: Iterable[str], rows: Iterable[Iterable[object]], *, quote_all: bool) -> Iterator[str]:
    """Without `quote_all` only the cells that need it are quoted, as some spreadsheets take a quoted time for text."""

    def line(cells: Iterable[object]) -> str:
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(
            map(_cell, cells)
        )
        return text.getvalue()

    # Without the byte-order mark, Excel reads UTF-8 as the local code page.
    yield "\ufeff" + line(header)
    yield from map(line, rows)


def _cell(value: object) -> str:
    """An apostrophe goes before any formula mark that could start a cell, whichever separator the reader splits on."""
    text = plain(" | ".join(value) if isinstance(value, tuple) else "" if value is None else str(value))
    return ";".join(
        "'" + part if part.lstrip(' "').startswith(tuple(FORMULA_MARKS)) else part for part in text.split(";")
    )


def csv_lines(events: Iterable[Event]) -> Iterator[str]:
    return spreadsheet_lines(EVENT_COLUMNS, map(_event_row, events), quote_all=True)


def attendance_lines(door: Service, start: str, end: str, person_id: str = "") -> Iterator[str]:
    """A bad date is refused at once. The rest is read from the door as the lines are taken."""

    def rows(page: list[Attendance]) -> Iterator[Attendance]:
        while page:
            yield from page
            next_day = date.fromisoformat(page[-1].date) + timedelta(1)
            page = door.log.attendance(next_day.isoformat(), end, person_id)

    return spreadsheet_lines(Attendance._fields, rows(door.log.attendance(start, end, person_id)), quote_all=False)


def _event_row(event: Event) -> list[object]:
    steps = tuple(f"{step.step}: {step.result} in {step.ms} ms" for step in event.steps)
    return [steps if column == "steps" else getattr(event, column) for column in EVENT_COLUMNS]


def people_lines(people: Iterable[PersonInfo]) -> Iterator[str]:
    """In a roster's columns, without visitors. The numbers of fobs are left out, as only their hashes are stored."""
    rows = (_person_row(person) for person in people if not person.visitor)
    return spreadsheet_lines(PEOPLE_COLUMNS, rows, quote_all=False)


def ways_in(person: PersonInfo) -> list[str]:
    return [*person.traits, *(way for way in ("pin", "fob", "code") if getattr(person, way))]


def _person_row(person: PersonInfo) -> list[object]:
    groups, suspended = ", ".join(person.groups), "yes" if person.suspended else "no"
    return [person.member, person.name, groups, person.starts, person.ends, suspended, ", ".join(ways_in(person))]
