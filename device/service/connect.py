"""The way in for every client: to the daemon if one runs, else to a Service of its own."""

from __future__ import annotations

import logging
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from device.errors import DoorvaultError
from device.service import engine
from device.service.channel import Remote, dial
from device.service.service import Service
from device.service.timekeeper import Timekeeper
from device.store.database import StoreFault
from device.store.folder import Folder
from device.store.store import Store

if TYPE_CHECKING:
    from device.recognition.attend import Given
    from device.service.hardware import Hardware
    from device.settings import Settings
    from device.traits.base import Sample

log = logging.getLogger(__name__)


@contextmanager
def connect(folder: Folder, *, write: bool, account: str | None = None) -> Iterator[Service]:
    """A client that only reads takes no lock, and so never waits for a long import. `account` is for the log."""
    folder.require()
    with ExitStack() as stack:
        way = lock_or_dial(folder) if write else dial(folder)
        if way:
            stack.enter_context(way)
        if isinstance(way, socket.socket):
            service = cast(Service, Remote(way))
        else:
            store = stack.enter_context(closing(Store(folder, writable=write)))
            service = Service(store, OwnRecognition(folder, store), OwnSensors(folder), NoDaemon(folder, store))
        if account:
            service.act_for(account)
        yield service


def lock_or_dial(folder: Folder) -> BinaryIO | socket.socket:
    """The folder's lock, or a connection to the daemon that holds it. Waits while another command does."""
    waited = 0
    while not (way := folder.try_lock() or dial(folder)):
        time.sleep(0.05)
        if (waited := waited + 1) == 40:
            log.warning("waiting for another doorvault process, which holds the state folder")
    return way


class NoDaemon:
    """The rules can be changed, but nothing works the lock."""

    def __init__(self, folder: Folder, store: Store) -> None:
        self._folder = folder
        self._store = store

    @cached_property
    def settings(self) -> Settings:
        from device.settings.last_good import usable_settings

        usable = usable_settings(self._folder.settings)
        if usable.fault:
            log.warning("%s; the last good settings are used instead", usable.fault)
        return usable.settings

    @cached_property
    def clock(self) -> Timekeeper:
        return Timekeeper(self._store, self.settings.door.time_zone)

    def status(self) -> dict[str, Any]:
        return {"running": False}

    def require_release(self) -> None:
        raise DoorvaultError("the daemon is not running, so nothing can release the lock")

    def pulse(self) -> None:
        self.require_release()

    def shut(self) -> None:
        """Nothing holds the door open."""

    def pair(self, key: bytes | None) -> None:
        raise DoorvaultError("the daemon is not running")

    def end_pairing(self) -> None:
        """None can have begun."""

    def restart(self) -> None:
        raise DoorvaultError("the daemon is not running")

    def review(self, fault: str | None = None) -> None:
        """The daemon reads the rules when it starts."""


class OwnRecognition:
    """Loaded on first use, which most acts never make."""

    def __init__(self, folder: Folder, store: Store) -> None:
        self._folder = folder
        self._store = store

    @cached_property
    def engine(self) -> engine.Engine:
        from device.settings import read_settings

        loaded = engine.Engine(**engine.options(self._folder, read_settings(self._folder.settings).recognition))
        for person in self._store.people.enrolled():
            try:
                loaded.put(person, self._store.people.record(person))
            except StoreFault:
                raise
            except DoorvaultError as error:
                log.warning("the record of %s is left out: %s", person, error)
        return loaded

    def check(self, trait: str, sample: Sample) -> dict[str, float]:
        return self.engine.check(trait, sample)

    def coverage(self, touches: Sequence[Sample]) -> dict[str, float]:
        return self.engine.coverage(touches)

    def trial(self, person: str, given: Given, pin: str | None, purpose: str | None, demand: bool) -> dict[str, Any]:
        return self.engine.trial(person, given, pin, purpose, demand)

    def judging(self) -> dict[str, Any]:
        return self.engine.judging()

    def enrol(
        self, person: str, samples: Mapping[str, Sequence[Sample]], keeping: bytes | None, sealing: Mapping[str, Any]
    ) -> bytes | str:
        return self.engine.enrol(person, samples, keeping, sealing)

    def refresh(self, person: str) -> None:
        if "engine" in vars(self):
            self.engine.put(person, self._store.people.record(person))

    def reload(self) -> None:
        vars(self).pop("engine", None)


class OwnSensors:
    """Open only for the length of a sitting."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def reserve(self) -> list[str]:
        from device.service.hardware import Hardware
        from device.settings import read_settings

        settings = read_settings(self._folder.settings)
        self._hardware: Hardware = Hardware(self._folder, settings.at_desk() or settings)
        self._hardware.start()
        return self._hardware.reserve()

    def capture(self, trait: str, seconds: int = 20) -> Sample:
        return self._hardware.capture(trait, seconds)

    def picture(self, trait: str = "face") -> Sample:
        return self._hardware.picture(trait)

    def interrupt(self) -> None:
        self._hardware.interrupt()

    def release(self) -> None:
        self._hardware.stop()
