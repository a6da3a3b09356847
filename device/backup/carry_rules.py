"""The rules of a restored store: the backup's, less whatever a later ledger no longer allows."""

from datetime import date
from typing import Any

from device.access.hours import HOLIDAY, Hours, parse_hours
from device.backup.ledger import Ledger
from device.errors import DoorvaultError
from device.store.rulebook import (
    DOOR_LISTS,
    FOB_FORMAT,
    GROUP,
    GROUP_DOORS,
    HOLD,
    HOLIDAYS,
    KEYHOLDERS,
    LOCKDOWN,
    NOBODY,
    OPEN_HOURS,
    SITE_LOCKDOWN,
    THIS_DOOR,
)
from device.store.store import Store


def restrict_rules(store: Store, later: Ledger) -> list[str]:
    """Returns a sentence for each rule that now differs from the backup's."""
    if later.rules is None:
        return []
    rules, kept = store.rules.read(), []
    if later.rules[LOCKDOWN] and not rules.lockdown:
        store.rules.put(LOCKDOWN, True)
    for group_id, group in rules.groups.items():
        if (name := GROUP + group_id) in later.damaged:
            continue
        if name not in later.rules:
            store.rules.drop(name)
            kept.append(f"the group {group.name} was deleted since, and stays deleted")
        elif (hours := common_hours(group.hours, parse_hours(later.rules[name][1]))) != group.hours:
            store.rules.put(name, [group.name, str(hours)])
            kept.append(f"the hours of the group {group.name} were narrowed since, and are now {hours}")
    if OPEN_HOURS in later.rules:
        hours = common_hours(rules.open_hours, parse_hours(later.rules[OPEN_HOURS]))
        if hours != rules.open_hours:
            store.rules.put(OPEN_HOURS, str(hours))
            kept.append(f"the open hours were narrowed since, and are now {hours}")
    if (since := later.rules.get(KEYHOLDERS)) and not (rules.keyholders and set(rules.keyholders) <= set(since)):
        store.rules.put(KEYHOLDERS, [group for group in rules.keyholders or since if group in since] or NOBODY)
        kept.append("the open hours were since made to wait for other keyholders; check `doorvault keyholders`")
    if FOB_FORMAT in later.rules:  # It describes the readers that the site has now.
        store.rules.put(FOB_FORMAT, later.rules[FOB_FORMAT])
    if HOLIDAYS in later.rules:
        kept += _merge_holidays(store, later.rules[HOLIDAYS])
    return kept + _restrict_doors(store, later.rules, later.damaged)


def settle_lock(store: Store) -> list[str]:
    """Ends any hold-open. Returns a sentence for each thing that will keep the door locked or unlocked."""
    rules, told = store.rules.read(), []
    store.rules.drop(HOLD)
    store.rules.note_keyholder(None)
    if rules.hold:
        told.append("the hold-open in the backup is not restored")
    if rules.lockdown:
        told.append("the door is locked down, as it was in the backup or has been since; `lockdown --end` ends that")
    if rules.open_hours.spans:
        told.append(f"the door will stand unlocked in its open hours, {rules.open_hours}; check that they still apply")
    return told


def common_hours(earlier: Hours, later: Hours) -> Hours:
    """The times that both allow. Like the rules, this counts a range over midnight under the day on which it begins."""
    if earlier == later or later.unlimited:
        return earlier
    if earlier.unlimited:
        return later
    overlaps = {
        (day, max(start, other_start), min(end, other_end))
        for day, start, end in earlier.spans
        for other_day, other_start, other_end in later.spans
        if day == other_day and max(start, other_start) < min(end, other_end)
    }
    try:
        return parse_hours(str(Hours(frozenset(overlaps))))
    except DoorvaultError:  # There are too many ranges to store. The later hours give back nothing either.
        return later


def _restrict_doors(store: Store, later: dict[str, Any], damaged: list[str]) -> list[str]:
    """No group opens a door of the site again, and no door enrols again, that has been struck off since."""
    rules, struck = store.rules.read(), set[str]()
    if later.get(SITE_LOCKDOWN):
        store.rules.put(LOCKDOWN if rules.this_door is None else SITE_LOCKDOWN, True)
    for name, doors in store.rules.values().items():
        if name.startswith(DOOR_LISTS) and name not in damaged and (gone := set(doors) - set(later.get(name, ()))):
            store.rules.put(name, sorted(set(doors) - gone)) if name in later else store.rules.drop(name)
            struck |= gone
    if rules.this_door is None and THIS_DOOR in later:  # The backup is older than the site, and names no doors.
        for group_id, group in rules.groups.items():
            if later[THIS_DOOR] not in later.get(GROUP_DOORS + group_id, ()):
                store.rules.put(GROUP + group_id, [group.name, "never"])
                struck.add(later[THIS_DOOR])
    return [f"what was taken from these doors since stays taken: {', '.join(sorted(struck))}"] if struck else []


def _merge_holidays(store: Store, later: dict[str, str]) -> list[str]:
    """A holiday that was deleted since comes back only if nobody's holiday hours would gain by it."""
    rules = store.rules.read()
    earlier = rules.holidays or {}
    schedules = [rules.open_hours, *(group.hours for group in rules.groups.values())]
    deleted = sorted(day for day in earlier.keys() - later.keys() if any(_gains(hours, day) for hours in schedules))
    store.rules.put(HOLIDAYS, {day: label for day, label in {**later, **earlier}.items() if day not in deleted})
    changes = {"added since are kept": sorted(later.keys() - earlier.keys()), "deleted since stay deleted": deleted}
    return [f"the holidays that were {what}: {', '.join(days)}" for what, days in changes.items() if days]


def _gains(hours: Hours, holiday: str) -> bool:
    """Whether these hours allow a time on that date as a holiday which they do not allow on an ordinary day."""

    def minutes(kind: int) -> set[int]:
        return {minute for day, start, end in hours.spans if day == kind for minute in range(start, end)}

    return not minutes(HOLIDAY) <= minutes(date.fromisoformat(holiday).weekday())
