"""The reports that are downloaded as CSV."""

from datetime import date
from typing import Any

from flask import Response, render_template

from device.console.context import door, download
from device.console.guards import allow
from device.console.operation import operation
from device.console.people_api import PeopleFilters
from device.schema.events import Kind
from device.service.spreadsheet_csv import attendance_lines, people_lines


@operation("GET /attendance.csv", "viewer")
def attendance(start: str = "", end: str = "", person_id: str = "") -> Response:
    """Each person's first and last entry on each day, from `start` to `end`, as CSV."""
    lines = attendance_lines(door(), start, end, person_id)
    door().log.note(Kind.LOG_EXPORTED, "attendance")
    return download(lines, "doorvault-attendance.csv")


@operation("GET /people.csv", "viewer", more=PeopleFilters)
def export_people(**filters: Any) -> Response:
    """The people as CSV, with the columns of a roster. They are selected as in GET /people."""
    people = door().people.find(**filters).people
    door().log.note(Kind.LOG_EXPORTED, "the list of people")
    return download(people_lines(people), "doorvault-people.csv")


@allow("viewer")
def attendance_page() -> str:
    today = date.today()
    return render_template("attendance.html", start=today.replace(day=1).isoformat(), end=today.isoformat())
