"""Wires the door process together, and takes it down with the door locked."""

import logging
import os
import signal
import socket
import threading
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from device.daemon.entry import EntrySystem, spawn
from device.daemon.event_writer import EventWriter
from device.daemon.lock_controller import LockController
from device.daemon.notify import notify
from device.errors import DoorvaultError, shown_to_user, whereabouts
from device.files import write_private
from device.hardening import unmap_freed_images
from device.rpc.client import dial_daemon, lock_or_dial
from device.schema.events import EventDetail, Kind
from device.sensors.sensors import make_pins
from device.settings import UNKNOWN_POLARITY
from device.settings.last_good import Usable, remember, usable_settings
from device.store.folder import Folder
from firmware_bridge.base import HardwareError, Output, Pins

STUCK_READER_SECONDS = 90.0
FLUSH_SECONDS = 5.0
REOPEN_SECONDS = 2.0

log = logging.getLogger(__name__)


def run(folder: Folder) -> None:
    """Runs until SIGTERM, SIGINT or SIGHUP. The pins come first, so that the exit button waits for nothing else."""
    unmap_freed_images()
    if not folder.settings.exists():
        folder.require()
    _refuse_second_daemon(folder, dial_daemon(folder))
    opened: list[Pins] = []
    usable = usable_settings(folder.settings, lambda candidate: opened.append(_open_pins(folder, candidate)))
    with shown_to_user(HardwareError), closing(opened[0]) as pins:
        Daemon(folder, usable, pins).run()


def _open_pins(folder: Folder, candidate: Usable) -> Pins:
    """Opening them locks the door, which a daemon that was killed may have left released."""
    if runtime := os.environ.get("RUNTIME_DIRECTORY"):  # systemd runs `relock` on this copy if the daemon dies.
        write_private(Folder(Path(runtime)).settings, candidate.text.encode())
    pins = make_pins(candidate.settings)
    with suppress(HardwareError):
        pins.open()
        return pins
    # `doctor` holds the folder's lock while it tries the pins.
    with shown_to_user(HardwareError), folder.announce_daemon(), lock_or_dial(folder, dial_daemon) as way:
        _refuse_second_daemon(folder, way)
        pins.open()
        return pins


def _refuse_second_daemon(folder: Folder, way: object) -> None:
    if isinstance(way, socket.socket):
        raise DoorvaultError(f"a daemon is already running on {folder.root}")


class Daemon:
    """The lock and the exit button. They work from the first moment, whether or not the rest can be started."""

    def __init__(self, folder: Folder, usable: Usable, pins: Pins) -> None:
        settings = usable.settings
        self._folder = folder
        self._usable = usable
        self._pins = pins
        self._crash: str | None = None
        self._entry: EntrySystem | None = None
        self._folder_lock: BinaryIO | socket.socket | None = None
        self._events = EventWriter(settings.log)
        self._events.note(Kind.STARTED)
        self._lock_controller = LockController(pins, settings, self._events)

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self._lock_controller.stop())
        threading.excepthook = self._crashed
        spawn(self._open_entry)
        notify("READY=1")
        try:
            self._lock_controller.run(self._beat)
        finally:
            self._pins.set(Output.LOCK, False)
            notify("STOPPING=1")
            if self._entry:
                self._entry.stop()
                self._events.note(Kind.STOPPED, None, EventDetail(reason=self._crash))
                self._events.close(FLUSH_SECONDS)
        if self._crash:
            raise DoorvaultError(self._crash)

    def _open_entry(self) -> None:
        remember(self._folder.settings, self._usable)
        if fault := self._usable.fault:
            self._events.alarm("settings", cause := f"{fault}; until a restart, the last good settings are used")
            log.error("%s", cause)
        elif self._usable.settings.pins.polarity_unknown:
            self._events.alarm("settings", UNKNOWN_POLARITY)
        while True:
            try:
                self._take_lock()
                entry = EntrySystem(
                    self._folder, self._usable.settings, self._pins, self._events, self._lock_controller
                )
                break
            except (DoorvaultError, OSError) as error:
                if "store" not in self._events.alarms:
                    log.error("nobody is let in, though the exit button works: %s", error)
                self._events.alarm("store", str(error))
                time.sleep(REOPEN_SECONDS)
        entry.start()
        self._entry = entry

    def _take_lock(self) -> None:
        """Waits for any long command, such as an import. The lock is then held until this process ends."""
        if self._folder_lock is None:
            self._announcement = self._folder.announce_daemon()
            self._folder_lock = lock_or_dial(self._folder, dial_daemon)
            if isinstance(self._folder_lock, socket.socket):
                self._crash = f"a daemon is already running on {self._folder.root}"
                self._lock_controller.stop()
                raise SystemExit
        self._folder.take_restored()

    def _beat(self) -> None:
        # Only a restart frees a thread that is stuck in a driver, so systemd's watchdog is left to fire.
        if self._entry and time.monotonic() - self._entry.sensors.reader.heartbeat > STUCK_READER_SECONDS:
            self._events.alarm("reader", "the fingerprint reader's driver is stuck; restart the daemon")
        else:
            notify("WATCHDOG=1")

    def _crashed(self, failure: threading.ExceptHookArgs) -> None:
        self._crash = self._crash or f"internal error: {whereabouts(failure.exc_value or Exception())}"
        self._lock_controller.stop()
