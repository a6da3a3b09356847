"""The operations on the lock, the groups and the log."""

from typing import Annotated, Any

from pydantic import Field, JsonValue

from device.console.context import door
from device.console.openapi import describe
from device.console.operation import Fields, Seen, note_changes, operation
from device.errors import NotFound
from device.schema.decisions import Statistics
from device.schema.door import DeletedGroup, DoorState, GroupHours, GroupInfo
from device.schema.events import Event, LogQuery, Serial, VerifiedLog
from device.schema.message import Message
from device.service import log_follower


class OpenHours(Message):
    """The hours in which the door stands unlocked."""

    hours: str


class Keyholders(Message):
    """The groups whose members start the open hours. Null if the clock starts them."""

    keyholders: list[str] | None


class Filters(Fields):
    """Which events are wanted."""

    before: Serial | None = Field(None, description="Only events with a lower seq. This gives the next page.")
    person_id: str = ""
    kinds: list[str] = Field([], max_length=50)
    door: str = Field("", description="On a hub: only this door's events.")
    start: str = Field("", description="The first day.")
    end: str = Field("", description="The last day.")


@operation("GET /openapi.json", "viewer")
def openapi() -> dict[str, JsonValue]:
    """This description."""
    return describe()


@operation("GET /door", "viewer")
def door_state() -> DoorState:
    """The lock, the door's mode and clock, and its alarms."""
    return DoorState(**vars(door().lock.status()) | vars(door().lock.mode()))


@operation("POST /door/unlock", "enroller", "Unlocked once.")
def unlock(seen: Seen = None) -> None:
    """Release the lock once. In a lockdown only an owner can."""
    door().lock.unlock(seen)


@operation("POST /door/hold", "owner", "The door is held open.")
def hold_open(minutes: float, seen: Seen = None) -> None:
    """Leave the door unlocked for up to a day."""
    door().lock.hold_open(minutes, seen)


@operation("DELETE /door/hold", "owner", "The hold is ended.")
def end_hold() -> None:
    """End a hold early."""
    door().lock.end_hold()


@operation("POST /door/lockdown", "owner", "Locked down. People can still leave.")
def lock_down() -> None:
    """Let nobody in until it is ended."""
    door().lock.lock_down()


@operation("DELETE /door/lockdown", "owner", "The lockdown is ended.")
def end_lockdown(seen: Seen = None) -> None:
    """Go back to the usual rules."""
    door().lock.end_lockdown(seen)


@operation("POST /door/acknowledge", "enroller", "The duress alarm is cleared.")
def acknowledge() -> None:
    """Clear the duress alarm."""
    door().lock.acknowledge()


@operation("PUT /door/open-hours", "owner", "The open hours are saved.")
def set_open_hours(hours: str, seen: Seen = None) -> OpenHours:
    """Set the hours in which the door stands unlocked."""
    # GET /door calls the field open_hours, and this operation calls it hours.
    earlier = seen and seen.get("open_hours", seen.get("hours"))
    seen = {"open_hours": earlier} if earlier else None
    note_changes(seen, lambda: door().lock.mode().as_json())
    return OpenHours(hours=door().rules.set_open_hours(hours, seen))


@operation("PUT /door/keyholders", "owner", "The keyholders are saved.")
def set_keyholders(keyholders: Annotated[list[str], Field(max_length=200)], seen: Seen = None) -> Keyholders:
    """Set the groups whose first member to come in starts the open hours. With none, the clock starts them."""
    return Keyholders(keyholders=door().rules.set_keyholders(keyholders, seen))


@operation("POST /door/lock-now", "enroller", "Locked for the rest of today. People still come in as usual.")
def lock_now() -> None:
    """End any hold, and the open hours for the rest of today."""
    door().lock.lock_now()


@operation("GET /groups", "viewer")
def groups() -> list[GroupInfo]:
    """The groups, with their hours."""
    return door().rules.groups()


@operation("POST /groups", "owner", "The group is added.")
def add_group(name: str, hours: str) -> GroupHours:
    """Make a group. Hours are like "mon-fri 08:00-18:00; sat 09:00-12:00", "always" or "never"."""
    return door().rules.add_group(name, hours)


@operation("PATCH /groups", "owner", "The group is saved.")
def change_group(name: str, hours: str | None = None, new_name: str | None = None, seen: Seen = None) -> GroupHours:
    """Change a group's hours or name."""
    note_changes(seen, lambda: next((group.as_json() for group in groups() if group.name == name), {}))
    return door().rules.change_group(name, hours, None if new_name == name else new_name, seen)


@operation("DELETE /groups", "owner", "The group is deleted.")
def delete_group(name: str) -> DeletedGroup:
    """Delete a group. Its members lose its hours."""
    return door().rules.delete_group(name)


@operation("GET /holidays", "viewer")
def holidays() -> dict[str, str]:
    """Labels by date."""
    return door().rules.holidays()


@operation("POST /holidays", "owner", "The holiday is added.")
def add_holidays(dates: list[str], label: str = "", seen: Seen = None) -> list[str]:
    """Add days on which only "hol" hours apply."""
    return door().rules.add_holidays(dates, label, seen)


@operation("DELETE /holidays/<date>", "owner", "The holiday is deleted.")
def delete_holiday(date: str, seen: Seen = None) -> None:
    """Make a holiday an ordinary day again."""
    door().rules.delete_holiday(date, seen)


@operation("GET /events", "viewer", more=Filters)
def events(limit: Annotated[int, Field(ge=1, le=1000)] = 50, after: str | None = None, **filters: Any) -> list[Event]:
    """The log, newest first. With `after`, an event's `cursor` or `seq`, the events that follow it, oldest first."""
    seen = None if after is None else log_follower.resume_after(door(), log_follower.parse_cursor(after))
    return door().log.read(LogQuery(limit=limit, after=seen, newest_first=after is None, **filters))


@operation("GET /events/<int:seq>", "viewer")
def event(seq: int) -> Event:
    """One event. A visit's has the traits asked for, the path through the tree, and each step's time."""
    for found in events(1, before=min(seq + 1, 2**62)):
        if found.seq == seq:
            return found
    raise NotFound("there is no such event")


@operation("POST /events/verify", "owner", "The log is intact: no event was altered, deleted or cut off.")
def verify_log() -> VerifiedLog:
    """Check the log's chain."""
    return door().log.verify()


@operation("GET /security", "viewer")
def security() -> Statistics:
    """The false-accept rate and tree in force, and what they have cost in the latest visits."""
    return door().policy.statistics()
