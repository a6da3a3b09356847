"""Lends the sensors to one enrolment or login at a time."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from device.errors import DoorvaultError

if TYPE_CHECKING:
    from device.sensors.sensors import Sensors

ABANDONED_AFTER = 60.0


@dataclass(frozen=True, repr=False)
class Lease:
    """The right to use the sensors, until it is ended or has been idle for a minute."""

    sensors: Sensors
    traits: list[str]
    cleanup: ExitStack
    """Is unwound when the lease ends."""
    token: str = field(default_factory=lambda: secrets.token_hex(16))


class SensorLender:
    """Hands out leases, and gives the sensors back to the door by itself if one is abandoned."""

    def __init__(self, reserve: Callable[[], AbstractContextManager[Sensors]]) -> None:
        self._reserve = reserve
        self._mutex = threading.RLock()
        self._lease: Lease | None = None
        self._timer: threading.Timer | None = None

    def begin(self) -> Lease:
        if self._lease is None:  # This is checked twice, since a step holds the mutex while it awaits a touch.
            with self._mutex, ExitStack() as stack:
                if self._lease is None:
                    sensors = stack.enter_context(self._reserve())
                    self._lease = Lease(sensors, sensors.working_traits(), stack.pop_all())
                    self._set_timer()
                    return self._lease
        raise DoorvaultError("someone else is being enrolled at the sensors, or is logging in there")

    def current(self, token: str) -> Lease:
        if (lease := self._lease) is None or lease.token != token:
            raise DoorvaultError("the enrolment was left idle and has ended; start again")
        return lease

    @contextmanager
    def step(self, token: str) -> Iterator[Lease]:
        """Keeps the lease from expiring, and starts its idle time afresh."""
        with self._mutex:
            lease = self.current(token)
            try:
                yield lease
            finally:
                self._set_timer()

    def end(self, token: str) -> None:
        if (lease := self._lease) and lease.token == token:
            lease.sensors.interrupt()
        with self._mutex:
            if (lease := self._lease) and lease.token == token:
                self._lease = None
                self._set_timer()
                lease.cleanup.close()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._lease:
            self._timer = threading.Timer(ABANDONED_AFTER, self._expire, [self._lease.token])
            self._timer.daemon = True
            self._timer.start()

    def _expire(self, token: str) -> None:
        with self._mutex:
            if threading.current_thread() is self._timer:  # Otherwise a step ran meanwhile, and set a new timer.
                self.end(token)
