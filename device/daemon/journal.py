"""Alarms, and the events that nobody may wait for. They are written behind, so a slow disk never delays the lock."""

from __future__ import annotations

import collections
import logging
import threading
import time
from typing import Any

from device.errors import DoorvaultError
from device.settings import Log
from device.store import retention
from device.store.store import Store

BACKLOG = 10_000
"""Events held while the disk refuses them. Beyond this the oldest are lost."""
RETRY_SECONDS = 2.0
PRUNE_SECONDS = 3600.0

Entry = tuple[float, str, str | None, dict[str, Any]]
"""Time, kind, person, detail."""

log = logging.getLogger(__name__)


class Journal:
    def __init__(self, retention: Log) -> None:
        self._retention = retention
        self._waiting: collections.deque[Entry] = collections.deque(maxlen=BACKLOG)
        self._wake = threading.Event()
        self._mutex = threading.Lock()
        self._counted_until = time.monotonic()
        self._closing = False
        self._closed = threading.Event()
        self.alarms: dict[str, str] = {}

    def note(self, kind: str, person: str | None = None, **detail: object) -> None:
        self._waiting.append((time.time(), kind, person, detail))
        self._wake.set()

    def alarm(self, name: str, cause: str | None) -> None:
        """Raises the alarm, or with None clears it. Only a change is logged."""
        with self._mutex:
            if cause and name not in self.alarms:
                self.note("alarm", alarm=name, reason=cause)
            elif not cause and name in self.alarms:
                self.note("alarm-cleared", alarm=name)
            others = {other: text for other, text in self.alarms.items() if other != name}
            self.alarms = others | {name: cause} if cause else others

    def unwritable(self, cause: object) -> None:
        """The alarm clears when its own event has been written."""
        self.alarm("store", f"the log cannot be written, so nobody is let in: {cause}")

    def run(self, store: Store) -> None:
        """Events wait in memory until this is started."""
        next_prune = time.monotonic()
        unwritten: list[Entry] = []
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

    def _write(self, store: Store, events: list[Entry]) -> None:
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


def announce(kind: str, detail: dict[str, Any]) -> None:
    """One line on standard error, without the person."""
    log.info("%s", ": ".join([kind, *(detail[key] for key in ("alarm", "reason") if detail.get(key))]))
