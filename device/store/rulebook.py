"""The door's rules and its last trusted time. Each is sealed apart, and a damaged one reads as its strictest value."""

from dataclasses import astuple
from datetime import datetime, tzinfo
from typing import Any

from device.access.hours import parse_hours
from device.access.open_hours import DAY_UNKNOWN, DoorDay, current_day
from device.access.rules import DEFAULT_GROUP, Group, Hold, Rules
from device.access.trust import SLACK, Anchor, Moment
from device.schema.fobs import FobFormat
from device.store.database import Database
from device.store.keys.derived import Damaged, Keys
from device.store.pending import Locking, PendingLockings

GROUP, HOLIDAYS, OPEN_HOURS, HOLD, LOCKDOWN = "group ", "holidays", "open hours", "hold-open", "lockdown"
FOB_FORMAT, KEYHOLDERS = "fob format", "keyholders"
THIS_DOOR, SITE_LOCKDOWN, FOB_KEY = "this door", "site lockdown", "fob key"
GROUP_DOORS, ENROLMENT_DOORS = "doors of ", "doors for enrolment"
DOOR_LISTS = (GROUP_DOORS, ENROLMENT_DOORS)
"""The rules that list doors by name. GROUP_DOORS is followed by a group's ID."""
LOCAL_RULES = (HOLD, LOCKDOWN, OPEN_HOURS, THIS_DOOR)
"""The rules that each door of a site keeps for itself. The hub sends all others to its doors."""
NOBODY = ["nobody"]
"""A list of keyholders' groups that has no members, so that the open hours never start."""
KEYHOLDER_CAME, LOCKED_THROUGH = "keyholder came", "open hours locked through"
"""The names of the facts that make up this door's DoorDay. They are no rules, so a site does not share them."""
ANCHOR, COUNTED = "trusted time", "counted time"
AT_FIRST = {GROUP + DEFAULT_GROUP: [DEFAULT_GROUP, "always"], HOLIDAYS: {}, OPEN_HOURS: "never", LOCKDOWN: False}
STRICTEST: dict[str, Any] = {
    HOLIDAYS: None,
    OPEN_HOURS: "never",
    HOLD: None,
    LOCKDOWN: True,
    FOB_FORMAT: None,
    KEYHOLDERS: NOBODY,
}
STRICTEST |= {THIS_DOOR: "", SITE_LOCKDOWN: True, FOB_KEY: b""}


class Rulebook:
    """Reads and writes the groups, holidays, open hours, hold-open and lockdown."""

    def __init__(self, database: Database, keys: Keys, pending: PendingLockings) -> None:
        self.pending = pending
        self._database = database
        self._keys = keys

    def read(self) -> Rules:
        values, damaged = self._values_and_damage()
        groups = {
            name.removeprefix(GROUP): Group(value[0], parse_hours(value[1]), _doors_of(name, values))
            for name, value in values.items()
            if name.startswith(GROUP)
        }
        pending = self.pending.all()
        hold = Hold(*values[HOLD]) if values.get(HOLD) and not pending else None
        lockdown = values[LOCKDOWN] or values.get(SITE_LOCKDOWN, False) or "lockdown" in pending
        locked_through = DAY_UNKNOWN if "lock-now" in pending else self._database.fact(LOCKED_THROUGH) or 0
        day = DoorDay(self._database.fact(KEYHOLDER_CAME) or None, locked_through)
        open_hours, keyholders = parse_hours(values[OPEN_HOURS]), tuple(values.get(KEYHOLDERS, ()))
        site = values.get(THIS_DOOR), values.get(SITE_LOCKDOWN, False)
        return Rules(groups, values[HOLIDAYS], open_hours, hold, lockdown, tuple(damaged), keyholders, day, *site)

    def values(self) -> dict[str, Any]:
        """Every rule's stored value, by its name."""
        return self._values_and_damage()[0]

    def value(self, name: str) -> Any:
        """One rule's stored value, or None if it has none."""
        return self._values_and_damage("WHERE name = ?", name)[0].get(name)

    def fob_format(self) -> FobFormat | None:
        """None if it is damaged."""
        values, damaged = self._values_and_damage("WHERE name = ?", FOB_FORMAT)
        return None if damaged else FobFormat.model_validate(values.get(FOB_FORMAT, {}))

    def lock(self, locking: Locking) -> None:
        """Ends any hold-open, and for "lockdown" begins one. "lock-now" also ends today's open hours."""
        self.drop(HOLD)
        if locking == "lockdown":
            self.put(LOCKDOWN, True)
            self.note_keyholder(None)
        elif locking == "lock-now":
            self._database.set_fact(LOCKED_THROUGH, DAY_UNKNOWN)

    def note_keyholder(self, came: float | None) -> None:
        """Records when a keyholder was let in, or with None that the open hours wait for the next one."""
        self._database.set_fact(KEYHOLDER_CAME, came or 0)

    def settle_day(self, rules: Rules, now: Moment, zone: tzinfo | None) -> None:
        """Gives a "lock now" its date once that is known, and mends what a clock that ran ahead has recorded."""
        came = rules.day.keyholder_came
        if came and (rules.lockdown or (now.source and now.time and came > now.time + SLACK)):
            self.note_keyholder(None)
        if now.source and now.time:
            local = datetime.fromtimestamp(now.time, zone)
            if rules.day.locked_through > local.toordinal():
                self._database.set_fact(LOCKED_THROUGH, current_day(rules.open_hours, rules.holidays or {}, local))

    def put(self, name: str, value: object) -> None:
        sealed = self._keys.seal_value(value, f"rule {name}")
        self._database.run("INSERT OR REPLACE INTO rules VALUES (?, ?)", (name, sealed))

    def drop(self, name: str) -> None:
        self._database.run("DELETE FROM rules WHERE name = ?", (name,))

    def anchor(self, name: str = ANCHOR) -> Anchor | None:
        """The last trusted time; or with COUNTED, how far the door has counted on from it since."""
        fields = self.sealed_fact(name)
        return Anchor(*fields) if fields else None

    def set_anchor(self, anchor: Anchor) -> None:
        with self._database.transaction():
            self.set_sealed_fact(ANCHOR, astuple(anchor))
            self.set_sealed_fact(COUNTED, None)

    def set_counted(self, counted: Anchor) -> None:
        self.set_sealed_fact(COUNTED, astuple(counted))

    def sealed_fact(self, name: str) -> Any:
        """None if it is missing or damaged."""
        try:
            return self._keys.unseal_value(self._database.fact(name) or b"", f"rule {name}")
        except Damaged:
            return None

    def set_sealed_fact(self, name: str, value: object) -> None:
        self._database.set_fact(name, self._keys.seal_value(value, f"rule {name}"))

    def _values_and_damage(self, condition: str = "", *arguments: str) -> tuple[dict[str, Any], list[str]]:
        values: dict[str, Any] = dict(AT_FIRST)
        damaged = []
        for name, sealed in self._database.run(f"SELECT name, value FROM rules {condition}", arguments):
            try:
                values[name] = self._keys.unseal_value(sealed, f"rule {name}")
            except Damaged:
                # A damaged group's ID stands in for its name, so that it can still be given hours or be deleted.
                shut = [] if name.startswith(DOOR_LISTS) else [name.removeprefix(GROUP), "never"]
                values[name] = STRICTEST.get(name, shut)
                damaged.append(name)
        return values, damaged


def _doors_of(group_rule: str, values: dict[str, Any]) -> tuple[str, ...]:
    return tuple(values.get(GROUP_DOORS + group_rule.removeprefix(GROUP), ()))
