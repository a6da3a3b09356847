"""Reader mode: joins the link to the access panel to the store, the light, the buzzer and the alarms."""

from collections.abc import Callable
from contextlib import suppress

from device import settings
from device.access.buzzer import Beeps
from device.daemon.event_writer import EventWriter
from device.daemon.lock_controller import LockController
from device.errors import DoorvaultError
from device.schema.events import Kind
from device.store.keys.derived import Damaged
from device.store.store import Store
from firmware_bridge.panel import PanelLink

KEY = "panel key"


class PanelHost:
    """What the link to an access panel needs from the door."""

    def __init__(self, store: Store, events: EventWriter, lock: LockController, lamp: Callable[[], None]) -> None:
        self._store = store
        self._events = events
        self._lock = lock
        self.lamp_changed = lamp

    def link(self, panel: settings.Panel) -> PanelLink:
        key = None
        with suppress(Damaged):
            key = self._store.keys.unseal(self._store.database.fact(KEY) or b"", KEY)
        return PanelLink(panel.port, panel.baud, panel.address, key, self)

    def keep_key(self, key: bytes) -> bool:
        try:
            with self._store.transaction():
                self._store.database.set_fact(KEY, self._store.keys.seal(key, KEY))
                self._store.audit.append(Kind.PAIRED)
        except DoorvaultError:
            return False
        return True

    def beep(self, on: float, off: float, count: int) -> None:
        self._lock.post(Beeps(on, off, count))

    def tampered(self) -> bool:
        return self._lock.door.contacts.tamper

    def report(self, fault: str | None) -> None:
        self._events.alarm("panel", fault)
