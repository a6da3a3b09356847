"""The door's time: the system's clocks, judged against the last trusted time in the store."""

from datetime import datetime
from time import tzset
from zoneinfo import ZoneInfo

from device.access import trust
from device.access.trust import Anchor, Moment
from device.errors import DoorvaultError
from device.store.rulebook import COUNTED
from device.store.store import Store
from firmware_bridge import clock

KEEP_SECONDS = 900
"""Midnight falls on a multiple of this in every time zone, so the stored date is never a day behind."""


class Timekeeper:
    """Tells the time that the access rules go by, and whether it can be trusted."""

    def __init__(self, store: Store, zone: str | None) -> None:
        self._store = store
        self.zone = ZoneInfo(zone) if zone else None
        """None is the system's."""
        self._last = store.rules.anchor()
        self._counted = store.rules.anchor(COUNTED)
        self._kept = self._counted or self._last

    @property
    def last_trusted(self) -> float | None:
        return self._last.time if self._last else None

    def now(self) -> Moment:
        tzset()  # The C library reads the system's time zone only once, unless it is told to look again.
        with self._store.database.exclusive():
            moment = trust.judge(clock.read(), self._last, self._counted)
            if moment.source:
                self._kept = None if self._counted else self._kept
                self._last, self._counted = moment.anchor, None
            elif moment.time:
                self._counted = Anchor(moment.time, moment.boot, moment.uptime)
        return moment

    def local(self, time: float) -> str:
        return datetime.fromtimestamp(time).astimezone(self.zone).isoformat(timespec="seconds")

    def keep(self) -> None:
        """Stores the time, when it has moved on enough to be worth a write to the card."""
        with self._store.database.exclusive():
            if (latest := self._counted or self._last) and (not self._kept or _period(latest) != _period(self._kept)):
                self._save()
                self._kept = latest

    def keep_afresh(self) -> None:
        """A restored store holds an older time, which must not be the one trusted after the next boot."""
        self._kept = None
        self.keep()

    def _save(self) -> None:
        with self._store.transaction():
            if self._last:
                self._store.rules.set_anchor(self._last)
            if self._counted:
                self._store.rules.set_counted(self._counted)

    def confirm(self) -> None:
        """Trusts the system clock as it stands, until the next boot. Called inside a transaction."""
        reading, before = clock.read(), self._last
        if reading.wall < trust.EARLIEST:
            raise DoorvaultError(f"the system clock says {self.local(reading.wall)}; set it first")
        self._last = Anchor(reading.wall, reading.boot, reading.uptime)
        self._store.database.on_rollback(lambda: setattr(self, "_last", before))
        self._store.rules.set_anchor(self._last)


def _period(anchor: Anchor) -> tuple[str, float]:
    return anchor.boot, anchor.time // KEEP_SECONDS
