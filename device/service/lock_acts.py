"""The acts on the lock and the clock."""

from __future__ import annotations

import time
from typing import Any

from device.access.rules import held_open
from device.errors import DoorvaultError
from device.service.acts import Acts
from device.store.database import StoreFault
from device.store.pending import Locking
from device.store.rulebook import HOLD, LOCKDOWN

LONGEST_HOLD_MINUTES = 24 * 60


class LockActs(Acts):
    def mode(self) -> dict[str, Any]:
        """The rules of the door as a whole, and the time that they are judged by."""
        rules, clock = self._store.rules.read(), self._door.clock
        now = clock.now()
        return {
            "lockdown": rules.lockdown,
            "held_open": held_open(rules, now, clock.zone),
            "unsaved": self._store.rules.pending.all(),
            "open_hours": str(rules.open_hours),
            "time": now.time and clock.local(now.time),
            "time_source": now.source,
            "last_trusted": clock.last_trusted and clock.local(clock.last_trusted),
        }

    def unlock(self, despite_lockdown: bool = True) -> None:
        """Releases the lock once. Only an owner's command may do so in a lockdown."""
        self._door.require_release()
        with self._store.database.exclusive():  # No lockdown can begin between the check and the pulse.
            if not despite_lockdown and self._store.rules.read().lockdown:
                raise DoorvaultError("the door is locked down, so only an owner can unlock it")
            self._log("unlocked")
            self._door.pulse()

    def unlock_remotely(self, deadline: float) -> None:
        """One pulse, but not in a lockdown, nor once CLOCK_BOOTTIME has passed `deadline`."""

        def require_fresh() -> None:
            if time.clock_gettime(time.CLOCK_BOOTTIME) > deadline:
                raise DoorvaultError("the command came too late")

        self._door.require_release()
        with self._store.database.exclusive():  # No lockdown can begin between the check and the pulse.
            if self._store.rules.read().lockdown:
                raise DoorvaultError("the door is locked down")
            require_fresh()
            self._log("unlocked", reason="by remote command")
            require_fresh()  # The disk may have stalled.
            self._door.pulse()

    def hold_open(self, minutes: float) -> None:
        if not 0 < minutes <= LONGEST_HOLD_MINUTES:
            raise DoorvaultError(f"the door can be held open for more than 0 and up to {LONGEST_HOLD_MINUTES} minutes")
        self._door.require_release()
        self._store.save_pending_lockings()
        with self._change():
            if self._store.rules.read().lockdown:
                raise DoorvaultError("the door is locked down; end that first, with `doorvault lockdown --end`")
            now, seconds = self._door.clock.now(), minutes * 60
            self._store.rules.put(HOLD, [now.boot, now.uptime + seconds, now.anchor and now.anchor.time + seconds])
            self._log("hold-open", reason=f"for {minutes:g} min")

    def end_hold(self) -> None:
        self._lock("hold-open-ended")

    def set_lockdown(self, on: bool) -> None:
        if on:
            self._lock("lockdown")
            return
        self._store.save_pending_lockings()
        with self._change():
            self._store.rules.put(LOCKDOWN, False)
            self._log("lockdown-ended")

    def _lock(self, locking: Locking) -> None:
        """A command to lock takes effect even if the disk refuses it."""
        with self._store.database.exclusive():  # The door must not find the store mended and the command forgotten.
            try:
                with self._change():
                    self._store.rules.lock(locking)
                    self._log(locking)
            except StoreFault:
                self._store.rules.pending.add(locking)
                self._door.review()

    def pair(self, key: bytes | None = None) -> None:
        """Sets the key of the link to the access panel, or with None lets the panel set one while the client waits."""
        self._log("pairing")
        self._door.pair(key)
        self._unfinished.append(self._door.end_pairing)

    def restart(self) -> None:
        """The daemon reads its settings only when it starts."""
        self._door.restart()
        self._log("restart")

    def confirm_time(self) -> None:
        """For a door with neither network nor clock module: the administrator vouches for the system clock."""
        with self._change():
            self._door.clock.confirm()
            self._log("time-confirmed")
