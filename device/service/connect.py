"""How a command reaches the service: through the daemon if one runs, and otherwise in its own process."""

from __future__ import annotations

import logging
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from device.errors import DoorvaultError
from device.rpc.client import calls_over, dial, lock_or_dial
from device.rpc.operations import Caller, proxy
from device.schema.door import DaemonStatus
from device.sensors.lease import SensorLender
from device.service.base import Host
from device.service.service import Service
from device.settings import Settings
from device.settings.last_good import usable_settings
from device.store.folder import Folder
from device.store.store import Store
from device.store.timekeeper import Timekeeper
from device.worker.recognition import LocalRecognition

if TYPE_CHECKING:
    from device.sensors.sensors import Sensors

log = logging.getLogger(__name__)


@contextmanager
def connect(folder: Folder, *, write: bool, account: str | None = None) -> Iterator[Service]:
    """A client that only reads takes no lock, and so never waits for a long import. `account` is for the log."""
    folder.require()
    with ExitStack() as stack:
        if way := lock_or_dial(folder) if write else dial(folder):
            stack.enter_context(way)
        if isinstance(way, socket.socket):
            service = remote_service(way)
        else:
            service = Service(
                local_host(stack.enter_context(closing(Store(folder, writable=write)))), caller := Caller()
            )
            stack.callback(caller.leave)
        if account:
            service.identify(account, "administrator")
        yield service


def remote_service(connection: socket.socket) -> Service:
    return proxy(Service, calls_over(connection))


def local_host(store: Store) -> Host:
    door = StoppedDoor(store)
    return Host(store, LocalRecognition(store), SensorLender(door.open_sensors), door)


class StoppedDoor:
    """The Doorway while no daemon runs. The rules can be changed, but nothing works the lock."""

    def __init__(self, store: Store) -> None:
        self._store = store

    @cached_property
    def settings(self) -> Settings:
        usable = usable_settings(self._store.folder.settings)
        if usable.fault:
            log.warning("%s; the last good settings are used instead", usable.fault)
        return usable.settings

    @cached_property
    def clock(self) -> Timekeeper:
        try:
            return Timekeeper(self._store, self.settings.door.time_zone)
        except DoorvaultError as error:  # The log must be readable, and a lockdown possible, without any settings.
            log.warning("%s; times are in the system's zone", error)
            return Timekeeper(self._store, None)

    @contextmanager
    def open_sensors(self) -> Iterator[Sensors]:
        from device.sensors.sensors import Sensors

        sensors = Sensors(self._store.folder, self.settings.at_desk() or self.settings)
        sensors.start()
        try:
            with sensors.reserve():
                yield sensors
        finally:
            sensors.stop()

    def status(self) -> DaemonStatus:
        return DaemonStatus(running=False)

    def require_release(self) -> None:
        raise DoorvaultError("the daemon is not running, so nothing can release the lock")

    def pulse(self) -> None:
        self.require_release()

    def shut(self) -> None:
        """Nothing holds the door open."""

    def pair(self, key: bytes | None) -> None:
        raise DoorvaultError("the daemon is not running")

    def end_pairing(self) -> None:
        """No pairing can have begun."""

    def restart(self) -> None:
        raise DoorvaultError("the daemon is not running")

    def retune(self, settings: Settings) -> None:
        self.settings = settings

    def review(self, fault: str | None = None) -> None:
        """The daemon reads the rules when it starts."""
