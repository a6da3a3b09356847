"""The operations on the lock, the groups and the log."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

from flask import g
from pydantic import Field

from device.console.context import door
from device.console.operation import Fields, Seen, describe, found, note_changes, operation

Serial = Annotated[int, Field(ge=0, lt=2**62)]


class Filters(Fields):
    before: Serial | None = Field(None, description="Only events with a lower seq. This gives the next page.")
    person_id: str = ""
    kinds: list[str] = Field([], max_length=50)
    start: str = Field("", description="The first day.")
    end: str = Field("", description="The last day.")


@operation("GET /openapi.json", "viewer")
def openapi() -> dict[str, Any]:
    """This description."""
    return describe()


@operation("GET /door", "viewer")
def door_state() -> dict[str, Any]:
    """The lock, the door's mode and clock, and its alarms."""
    revision = door().lock_revision()  # Read first, so that it never stands for a later state than the one shown.
    status, mode = door().status(), door().mode() | {"revision": revision}
    return {key: value for key, value in status.items() if not key.endswith("pid")} | mode


@operation("POST /door/unlock", "enroller", "Unlocked once.")
def unlock(seen: Seen = None) -> None:
    """Release the lock once. In a lockdown only an owner can."""
    despite_lockdown = g.caller.may("owner")
    door().command_if_unchanged(seen or {}, "unlock", despite_lockdown)


@operation("POST /door/hold", "owner", "The door is held open.")
def hold_open(minutes: float, seen: Seen = None) -> None:
    """Leave the door unlocked for up to a day."""
    door().command_if_unchanged(seen or {}, "hold_open", minutes)


@operation("DELETE /door/hold", "owner", "The hold is ended.")
def end_hold() -> None:
    """End a hold early."""
    door().end_hold()


@operation("POST /door/lockdown", "owner", "Locked down. People can still leave.")
def lock_down() -> None:
    """Let nobody in until it is ended."""
    door().set_lockdown(True)


@operation("DELETE /door/lockdown", "owner", "The lockdown is ended.")
def end_lockdown(seen: Seen = None) -> None:
    """Go back to the usual rules."""
    door().command_if_unchanged(seen or {}, "set_lockdown", False)


@operation("POST /door/acknowledge", "enroller", "The duress alarm is cleared.")
def acknowledge() -> None:
    """Clear the duress alarm."""
    door().acknowledge()


@operation("PUT /door/open-hours", "owner", "The open hours are saved.")
def set_open_hours(hours: str, seen: Seen = None) -> dict[str, str]:
    """Set the hours in which the door stands unlocked."""
    # GET /door calls the field open_hours, and this operation calls it hours.
    earlier = seen and seen.get("open_hours", seen.get("hours"))
    seen = {"open_hours": earlier} if earlier else None
    note_changes(seen, door().mode)
    return {"hours": door().set_open_hours(hours, seen)}


@operation("GET /groups", "viewer")
def groups() -> list[dict[str, Any]]:
    """The groups, with their hours."""
    return door().groups()


@operation("POST /groups", "owner", "The group is added.")
def add_group(name: str, hours: str) -> dict[str, str]:
    """Make a group. Hours are like "mon-fri 08:00-18:00; sat 09:00-12:00", "always" or "never"."""
    return door().add_group(name, hours)


@operation("PATCH /groups", "owner", "The group is saved.")
def change_group(name: str, hours: str | None = None, new_name: str | None = None, seen: Seen = None) -> dict[str, str]:
    """Change a group's hours or name."""
    note_changes(seen, lambda: next((group for group in groups() if group["name"] == name), {}))
    return door().change_group(name, hours, None if new_name == name else new_name, seen)


@operation("DELETE /groups", "owner", "The group is deleted.")
def delete_group(name: str) -> dict[str, Any]:
    """Delete a group. Its members lose its hours."""
    return door().delete_group(name)


@operation("GET /holidays", "viewer")
def holidays() -> dict[str, str]:
    """Labels by date."""
    return door().holidays()


@operation("POST /holidays", "owner", "The holiday is added.")
def add_holidays(dates: list[str], label: str = "", seen: Seen = None) -> Sequence[str]:
    """Add days on which only "hol" hours apply."""
    return door().add_holidays(dates, label, seen)


@operation("DELETE /holidays/<date>", "owner", "The holiday is deleted.")
def delete_holiday(date: str, seen: Seen = None) -> None:
    """Make a holiday an ordinary day again."""
    door().delete_holiday(date, seen)


@operation("GET /events", "viewer", more=Filters)
def events(limit: Annotated[int, Field(ge=1, le=1000)] = 50, **filters: Any) -> list[dict[str, Any]]:
    """The log, newest first."""
    return door().history(limit, **filters)


@operation("GET /events/<int:seq>", "viewer")
def event(seq: int) -> dict[str, Any]:
    """One event. A visit's has the traits asked for, the path through the tree, and each step's time."""
    page = door().history(1, before=min(seq + 1, 2**62))
    return found(page and page[0]["seq"] == seq and page[0], "event")


@operation("POST /events/verify", "owner", "The log is intact: no event was altered, deleted or cut off.")
def verify_log() -> dict[str, Any]:
    """Check the log's chain."""
    return door().verify_log()


@operation("GET /security", "viewer")
def security() -> dict[str, Any]:
    """The false-accept rate and tree in force, and what they have cost in the latest visits."""
    return door().security()
