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
from device.store import names
from device.store.rulebook import GROUP, HOLIDAYS, OPEN_HOURS

MOST_GROUPS, MOST_HOLIDAYS = 200, 2000


class RuleActs(Acts):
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

    def change_group(self, name: str, hours: str | None = None, new_name: str | None = None) -> dict[str, str]:
        with self._change():
            group_id, group = self._group(name)
            if new_name is not None and group_id == DEFAULT_GROUP:
                raise DoorvaultError("the default group cannot be renamed")
            hours = str(group.hours) if hours is None else hours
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

    def add_holidays(self, dates: Sequence[str], label: str = "") -> list[str]:
        with self._change():
            if len(dates) + len(self.holidays()) > MOST_HOLIDAYS:
                raise DoorvaultError(f"a door can have at most {MOST_HOLIDAYS} holidays")
            days = [parse_date(date) for date in dates]
            self._store.rules.put(HOLIDAYS, self.holidays() | dict.fromkeys(days, label and names.clean(label)))
            self._log("holiday-added", reason=", ".join(days))
        return days

    def delete_holiday(self, date: str) -> str:
        with self._change():
            holidays, day = self.holidays(), parse_date(date)
            if holidays.pop(day, None) is None:
                raise DoorvaultError(f"{day} is not a holiday")
            self._store.rules.put(HOLIDAYS, holidays)
            self._log("holiday-deleted", reason=day)
        return day

    def set_open_hours(self, hours: str) -> str:
        hours = str(parse_hours(hours))
        with self._change():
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
