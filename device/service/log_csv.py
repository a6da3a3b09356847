"""The log and the attendance report as CSV."""

from collections.abc import Iterable, Iterator
from datetime import date, timedelta

from device.schema.attendance import Attendance
from device.schema.events import Event
from device.service.service import Service
from device.service.spreadsheet_csv import spreadsheet_lines

COLUMNS = (
    *("seq", "time", "kind", "person", "alarm", "reason", "traits", "ms", "path", "steps", "by", "account"),
    *("member", "door"),
)


def csv_lines(events: Iterable[Event]) -> Iterator[str]:
    return spreadsheet_lines(COLUMNS, map(_row, events), quote_all=True)


def attendance_lines(door: Service, start: str, end: str, person_id: str = "") -> Iterator[str]:
    """A bad date is refused at once. The rest is read from the door as the lines are taken."""

    def rows(page: list[Attendance]) -> Iterator[Attendance]:
        while page:
            yield from page
            next_day = date.fromisoformat(page[-1].date) + timedelta(1)
            page = door.log.attendance(next_day.isoformat(), end, person_id)

    return spreadsheet_lines(Attendance._fields, rows(door.log.attendance(start, end, person_id)), quote_all=False)


def _row(event: Event) -> list[object]:
    steps = tuple(f"{step.step}: {step.result} in {step.ms} ms" for step in event.steps)
    return [steps if column == "steps" else getattr(event, column) for column in COLUMNS]
