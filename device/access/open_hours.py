"""Whether the open hours apply just now: a keyholder may have to start them, and "lock now" ends today's."""

from collections.abc import Container
from dataclasses import dataclass
from datetime import datetime, timedelta

from device.access.hours import Hours
from device.schema.door import OpenHoursState

EARLY = timedelta(hours=1)
"""A keyholder who comes this long before a period starts it too. One who came earlier may well have left again."""
DAY_UNKNOWN = 10**7
"""Stands for the day of a "lock now" until the door knows the date. It is later than every real day."""


@dataclass(frozen=True)
class DoorDay:
    """What has happened lately at this one door. A site does not share it between its doors."""

    keyholder_came: float | None = None
    """When a keyholder was last let in."""
    locked_through: int = 0
    """The ordinal of the last day whose open hours were ended by "lock now"."""


def open_hours_state(
    hours: Hours, holidays: Container[str], local: datetime, day: DoorDay, needs_keyholder: bool
) -> OpenHoursState | None:
    """None outside the open hours."""
    if not (starts := hours.starts(local, holidays)):
        return None
    if not (starts := [start for start in starts if start.toordinal() > day.locked_through]):
        return "ended"
    if not needs_keyholder:
        return "open"
    came = day.keyholder_came
    return "open" if came and (min(starts) - EARLY).timestamp() <= came <= local.timestamp() else "waiting"


def current_day(hours: Hours, holidays: Container[str], local: datetime) -> int:
    """The ordinal of the day that "lock now" ends. After midnight, that is the day on which the period began."""
    return max(hours.starts(local, holidays), default=local).toordinal()
