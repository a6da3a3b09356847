"""The operations on groups, holidays and open hours."""

import secrets
from collections import Counter

from device import names
from device.access.hours import parse_date, parse_hours
from device.access.rules import DEFAULT_GROUP, Rules
from device.errors import DoorvaultError
from device.rpc.operations import operation
from device.schema.door import DeletedGroup, GroupHours, GroupInfo
from device.schema.events import Kind
from device.schema.message import Seen
from device.service.base import ServicePart
from device.service.conflicts import conflict, merge
from device.service.person_fields import group_named
from device.store.rulebook import GROUP, GROUP_DOORS, HOLIDAYS, KEYHOLDERS, OPEN_HOURS

MOST_GROUPS, MOST_HOLIDAYS = 200, 2000


class RuleOperations(ServicePart):
    """Changes the groups, holidays and open hours. `seen` is checked as device.service.conflicts describes."""

    @operation("viewer")
    def groups(self) -> list[GroupInfo]:
        members = Counter(group for person in self._store.people.everyone() for group in person.groups)
        rules, listed = self._store.rules.read(), []
        for group_id, group in sorted(rules.groups.items(), key=lambda item: item[1].name):
            info = GroupInfo(name=group.name, hours=str(group.hours), members=members[group_id])
            listed.append(info if rules.this_door is None else info.changed(doors=list(group.doors)))
        return listed

    @operation("owner")
    def add_group(self, name: str, hours: str) -> GroupHours:
        with self._changing_rules():
            if len(self._store.rules.read().groups) >= MOST_GROUPS:
                raise DoorvaultError(f"a door can have at most {MOST_GROUPS} groups")
            return self._put_group(Kind.GROUP_ADDED, secrets.token_hex(8), name, hours)

    @operation("owner")
    def change_group(
        self, name: str, hours: str | None = None, new_name: str | None = None, seen: Seen | None = None
    ) -> GroupHours:
        with self._changing_rules():
            groups = self._store.rules.read().groups
            group = groups[group_id := group_named(groups, name)]
            if new_name is not None and group_id == DEFAULT_GROUP:
                raise DoorvaultError("the default group cannot be renamed")
            hours = str(group.hours) if hours is None else _merge_hours("hours", hours, seen, str(group.hours))
            return self._put_group(Kind.GROUP_CHANGED, group_id, group.name if new_name is None else new_name, hours)

    @operation("owner")
    def delete_group(self, name: str) -> DeletedGroup:
        with self._changing_rules():
            groups = self._store.rules.read().groups
            group = groups[group_id := group_named(groups, name)]
            if group_id == DEFAULT_GROUP:
                raise DoorvaultError('the default group cannot be deleted; set its hours to "never" instead')
            self._store.rules.drop(GROUP + group_id)
            self._store.rules.drop(GROUP_DOORS + group_id)
            self._log(Kind.GROUP_DELETED, reason=group.name)
            left = self._store.rules.read().groups.keys()
            members = [person for person in self._store.people.everyone() if group_id in person.groups]
        return DeletedGroup(name=group.name, stranded=sum(left.isdisjoint(person.groups) for person in members))

    @operation("viewer")
    def holidays(self) -> dict[str, str]:
        """The holidays' labels, by ISO date."""
        return dict(sorted((self._store.rules.read().holidays or {}).items()))

    @operation("owner")
    def add_holidays(self, dates: list[str], label: str = "", seen: Seen | None = None) -> list[str]:
        with self._changing_rules():
            if len(dates) + len(self.holidays()) > MOST_HOLIDAYS:
                raise DoorvaultError(f"a door can have at most {MOST_HOLIDAYS} holidays")
            days = [parse_date(date) for date in dates]
            for day, present in self.holidays().items():
                if seen is not None and day in days and present not in (seen.get(day), label):
                    raise conflict(f"{day} is already a holiday{present and f', called {present}'}")
            self._store.rules.put(HOLIDAYS, self.holidays() | dict.fromkeys(days, label and names.clean(label)))
            self._log(Kind.HOLIDAY_ADDED, reason=", ".join(days))
        return days

    @operation("owner")
    def delete_holiday(self, date: str, seen: Seen | None = None) -> str:
        with self._changing_rules():
            holidays, day = self.holidays(), parse_date(date)
            if seen and day in seen and holidays.get(day, seen[day]) != seen[day]:
                raise conflict(f"the label of {day}, now {holidays[day] or 'none'}")
            if holidays.pop(day, None) is None:
                raise DoorvaultError(f"{day} is not a holiday")
            self._store.rules.put(HOLIDAYS, holidays)
            self._log(Kind.HOLIDAY_DELETED, reason=day)
        return day

    @operation("owner")
    def set_open_hours(self, hours: str, seen: Seen | None = None) -> str:
        hours = str(parse_hours(hours))
        with self._changing_rules():
            hours = _merge_hours("open_hours", hours, seen, str(self._store.rules.read().open_hours))
            self._store.rules.put(OPEN_HOURS, hours)
            self._log(Kind.OPEN_HOURS, reason=hours)
        return hours

    @operation("owner")
    def set_keyholders(self, groups: list[str], seen: Seen | None = None) -> list[str] | None:
        """Sets the groups whose members start the open hours. With none, the clock starts them."""
        with self._changing_rules():
            rules = self._store.rules.read()
            if seen and seen.get("keyholders", present := keyholder_names(rules)) != present:
                raise conflict(f"the keyholders, now {', '.join(present or ['none'])}")
            self._store.rules.put(KEYHOLDERS, sorted({group_named(rules.groups, name) for name in groups}))
            if (changed := self._store.rules.read()).keyholders != rules.keyholders:
                self._store.rules.note_keyholder(None)
            self._log(Kind.KEYHOLDERS, reason=", ".join(keyholder_names(changed) or ["none"]))
        return keyholder_names(changed)

    def _put_group(self, kind: Kind, group_id: str, name: str, hours: str) -> GroupHours:
        name, hours = names.clean(name), str(parse_hours(hours))
        if names.key(name) == "none":
            raise DoorvaultError('a group cannot be called "none", which stands for no group')
        for other_id, other in self._store.rules.read().groups.items():
            if other_id != group_id and names.key(other.name) == names.key(name):
                raise DoorvaultError(f"there is already a group called {other.name}")
        self._store.rules.put(GROUP + group_id, [name, hours])
        self._log(kind, reason=f"{name}: {hours}")
        return GroupHours(name=name, hours=hours)


def keyholder_names(rules: Rules) -> list[str] | None:
    """None if the open hours need no keyholder."""
    existing = sorted(rules.groups[group].name for group in rules.keyholders if group in rules.groups)
    return existing if rules.keyholders else None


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
