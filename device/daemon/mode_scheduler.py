"""Brings the stored rules and the clock to the lock: once a second, and at once when the service changes a rule."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from device.access.door import Grant, Mode, Timings
from device.access.rules import held_open
from device.daemon.event_writer import EventWriter
from device.daemon.lock_controller import LockController
from device.daemon.lockouts import Lockouts
from device.errors import DoorvaultError
from device.schema.door import DaemonStatus
from device.schema.events import EventDetail, Kind
from device.service.erasure import erase_past_visitors
from device.settings import Settings
from device.store.store import Store
from device.store.timekeeper import Timekeeper
from firmware_bridge.base import HardwareError

if TYPE_CHECKING:
    from firmware_bridge.panel import PanelLink

REVIEW_SECONDS = 1.0
LEASE_SECONDS = 10.0
REPLY_SECONDS = 1.0
LOCKED_DOWN = "nobody is let in until `doorvault lockdown --end`"
DURESS = "someone used their duress finger; `doorvault log --kind duress` says who, and `doorvault acknowledge` clears"
TIME_UNKNOWN = (
    "the time is unknown, so people with set hours or short passes are refused; "
    "connect the network, or see `doorvault clock --help`"
)


class ModeScheduler:
    """Tells the lock whether to stand open or be locked down. It is also the service's Doorway in the daemon."""

    def __init__(
        self,
        store: Store,
        events: EventWriter,
        lock: LockController,
        clock: Timekeeper,
        settings: Settings,
        status: Callable[[], DaemonStatus],
        panel: PanelLink | None,
        lockouts: Lockouts,
    ) -> None:
        self._lockouts = lockouts
        self._panel = panel
        self._store = store
        self._events = events
        self._lock = lock
        self._held: str | None = None
        self.status = status
        self.clock = clock
        self.settings = settings

    def run(self) -> None:
        while True:
            self.review()
            time.sleep(REVIEW_SECONDS)

    def pair(self, key: bytes | None) -> None:
        if not self._panel:
            raise DoorvaultError("there is no [panel] in the settings")
        try:
            self._panel.pair(key)
        except HardwareError as error:
            raise DoorvaultError(str(error)) from None

    def end_pairing(self) -> None:
        if self._panel:
            self._panel.end_pairing()

    def require_release(self) -> None:
        if self._panel:
            raise DoorvaultError("the access panel works the lock, and doorvault is only its reader")
        if self._lock.door.barred:
            raise DoorvaultError("the door stays locked while the fire input is active")

    def pulse(self) -> None:
        self._lock.post(Grant(despite_lockdown=True))

    def shut(self) -> None:
        self._end_hold()
        self._lock.post(Mode(lockdown=self._lock.door.lockdown))

    def restart(self) -> None:
        if "NOTIFY_SOCKET" not in os.environ:
            raise DoorvaultError(
                "systemd does not run this daemon, so nothing would start it again; restart it by hand"
            )
        threading.Timer(REPLY_SECONDS, self._lock.stop).start()

    def retune(self, settings: Settings) -> None:
        self.settings = settings
        self._lock.post(Timings(settings.door.unlock_seconds, settings.door.held_open_seconds))
        self._lockouts.set_limits(settings.lockout)

    def review(self, fault: str | None = None) -> None:
        # Under the database's mutex, so that no mode reaches the lock after a newer one.
        with self._store.database.exclusive():
            try:
                mode = None if fault else self._mode()
            except DoorvaultError as error:
                mode, fault = None, str(error)
            if mode is None:
                self._events.unwritable(fault)
                self._end_hold()
            self._lock.post(mode or Mode(lockdown=self._lock.door.lockdown))

    def _mode(self) -> Mode:
        rules, now = self._store.rules.read(), self.clock.now()
        self._events.alarm("clock", None if now.source else TIME_UNKNOWN)
        self._events.alarm("lockdown", LOCKED_DOWN if rules.lockdown else None)
        self._events.alarm("duress", DURESS if self._store.duress.raised else None)
        damage = f"damaged, and shut until set again: {', '.join(rules.damaged)}"
        self._events.alarm("rules", damage if rules.damaged else None)
        if "store" in self._events.alarms:
            self._end_hold()
            return Mode(lockdown=rules.lockdown)
        self._store.save_pending_lockings()
        self.clock.keep()
        self._store.rules.settle_day(rules, now, self.clock.zone)
        erase_past_visitors(self._store, now)
        reason = None if self._panel else held_open(rules, now, self.clock.zone)
        if not reason:
            self._end_hold()
        elif not self._held:  # Like a grant, it is in the log before the strike moves.
            self._store.audit.append(Kind.STANDING_OPEN, detail=EventDetail(reason=f"by {reason}"))
        self._held = reason
        return Mode(LEASE_SECONDS if reason else 0.0, rules.lockdown)

    def _end_hold(self) -> None:
        if self._held:
            self._held = None
            self._events.note(Kind.LOCKED_AGAIN)
