"""The acts on groups, holidays and open hours."""

from __future__ import annotations

import secrets
from collections import Counter
from collections.abc import Sequence
from typing import Any

from device.access.hours import parse_date, parse_hours
from device.access.rules import DEFAULT_GROUP
from device.errors import DoorvaultError
from device.service.acts import Acts
from device.service.conflicts import Conflict, Seen, merge
from device.store import history, names
from device.store.rulebook import GROUP, HOLIDAYS, OPEN_HOURS

MOST_GROUPS, MOST_HOLIDAYS = 200, 2000
LOCK_EVENTS = {
    "lockdown": "the door was locked down",
    "lockdown-ended": "a lockdown was ended",
    "hold-open": "the door was held open",
    "hold-open-ended": "a hold was ended",
}
OPENING_COMMANDS = ("unlock", "hold_open", "set_lockdown")


class RuleActs(Acts):
    """Changes the door's rules. An act that takes `seen` checks it as device.service.conflicts describes."""

    def lock_revision(self) -> int:
        """The number of the latest event that began or ended a lockdown or a hold, or 0."""
        return next((event.seq for event in history.newest(self._store.database, 1, kinds=list(LOCK_EVENTS))), 0)

    def command_if_unchanged(self, seen: Seen, command: str, argument: object) -> None:
        """Runs a command that gives access, unless a lockdown or a hold began or ended after the caller looked."""
        if command not in OPENING_COMMANDS:
            raise DoorvaultError(f"{command} is not a command to the lock")
        with self._store.database.exclusive():
            latest = next(history.newest(self._store.database, 1, kinds=list(LOCK_EVENTS)), None)
            if latest and seen.get("revision", latest.seq) != latest.seq:
                raise Conflict([f"{LOCK_EVENTS[latest.kind]} by {latest.detail.get('account') or 'someone else'}"])
            if self._store.rules.read().lockdown and not seen.get("lockdown", True):
                raise Conflict([LOCK_EVENTS["lockdown"]])
            getattr(self, command)(argument)

    def groups(self) -> list[dict[str, Any]]:
        members = Counter(group for person in self._store.people.everyone() for group in person.groups)
        return [
            {"name": group.name, "hours": str(group.hours), "members": members[group_id]}
            for group_id, group in sorted(self._store.rules.read().groups.items(), key=lambda item: item[1].name)
        ]

    def add_group(self, name: str, hours: str) -> dict[str, str]:
        with self._change():
            if len(self._store.rules.read().groups) >= MOST_GROUPS:
                raise DoorvaultError(f"a door can have at most {MOST_GROUPS} groups")
            return self._put_group("group-added", secrets.token_hex(8), name, hours)

    def change_group(
        self, name: str, hours: str | None = None, new_name: str | None = None, seen: Seen | None = None
    ) -> dict[str, str]:
        with self._change():
            group_id, group = self._group(name)
            if new_name is not None and group_id == DEFAULT_GROUP:
                raise DoorvaultError("the default group cannot be renamed")
            hours = str(group.hours) if hours is None else _merge_hours("hours", hours, seen, str(group.hours))
            return self._put_group("group-changed", group_id, group.name if new_name is None else new_name, hours)

    def delete_group(self, name: str) -> dict[str, Any]:
        """`stranded` counts the members who are left in no group, and so cannot come in."""
        with self._change():
            group_id, group = self._group(name)
            if group_id == DEFAULT_GROUP:
                raise DoorvaultError('the default group cannot be deleted; set its hours to "never" instead')
            self._store.rules.drop(GROUP + group_id)
            self._log("group-deleted", reason=group.name)
            left = self._store.rules.read().groups.keys()
            members = [person for person in self._store.people.everyone() if group_id in person.groups]
        return {"name": group.name, "stranded": sum(left.isdisjoint(person.groups) for person in members)}

    def holidays(self) -> dict[str, str]:
        """Labels by ISO date."""
        return dict(sorted((self._store.rules.read().holidays or {}).items()))

    def add_holidays(self, dates: Sequence[str], label: str = "", seen: Seen | None = None) -> list[str]:
        with self._change():
            if len(dates) + len(self.holidays()) > MOST_HOLIDAYS:
                raise DoorvaultError(f"a door can have at most {MOST_HOLIDAYS} holidays")
            days = [parse_date(date) for date in dates]
            for day, present in self.holidays().items():
                if seen is not None and day in days and present not in (seen.get(day), label):
                    raise Conflict([f"{day} is already a holiday{present and f', called {present}'}"])
            self._store.rules.put(HOLIDAYS, self.holidays() | dict.fromkeys(days, label and names.clean(label)))
            self._log("holiday-added", reason=", ".join(days))
        return days

    def delete_holiday(self, date: str, seen: Seen | None = None) -> str:
        with self._change():
            holidays, day = self.holidays(), parse_date(date)
            if seen and day in seen and holidays.get(day, seen[day]) != seen[day]:
                raise Conflict([f"the label of {day}, now {holidays[day] or 'none'}"])
            if holidays.pop(day, None) is None:
                raise DoorvaultError(f"{day} is not a holiday")
            self._store.rules.put(HOLIDAYS, holidays)
            self._log("holiday-deleted", reason=day)
        return day

    def set_open_hours(self, hours: str, seen: Seen | None = None) -> str:
        hours = str(parse_hours(hours))
        with self._change():
            hours = _merge_hours("open_hours", hours, seen, str(self._store.rules.read().open_hours))
            self._store.rules.put(OPEN_HOURS, hours)
            self._log("open-hours", reason=hours)
        return hours

    def _put_group(self, kind: str, group_id: str, name: str, hours: str) -> dict[str, str]:
        name, hours = names.clean(name), str(parse_hours(hours))
        if names.key(name) == "none":
            raise DoorvaultError('a group cannot be called "none", which stands for no group')
        for other_id, other in self._store.rules.read().groups.items():
            if other_id != group_id and names.key(other.name) == names.key(name):
                raise DoorvaultError(f"there is already a group called {other.name}")
        self._store.rules.put(GROUP + group_id, [name, hours])
        self._log(kind, reason=f"{name}: {hours}")
        return {"name": name, "hours": hours}


def _merge_hours(field: str, wanted: str, seen: Seen | None, present: str) -> str:
    edited = merge({field: str(parse_hours(wanted))}, seen or {}, {field: present}, {field: _within})
    return edited.get(field, present)


def _within(inner: str, outer: str) -> bool:
    """Whether each span of the inner hours lies inside one of the outer hours."""
    spans = parse_hours(outer).spans
    return all(
        any(day == other and first <= start and end <= last for other, first, last in spans)
        for day, start, end in parse_hours(inner).spans
    )
