"""The weekly grid in which hours can be set instead of typed. It is turned into the text that operations take."""

from typing import NamedTuple

from werkzeug.datastructures import MultiDict

from device.access.hours import DAY, DAYS, parse_hours
from device.errors import DoorvaultError

FIELDS = ("grid_day", "grid_from", "grid_until")


class Row(NamedTuple):
    """One range of one day. Both times are empty if the day is shut."""

    day: str
    start: str
    end: str


def rows(hours: str) -> list[Row]:
    """A row for each range, and an empty one for each day that has none. An end at midnight is 00:00."""
    spans, found = sorted(parse_hours(hours).spans), []
    for number, day in enumerate(DAYS):
        ranges = [Row(day, _clock(start), _clock(end)) for on, start, end in spans if on == number]
        found += ranges or [Row(day, "", "")]
    return found


def take_edited(form: MultiDict[str, str]) -> list[Row] | None:
    """Takes the grid out of a form. Returns its rows if they differ from those that the page was given."""
    sent = [Row(*cells) for cells in zip(*map(form.poplist, FIELDS), strict=False)]
    return sent if sent and sent != rows(form.get("grid_was", "never")) else None


def as_text(edited: list[Row], typed: str, was: str) -> str:
    """Refuses a grid and a text that were both changed and disagree, as either could be the slip."""
    if half := next((row for row in edited if bool(row.start) != bool(row.end)), None):
        raise DoorvaultError(f"in the weekly grid, {half.day.title()} needs both a start and an end")
    if same := next((row for row in edited if row.start == row.end and row.start not in ("", "00:00")), None):
        raise DoorvaultError(f"in the weekly grid, {same.day.title()} begins and ends at the same time")
    ranges = (f"{day[:3]} {start}-{'24:00' if end == '00:00' else end}" for day, start, end in edited if start)
    hours = parse_hours("; ".join(ranges) or "never")
    if typed.strip() and parse_hours(typed) not in (hours, parse_hours(was)):
        raise DoorvaultError("the text and the weekly grid give different hours; empty the text to use the grid")
    return str(hours)


def _clock(minute: int) -> str:
    return f"{minute % DAY // 60:02}:{minute % 60:02}"
