"""Brings the stored rules and the clock to the lock: once a second, and at once when the service changes a rule."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from device.access.door import Grant, Mode, Timings
from device.access.rules import held_open
from device.daemon.event_writer import EventWriter
from device.daemon.lock_controller import LockController
from device.daemon.lockouts import Lockouts
from device.errors import DoorvaultError, shown_to_user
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


@dataclass
class ModeScheduler:
    """Tells the lock whether to stand open or be locked down. It is also the service's Doorway in the daemon."""

    store: Store
    events: EventWriter
    lock: LockController
    clock: Timekeeper
    settings: Settings
    status: Callable[[], DaemonStatus]
    panel: PanelLink | None
    lockouts: Lockouts
    _held: str | None = None

    def run(self) -> None:
        while True:
            self.review()
            time.sleep(REVIEW_SECONDS)

    def pair(self, key: bytes | None) -> None:
        if not self.panel:
            raise DoorvaultError("there is no [panel] in the settings")
        with shown_to_user(HardwareError):
            self.panel.pair(key)

    def end_pairing(self) -> None:
        if self.panel:
            self.panel.end_pairing()

    def require_release(self) -> None:
        if self.panel:
            raise DoorvaultError("the access panel works the lock, and doorvault is only its reader")
        if self.lock.door.barred:
            raise DoorvaultError("the door stays locked while the fire input is active")

    def pulse(self) -> None:
        self.lock.post(Grant(despite_lockdown=True))

    def shut(self) -> None:
        self._end_hold()
        self.lock.post(Mode(lockdown=self.lock.door.lockdown))

    def restart(self) -> None:
        if "NOTIFY_SOCKET" not in os.environ:
            raise DoorvaultError(
                "systemd does not run this daemon, so nothing would start it again; restart it by hand"
            )
        threading.Timer(REPLY_SECONDS, self.lock.stop).start()

    def retune(self, settings: Settings) -> None:
        self.settings = settings
        self.lock.post(Timings(settings.door.unlock_seconds, settings.door.held_open_seconds))
        self.lockouts.set_limits(settings.lockout)

    def review(self, fault: str | None = None) -> None:
        # Under the database's mutex, so that no mode reaches the lock after a newer one.
        with self.store.database.exclusive():
            try:
                mode = None if fault else self._mode()
            except DoorvaultError as error:
                mode, fault = None, str(error)
            if mode is None:
                self.events.unwritable(fault)
                self._end_hold()
            self.lock.post(mode or Mode(lockdown=self.lock.door.lockdown))

    def _mode(self) -> Mode:
        rules, now = self.store.rules.read(), self.clock.now()
        self.events.alarm("clock", None if now.source else TIME_UNKNOWN)
        self.events.alarm("lockdown", LOCKED_DOWN if rules.lockdown else None)
        self.events.alarm("duress", DURESS if self.store.duress.raised else None)
        damage = f"damaged, and shut until set again: {', '.join(rules.damaged)}"
        self.events.alarm("rules", damage if rules.damaged else None)
        if "store" in self.events.alarms:
            self._end_hold()
            return Mode(lockdown=rules.lockdown)
        self.store.save_pending_lockings()
        self.clock.keep()
        self.store.rules.settle_day(rules, now, self.clock.zone)
        erase_past_visitors(self.store, now)
        reason = None if self.panel else held_open(rules, now, self.clock.zone)
        if not reason:
            self._end_hold()
        elif not self._held:  # Like a grant, it is in the log before the strike moves.
            self.store.audit.append(Kind.STANDING_OPEN, detail=EventDetail(reason=f"by {reason}"))
        self._held = reason
        return Mode(LEASE_SECONDS if reason else 0.0, rules.lockdown)

    def _end_hold(self) -> None:
        if self._held:
            self._held = None
            self.events.note(Kind.LOCKED_AGAIN)
