"""Wires the door process together, and takes it down with the door locked."""

from __future__ import annotations

import logging
import os
import queue
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

from device.daemon.admission import Admission
from device.daemon.entrance import Entrance, Inbox
from device.daemon.journal import Journal
from device.daemon.keeper import Keeper, wire_pins
from device.daemon.keypads import keypads
from device.daemon.lookout import watch
from device.daemon.notify import notify
from device.daemon.supervisor import Supervisor
from device.daemon.warden import Warden
from device.errors import DoorvaultError
from device.service import backup, engine, wire
from device.service.channel import Server, dial
from device.service.connect import lock_or_dial
from device.service.hardware import Hardware
from device.service.sensors import Sink
from device.service.service import Service
from device.service.timekeeper import Timekeeper
from device.settings import Settings
from device.settings.last_good import Usable, remember, usable_settings
from device.store.folder import Folder, write_private
from device.store.store import Store
from device.traits.registry import catalogue
from firmware_bridge.base import HardwareError, Output, Pins

STUCK_READER_SECONDS = 90.0
FLUSH_SECONDS = 5.0
REOPEN_SECONDS = 2.0
BACKUP_CHECK_SECONDS = 60.0

log = logging.getLogger(__name__)


def run(folder: Folder) -> None:
    """Runs until SIGTERM, SIGINT or SIGHUP. The pins come first, so that the exit button waits for nothing else."""
    if not folder.settings.exists():
        folder.require()
    _refuse_second_daemon(folder, dial(folder))
    opened: list[Pins] = []
    usable = usable_settings(folder.settings, lambda candidate: opened.append(_open_pins(folder, candidate)))
    try:
        with closing(opened[0]) as pins:
            Daemon(folder, usable, pins).run()
    except HardwareError as error:
        raise DoorvaultError(str(error)) from None


def _open_pins(folder: Folder, candidate: Usable) -> Pins:
    """Opening them locks the door, which a daemon that was killed may have left released."""
    if runtime := os.environ.get("RUNTIME_DIRECTORY"):  # systemd runs `relock` on this copy if the daemon dies.
        write_private(Folder(Path(runtime)).settings, candidate.text.encode())
    pins = wire_pins(candidate.settings)
    try:
        with suppress(HardwareError):
            pins.open()
            return pins
        with lock_or_dial(folder) as way:  # `doctor` holds the folder's lock while it tries the pins.
            _refuse_second_daemon(folder, way)
            pins.open()
            return pins
    except HardwareError as error:
        raise DoorvaultError(str(error)) from None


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
        self._entry: Entry | None = None
        self._lock: BinaryIO | socket.socket | None = None
        self._journal = Journal(settings.log)
        self._journal.note("started")
        self._keeper = Keeper(pins, settings, self._journal)

    def run(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self._keeper.stop())
        threading.excepthook = self._crashed
        _spawn(self._open_entry)
        notify("READY=1")
        try:
            self._keeper.run(self._beat)
        finally:
            self._pins.set(Output.LOCK, False)
            notify("STOPPING=1")
            if self._entry:
                self._entry.stop()
                self._journal.note("stopped", reason=self._crash)
                self._journal.close(FLUSH_SECONDS)
        if self._crash:
            raise DoorvaultError(self._crash)

    def _open_entry(self) -> None:
        remember(self._folder.settings, self._usable)
        if fault := self._usable.fault:
            self._journal.alarm("settings", cause := f"{fault}; until a restart, the last good settings are used")
            log.error("%s", cause)
        while True:
            try:
                self._take_lock()
                entry = Entry(self._folder, self._usable.settings, self._pins, self._journal, self._keeper)
                break
            except (DoorvaultError, OSError) as error:
                if "store" not in self._journal.alarms:
                    log.error("nobody is let in, though the exit button works: %s", error)
                self._journal.alarm("store", str(error))
                time.sleep(REOPEN_SECONDS)
        entry.start()
        self._entry = entry

    def _take_lock(self) -> None:
        """Waits for any long command, such as an import. The lock is then held until this process ends."""
        if self._lock is None:
            self._lock = lock_or_dial(self._folder)
            if isinstance(self._lock, socket.socket):
                self._crash = f"a daemon is already running on {self._folder.root}"
                self._keeper.stop()
                raise SystemExit
        self._folder.take_restored()

    def _beat(self) -> None:
        # A thread that is stuck in a driver cannot be killed. Only a restart frees it, so the watchdog is left to bark.
        if self._entry and time.monotonic() - self._entry.hardware.scanner.heartbeat > STUCK_READER_SECONDS:
            self._journal.alarm("reader", "the fingerprint reader's driver is stuck; restart the daemon")
        else:
            notify("WATCHDOG=1")

    def _crashed(self, failure: threading.ExceptHookArgs) -> None:
        self._crash = self._crash or f"internal error: {wire.whereabouts(failure.exc_value or Exception())}"
        self._keeper.stop()


class Entry:
    """All that letting people in needs: the store, the sensors, the worker and the socket."""

    def __init__(self, folder: Folder, settings: Settings, pins: Pins, journal: Journal, keeper: Keeper) -> None:
        inbox: Inbox = queue.SimpleQueue()
        options = engine.options(folder, settings.recognition) | {"further": list(settings.traits)}
        self._folder = folder
        self._journal = journal
        self._door = keeper.door
        self._substitutes = [trait for trait in settings.traits if catalogue()[trait].opens]
        self._takes_pins = bool(settings.keypad.codes)
        self._store = Store(folder, writable=True)
        self._worker = Supervisor(self._store, journal, options, settings.recognition.job_seconds)
        self._sink: Sink = lambda event: inbox.put((None, event))
        self.hardware = Hardware(folder, settings, pins, self._sink, journal.alarm, keeper.post)
        self._desk = None
        if at_desk := settings.at_desk():
            self._desk = Hardware(folder, at_desk, alarm=self._desk_alarm, further=self.hardware.sources)
        self._panel = None
        if settings.panel:
            from device.daemon.panel import PanelHost  # A door without a panel does not load libosdp.

            self._panel = PanelHost(self._store, journal, keeper, lambda: self._entrance.rest()).link(settings.panel)
        clock = Timekeeper(self._store, settings.door.time_zone)
        self._warden = Warden(self._store, journal, keeper, clock, settings, self._status, self._panel)
        self._admission = Admission(self._store, journal, keeper, self._worker, clock, settings, self._panel)
        self._entrance: Entrance = Entrance(inbox, self.hardware, self._worker, self._admission, settings)
        self._keypads = keypads(settings.keypad, self._store, journal, self._admission, self._entrance)
        self._server = Server(folder, Service(self._store, self._worker, self._desk or self.hardware, self._warden))

    def start(self) -> None:
        _spawn(self._journal.run, self._store)
        _spawn(self._warden.run)
        _spawn(self._watch_backups)
        for keypad in self._keypads:
            _spawn(keypad.run)
        _spawn(self._worker.run)
        _spawn(self._entrance.run)
        self.hardware.start()
        if self._desk:
            self._desk.start()
        for trait in self._substitutes:
            _spawn(watch, trait, self.hardware, self._worker, self._sink)
        if self._panel:
            _spawn(self._panel.run)
        _spawn(self._server.serve)

    def stop(self) -> None:
        self._server.close()
        self.hardware.stop()
        if self._desk:
            self._desk.stop()

    def _desk_alarm(self, part: str, cause: str | None) -> None:
        self._journal.alarm(f"desk-{part}", cause)

    def _watch_backups(self) -> None:
        while True:
            self._journal.alarm("backup", backup.staleness(self._folder))
            time.sleep(BACKUP_CHECK_SECONDS)

    def _status(self) -> dict[str, Any]:
        return {
            "running": True,
            "ready": self._worker.ready and self.hardware.scanner.working,
            "unlocked": self._door.released,
            "lockdown": self._door.lockdown,
            "held_open": self._door.held(time.monotonic()),
            "door_open": self._door.contacts.door_open,
            "asking": self._entrance.asking and self._entrance.asking.name.lower(),
            "enrolling": self.hardware.reserved,
            "lockout_seconds": round(self._admission.lockout.wait(time.monotonic()), 1),
            "alarms": self._journal.alarms,
            "idle": {"camera": self.hardware.camera_unused, "recognition": None if self._worker.ready else "starting"},
            "traits": self.hardware.sources.further,
            "substitutes": self._substitutes,
            "keypad": self._takes_pins,
            "panel": self._panel and ("pairing" if self._panel.pairing else "secure" if self._panel.secure else "down"),
            "pid": os.getpid(),
            "worker_pid": self._worker.process and self._worker.process.pid,
        }


def _spawn(target: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=target, args=arguments, daemon=True).start()
