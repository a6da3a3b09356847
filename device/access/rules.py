"""Who may come in now, and whether the door stands unlocked. Every grant to a person passes through `refusal`."""

import calendar
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, tzinfo

from device.access.hours import Hours
from device.access.open_hours import DoorDay, open_hours_state
from device.access.trust import Moment
from device.schema.decisions import Reason
from device.schema.door import OpenHoursState
from device.schema.profile import Person, VisitorPass

DEFAULT_GROUP = "default"
"""The name and ID of the group that a new person joins unless others are named."""


@dataclass(frozen=True)
class Group:
    """A group of people, and the hours in which they may come in."""

    name: str
    hours: Hours
    doors: tuple[str, ...] = ()
    """On a site, the names of the doors that it opens."""


@dataclass(frozen=True)
class Hold:
    """An administrator's hold-open. It ends by the uptime; after a reboot by the clock, if that was and is known."""

    boot: str
    uptime: float
    time: float | None

    def lasts(self, now: Moment) -> bool:
        if now.boot == self.boot:
            return now.uptime < self.uptime
        return bool(now.source and now.time and self.time and now.time < self.time)

    def ends(self, now: Moment) -> float | None:
        """The time at which it ends, if the time is known."""
        if not (now.source and now.time):
            return None
        return now.time + self.uptime - now.uptime if now.boot == self.boot else self.time


@dataclass(frozen=True)
class Rules:
    """All the rules of one door."""

    groups: Mapping[str, Group]
    """By ID, so that a new group does not inherit the members of a deleted namesake."""
    holidays: Mapping[str, str] | None
    """Labels by ISO date; None if the list is damaged."""
    open_hours: Hours
    hold: Hold | None
    lockdown: bool
    damaged: tuple[str, ...] = ()
    keyholders: tuple[str, ...] = ()
    """The IDs of the groups whose members start the open hours. With none, the clock starts them."""
    day: DoorDay = field(default_factory=DoorDay)
    this_door: str | None = None
    """The door's name on its site. None for a single door, which every group opens."""
    site_lockdown: bool = False
    """The hub has locked down every door, so `lockdown` is set too."""

    def groups_at(self, door: str | None, person: Person) -> list[Group]:
        """Those of the person's groups that open the door of this name. None stands for a single door."""
        groups = (self.groups[group] for group in person.groups if group in self.groups)
        return [group for group in groups if door is None or door in group.doors]

    def opens(self, door: str | None, person: Person) -> bool:
        """Whether any of the person's groups, or their visitor's pass, is for that door."""
        if person.visit:
            return door is None or door in person.doors
        return bool(self.groups_at(door, person))


def refusal(person: Person, rules: Rules, now: Moment, zone: tzinfo | None, used: int = 0) -> Reason | None:
    """The first rule that keeps this person out, or None. `used` is how often a visitor has come in at this door."""
    if rules.lockdown:
        return Reason.LOCKDOWN
    if person.suspended:
        return Reason.SUSPENDED
    if (person.visit or rules.groups.keys() & person.groups) and not rules.opens(rules.this_door, person):
        return Reason.OTHER_DOORS
    if person.visit:
        return _by_visitor_pass(person.visit, now, used)
    local = datetime.fromtimestamp(now.time, zone) if now.time else None
    return (
        _by_dates(person, local)
        or _by_short_pass(person, now)
        or _by_hours(person, rules, local if now.source else None)
    )


def starts_open_hours(person: Person, rules: Rules, now: Moment, zone: tzinfo | None) -> bool:
    """Whether the person's keyholder groups, without any of their other groups, let them in at this door now."""
    if person.visit or not now.source:
        return False
    keyholder_groups = {group_id: group for group_id, group in rules.groups.items() if group_id in rules.keyholders}
    return refusal(person, replace(rules, groups=keyholder_groups), now, zone) is None


def held_open(rules: Rules, now: Moment, zone: tzinfo | None) -> str | None:
    """Why the door is to stand unlocked, or None."""
    if rules.lockdown:
        return None
    if rules.hold and rules.hold.lasts(now):
        return "an administrator's command"
    return "its hours" if open_hours_now(rules, now, zone) == "open" else None


def open_hours_now(rules: Rules, now: Moment, zone: tzinfo | None) -> OpenHoursState | None:
    """None outside the open hours, and while the time or the holidays are unknown."""
    if not (now.source and now.time) or rules.holidays is None:
        return None
    local = datetime.fromtimestamp(now.time, zone)
    return open_hours_state(rules.open_hours, rules.holidays, local, rules.day, bool(rules.keyholders))


def _by_visitor_pass(visit: VisitorPass, now: Moment, used: int) -> Reason | None:
    if now.time and now.time >= visit.ends:
        return Reason.VISITOR_LATE
    if not (now.source and now.time):
        return Reason.VISITOR_TIME_UNKNOWN
    if visit.starts and now.time < visit.starts:
        return Reason.VISITOR_EARLY
    return Reason.VISITOR_USED_UP if visit.uses is not None and used >= visit.uses else None


def _by_dates(person: Person, local: datetime | None) -> Reason | None:
    if local is None:
        return Reason.TIME_NEVER_KNOWN if person.starts or person.ends else None
    today = local.date().isoformat()
    if person.starts and today < person.starts:
        return Reason.NOT_STARTED
    return Reason.ENDED if person.ends and today > person.ends else None


def _by_short_pass(person: Person, now: Moment) -> Reason | None:
    """A power cut of unknown length may have outlasted a guest's whole pass."""
    if now.source or not person.ends:
        return None
    issued = date.fromtimestamp(person.renewed or person.added)
    first = date.fromisoformat(person.starts) if person.starts else issued
    first = max(first, issued) if person.renewed else first
    days, month = (date.fromisoformat(person.ends) - first).days + 1, calendar.monthrange(first.year, first.month)[1]
    return Reason.SHORT_PASS if days < month else None


def _by_hours(person: Person, rules: Rules, local: datetime | None) -> Reason | None:
    schedules = [group.hours for group in rules.groups_at(rules.this_door, person)]
    if not schedules:
        return Reason.NO_GROUP
    if any(hours.unlimited for hours in schedules):
        return None
    if local is None:
        return Reason.TIME_UNKNOWN
    if rules.holidays is None:
        return Reason.HOLIDAYS_DAMAGED
    if any(hours.cover(local, rules.holidays) for hours in schedules):
        return None
    return Reason.HOLIDAY if local.date().isoformat() in rules.holidays else Reason.OUTSIDE_HOURS
