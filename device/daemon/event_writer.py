"""The door's alarms, and the events that nobody may wait for."""

import collections
import logging
import threading
import time

from device.errors import DoorvaultError
from device.schema.events import EventDetail, Kind
from device.settings import Log
from device.store import retention
from device.store.store import Store

BACKLOG = 10_000
"""Events held while the disk refuses them. Beyond this the oldest are lost."""
RETRY_SECONDS = 2.0
PRUNE_SECONDS = 3600.0

Waiting = tuple[float, Kind, str | None, EventDetail | None]
"""An event's time, kind, person and detail."""

log = logging.getLogger(__name__)


class EventWriter:
    """Keeps the alarms, and writes events in the background so that a slow disk never delays the lock."""

    def __init__(self, retention: Log) -> None:
        self._retention = retention
        self._waiting: collections.deque[Waiting] = collections.deque(maxlen=BACKLOG)
        self._wake = threading.Event()
        self._mutex = threading.Lock()
        self._counted_until = time.monotonic()
        self._closing = False
        self._closed = threading.Event()
        self.alarms: dict[str, str] = {}

    def note(self, kind: Kind, person: str | None = None, detail: EventDetail | None = None) -> None:
        self._waiting.append((time.time(), kind, person, detail))
        self._wake.set()

    def alarm(self, name: str, cause: str | None) -> None:
        """Raises the alarm, or with None clears it. Only a change is logged."""
        with self._mutex:
            if cause and name not in self.alarms:
                self.note(Kind.ALARM, None, EventDetail(alarm=name, reason=cause))
            elif not cause and name in self.alarms:
                self.note(Kind.ALARM_CLEARED, None, EventDetail(alarm=name))
            others = {other: text for other, text in self.alarms.items() if other != name}
            self.alarms = others | {name: cause} if cause else others

    def unwritable(self, cause: object) -> None:
        """Raises the store's alarm, which clears once its own event has been written."""
        self.alarm("store", f"the log cannot be written, so nobody is let in: {cause}")

    def run(self, store: Store) -> None:
        """Writes events as they come. Until this is started, they wait in memory."""
        next_prune = time.monotonic()
        unwritten: list[Waiting] = []
        while True:
            self._wake.clear()
            while self._waiting:
                unwritten.append(self._waiting.popleft())
                announce(unwritten[-1][1], unwritten[-1][3])
            del unwritten[:-BACKLOG]
            try:
                self._write(store, unwritten)
                if time.monotonic() >= next_prune and not self._prune(store):
                    next_prune = time.monotonic() + PRUNE_SECONDS
            except DoorvaultError as error:
                self.unwritable(error)
                self._wake.wait(RETRY_SECONDS)
                continue
            if self._closing and not self._waiting:
                self._closed.set()
            self._wake.wait(max(next_prune - time.monotonic(), 0.05))

    def close(self, seconds: float) -> None:
        """Waits that long at most for what has been noted to reach the disk."""
        self._closing = True
        self._wake.set()
        self._closed.wait(seconds)

    def _write(self, store: Store, events: list[Waiting]) -> None:
        if events:
            with store.transaction():
                for at, kind, person, detail in events:
                    present = person and store.people.get(person)  # They may have been revoked meanwhile.
                    store.audit.append(kind, person if present else None, detail, at)
            events.clear()
            self.alarm("store", None)

    def _prune(self, store: Store) -> int:
        now = time.monotonic()
        retention.add_running_time(store, now - self._counted_until)
        self._counted_until = now
        return retention.prune(store, keep_days=self._retention.keep_days, keep_events=self._retention.keep_events)


def announce(kind: Kind, detail: EventDetail | None) -> None:
    """Prints one line about an event on standard error, without the person."""
    log.info("%s", ": ".join(filter(None, [kind, detail.alarm, detail.reason] if detail else [kind])))
