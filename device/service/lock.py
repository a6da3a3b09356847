"""The operations on the lock, the clock and the running daemon."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from device.access.rules import held_open, open_hours_now
from device.errors import DoorvaultError
from device.rpc.operations import operation
from device.schema.door import DaemonStatus, LockMode
from device.schema.events import Kind
from device.schema.message import Seen
from device.service.base import ServicePart
from device.service.conflicts import conflict
from device.service.joined_door import refuse_if_joined
from device.service.rules import keyholder_names
from device.settings import read_settings
from device.settings.tunable import Tunable, tunable, with_timings
from device.store.database import StoreFault
from device.store.log_reader import Search
from device.store.pending import Locking
from device.store.rulebook import HOLD, LOCKDOWN

LONGEST_HOLD_MINUTES = 24 * 60
MODE_CHANGES: dict[str, str] = {
    Kind.LOCKDOWN: "the door was locked down",
    Kind.LOCKDOWN_ENDED: "a lockdown was ended",
    Kind.HOLD_OPEN: "the door was held open",
    Kind.HOLD_OPEN_ENDED: "a hold was ended",
    Kind.LOCK_NOW: "the door was locked for the day",
}


class LockOperations(ServicePart):
    """Works the lock. A command that gives access is refused if the mode has changed since it was `seen`."""

    @operation("viewer", "link")
    def status(self) -> DaemonStatus:
        return self._door.status()

    @operation("viewer")
    def mode(self) -> LockMode:
        with self._store.database.exclusive():
            rules, change = self._store.rules.read(), Search(self._store.database, list(MODE_CHANGES)).latest()
        clock = self._door.clock
        now = clock.now()
        ends = rules.hold.ends(now) if rules.hold and rules.hold.lasts(now) else None
        return LockMode(
            hold_ends=clock.local(ends) if ends else None,
            changed_by=(change.detail.account or change.detail.by) if change else None,
            site_lockdown=rules.site_lockdown,
            lockdown=rules.lockdown,
            held_open=held_open(rules, now, clock.zone),
            open_hours=str(rules.open_hours),
            open_hours_state=open_hours_now(rules, now, clock.zone),
            keyholders=keyholder_names(rules),
            unsaved=list(self._store.rules.pending.all()),
            time=clock.local(now.time) if now.time else None,
            time_source=now.source,
            last_trusted=clock.local(clock.last_trusted) if clock.last_trusted else None,
            revision=change.seq if change else 0,
        )

    @operation("enroller")
    def unlock(self, seen: Seen | None = None) -> None:
        """Releases the lock once. Only an owner may do so in a lockdown."""
        with self._unchanged_since(seen):
            self._door.require_release()
            if self._store.rules.read().lockdown and not self._caller.may("owner"):
                raise DoorvaultError("the door is locked down, so only an owner can unlock it")
            self._log(Kind.UNLOCKED)
            self._door.pulse()

    @operation("link")
    def unlock_remotely(self, deadline: float) -> None:
        """Releases the lock once, but not in a lockdown, nor once CLOCK_BOOTTIME has passed `deadline`."""

        def require_fresh() -> None:
            if time.clock_gettime(time.CLOCK_BOOTTIME) > deadline:
                raise DoorvaultError("the command came too late")

        # The file is read again, so that turning this off does not wait for a restart.
        if not ((mqtt := read_settings(self._store.folder.settings).mqtt) and mqtt.remote_unlock):
            raise DoorvaultError("remote_unlock has been turned off")
        self._door.require_release()
        with self._store.database.exclusive():  # No lockdown can begin between the check and the pulse.
            if self._store.rules.read().lockdown:
                raise DoorvaultError("the door is locked down")
            require_fresh()
            self._log(Kind.UNLOCKED, reason="by remote command")
            require_fresh()  # The disk may have stalled.
            self._door.pulse()

    @operation("owner")
    def hold_open(self, minutes: float, seen: Seen | None = None) -> None:
        if not 0 < minutes <= LONGEST_HOLD_MINUTES:
            raise DoorvaultError(f"the door can be held open for more than 0 and up to {LONGEST_HOLD_MINUTES} minutes")
        self._store.save_pending_lockings()
        with self._unchanged_since(seen), self._changing_rules():
            self._door.require_release()
            if self._store.rules.read().lockdown:
                raise DoorvaultError("the door is locked down; end that first, with `doorvault lockdown --end`")
            now, seconds = self._door.clock.now(), minutes * 60
            self._store.rules.put(HOLD, [now.boot, now.uptime + seconds, now.anchor and now.anchor.time + seconds])
            self._log(Kind.HOLD_OPEN, reason=f"for {minutes:g} min")

    @operation("owner", "link")
    def end_hold(self) -> None:
        self._lock("hold-open-ended")

    @operation("enroller")
    def lock_now(self) -> None:
        """Ends any hold, and the open hours for the rest of today. People still come in by the usual rules."""
        self._lock("lock-now")

    @operation("owner")
    def lock_down(self) -> None:
        self._lock("lockdown")

    @operation("owner")
    def end_lockdown(self, seen: Seen | None = None) -> None:
        self._store.save_pending_lockings()
        with self._unchanged_since(seen), self._changing_rules():
            if self._store.rules.read().site_lockdown:
                refuse_if_joined(self._store, "a lockdown of the whole site is ended")
            self._store.rules.put(LOCKDOWN, False)
            self._log(Kind.LOCKDOWN_ENDED)

    @operation("enroller")
    def acknowledge(self) -> None:
        """Clears the duress alarm."""
        with self._changing_rules():
            self._store.duress.clear()
            self._log(Kind.ACKNOWLEDGED)

    @operation("administrator")
    def pair(self, key: bytes | None = None) -> None:
        """Sets the key of the link to the access panel, or with None lets the panel set one while the caller waits."""
        self._log(Kind.PAIRING)
        self._door.pair(key)
        self._caller.unfinished.append(self._door.end_pairing)

    @operation("owner")
    def settings_in_force(self) -> Tunable:
        return tunable(self._door.settings)

    @operation("owner")
    def apply_settings(self) -> None:
        """Takes the lock's timings and the lockout from the settings file. All else waits for a restart."""
        self._door.retune(with_timings(self._door.settings, read_settings(self._store.folder.settings)))

    @operation("owner")
    def restart(self) -> None:
        """Has systemd start the daemon afresh, which is when it reads its settings."""
        self._door.restart()
        self._log(Kind.RESTART)

    @operation("administrator")
    def confirm_time(self) -> None:
        """For a door with neither network nor clock module: the administrator vouches for the system clock."""
        with self._changing_rules():
            self._door.clock.confirm()
            self._log(Kind.TIME_CONFIRMED)

    def _lock(self, locking: Locking) -> None:
        """A command to lock takes effect even if the disk refuses it."""
        with self._store.database.exclusive():  # The door must not find the store mended and the command forgotten.
            try:
                with self._changing_rules():
                    self._store.rules.lock(locking)
                    self._store.rules.settle_day(
                        self._store.rules.read(), self._door.clock.now(), self._door.clock.zone
                    )
                    self._log(locking)
            except StoreFault:
                self._store.rules.pending.add(locking)
                self._door.review()

    @contextmanager
    def _unchanged_since(self, seen: Seen | None) -> Iterator[None]:
        """Refuses if a lockdown or a hold has begun or ended since the caller looked, and lets none do so meanwhile."""
        with self._store.database.exclusive():
            change = Search(self._store.database, list(MODE_CHANGES)).latest() if seen else None
            if seen and change and seen.get("revision", change.seq) != change.seq:
                raise conflict(f"{MODE_CHANGES[change.kind]} by {change.detail.account or 'someone else'}")
            if seen and self._store.rules.read().lockdown and not seen.get("lockdown", True):
                raise conflict(MODE_CHANGES[Kind.LOCKDOWN])
            yield
