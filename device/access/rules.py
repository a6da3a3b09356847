"""Who may come in now, and whether the door stands unlocked. Every grant to a person passes through `refusal`."""

from __future__ import annotations

import calendar
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from typing import Protocol

from device.access.hours import Hours
from device.access.trust import Moment

DEFAULT_GROUP = "default"
"""The name and ID of the group that a new person joins unless others are named."""


class Person(Protocol):
    """What the rules know of someone."""

    @property
    def groups(self) -> Sequence[str]: ...
    @property
    def starts(self) -> str | None: ...
    @property
    def ends(self) -> str | None: ...
    @property
    def added(self) -> float: ...
    @property
    def renewed(self) -> float | None: ...
    @property
    def suspended(self) -> bool: ...


@dataclass(frozen=True)
class Group:
    name: str
    hours: Hours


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


@dataclass(frozen=True)
class Rules:
    groups: Mapping[str, Group]
    """By ID, so that a new group does not inherit the members of a deleted namesake."""
    holidays: Mapping[str, str] | None
    """Labels by ISO date; None if the list is damaged."""
    open_hours: Hours
    hold: Hold | None
    lockdown: bool
    damaged: tuple[str, ...] = ()


def refusal(person: Person, rules: Rules, now: Moment, zone: tzinfo | None) -> str | None:
    """The rule that refuses, in words fit for the audit log, or None."""
    if rules.lockdown:
        return "the door is locked down"
    if person.suspended:
        return "the person is suspended"
    local = datetime.fromtimestamp(now.time, zone) if now.time else None
    return (
        _by_dates(person, local)
        or _by_short_pass(person, now)
        or _by_hours(person, rules, local if now.source else None)
    )


def held_open(rules: Rules, now: Moment, zone: tzinfo | None) -> str | None:
    """Why the door is to stand unlocked, or None."""
    if rules.lockdown:
        return None
    if rules.hold and rules.hold.lasts(now):
        return "an administrator's command"
    if not (now.source and now.time) or rules.holidays is None:
        return None
    return "its hours" if rules.open_hours.cover(datetime.fromtimestamp(now.time, zone), rules.holidays) else None


def _by_dates(person: Person, local: datetime | None) -> str | None:
    if local is None:
        return "the person has dates, and the door has never known the time" if person.starts or person.ends else None
    today = local.date().isoformat()
    if person.starts and today < person.starts:
        return "before the person's start date"
    return "after the person's end date" if person.ends and today > person.ends else None


def _by_short_pass(person: Person, now: Moment) -> str | None:
    """A power cut of unknown length may have outlasted a guest's whole pass."""
    if now.source or not person.ends:
        return None
    issued = date.fromtimestamp(person.renewed or person.added)
    first = date.fromisoformat(person.starts) if person.starts else issued
    first = max(first, issued) if person.renewed else first
    days, month = (date.fromisoformat(person.ends) - first).days + 1, calendar.monthrange(first.year, first.month)[1]
    return "the person's pass is shorter than a month, and the time is unknown" if days < month else None


def _by_hours(person: Person, rules: Rules, local: datetime | None) -> str | None:
    schedules = [rules.groups[group].hours for group in person.groups if group in rules.groups]
    if not schedules:
        return "the person is in no group"
    if any(hours.unlimited for hours in schedules):
        return None
    if local is None:
        return "the person has set hours, and the time is unknown"
    if rules.holidays is None:
        return "the person has set hours, and the list of holidays is damaged"
    if any(hours.cover(local, rules.holidays) for hours in schedules):
        return None
    return "outside the person's hours" + (", on a holiday" if local.date().isoformat() in rules.holidays else "")
