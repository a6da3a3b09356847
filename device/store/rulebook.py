"""The door's rules and its last trusted time. Each is sealed apart, and a damaged one reads as its strictest value."""

from __future__ import annotations

from dataclasses import astuple
from typing import Any

import msgpack

from device.access.hours import parse_hours
from device.access.rules import DEFAULT_GROUP, Group, Hold, Rules
from device.access.trust import Anchor
from device.schema.fobs import FobFormat
from device.store.database import Database
from device.store.keys.derived import Damaged, Keys
from device.store.pending import Locking, PendingLockings

GROUP, HOLIDAYS, OPEN_HOURS, HOLD, LOCKDOWN = "group ", "holidays", "open hours", "hold-open", "lockdown"
FOB_FORMAT = "fob format"
ANCHOR, COUNTED = "trusted time", "counted time"
AT_FIRST = {GROUP + DEFAULT_GROUP: [DEFAULT_GROUP, "always"], HOLIDAYS: {}, OPEN_HOURS: "never", LOCKDOWN: False}
STRICTEST = {HOLIDAYS: None, OPEN_HOURS: "never", HOLD: None, LOCKDOWN: True, FOB_FORMAT: None}


class Rulebook:
    """Reads and writes the groups, holidays, open hours, hold-open and lockdown."""

    def __init__(self, database: Database, keys: Keys, pending: PendingLockings) -> None:
        self.pending = pending
        self._database = database
        self._keys = keys

    def read(self) -> Rules:
        values: dict[str, Any] = dict(AT_FIRST)
        damaged = []
        for name, sealed in self._database.run("SELECT name, value FROM rules"):
            try:
                values[name] = self._open(name, sealed)
            except Damaged:
                # A damaged group's ID stands in for its name, so that it can still be given hours or be deleted.
                values[name] = STRICTEST.get(name, [name.removeprefix(GROUP), "never"])
                damaged.append(name)
        groups = {
            name.removeprefix(GROUP): Group(value[0], parse_hours(value[1]))
            for name, value in values.items()
            if name.startswith(GROUP)
        }
        pending = self.pending.all()
        hold = Hold(*values[HOLD]) if values.get(HOLD) and not pending else None
        lockdown = values[LOCKDOWN] or "lockdown" in pending
        return Rules(groups, values[HOLIDAYS], parse_hours(values[OPEN_HOURS]), hold, lockdown, tuple(damaged))

    def fob_format(self) -> FobFormat | None:
        """None if it is damaged."""
        rows = self._database.run("SELECT value FROM rules WHERE name = ?", (FOB_FORMAT,))
        try:
            return FobFormat.model_validate(self._open(FOB_FORMAT, rows[0][0]) if rows else {})
        except Damaged:
            return None

    def lock(self, locking: Locking) -> None:
        """Ends any hold-open, and for "lockdown" begins one."""
        self.drop(HOLD)
        if locking == "lockdown":
            self.put(LOCKDOWN, True)

    def put(self, name: str, value: object) -> None:
        self._database.run("INSERT OR REPLACE INTO rules VALUES (?, ?)", (name, self._seal(name, value)))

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
            return self._open(name, self._database.fact(name) or b"")
        except Damaged:
            return None

    def set_sealed_fact(self, name: str, value: object) -> None:
        self._database.set_fact(name, self._seal(name, value))

    def _seal(self, name: str, value: object) -> bytes:
        return self._keys.seal(msgpack.packb(value), f"rule {name}")

    def _open(self, name: str, sealed: bytes) -> Any:
        return msgpack.unpackb(self._keys.unseal(sealed, f"rule {name}"))
