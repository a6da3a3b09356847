"""Puts together all that letting people in needs."""

import math
import os
import queue
import threading
import time
from collections.abc import Callable
from functools import partial

from device.backup.create import staleness
from device.daemon.admission import Admission
from device.daemon.event_writer import EventWriter
from device.daemon.keypads import keypads
from device.daemon.lock_controller import LockController
from device.daemon.lockouts import Lockouts
from device.daemon.mode_scheduler import ModeScheduler
from device.daemon.presence import watch
from device.daemon.visit_runner import Inbox, VisitRunner
from device.rpc.server import Server
from device.schema.door import DaemonStatus
from device.sensors.lease import SensorLender
from device.sensors.reader import Sink
from device.sensors.sensors import Sensors
from device.service.base import Host
from device.service.service import Service
from device.service.site.link import hub_trouble
from device.settings import Settings
from device.store.folder import Folder
from device.store.store import Store
from device.store.timekeeper import Timekeeper
from device.traits.registry import catalogue
from device.worker.recognition import engine_options
from device.worker.supervisor import Supervisor
from firmware_bridge.base import Pins

BACKUP_CHECK_SECONDS = 60.0
HUB_CHECK_SECONDS = 2.0


class EntrySystem:
    """The store, the sensors, the worker and the socket, each with its threads."""

    def __init__(
        self, folder: Folder, settings: Settings, pins: Pins, events: EventWriter, lock: LockController
    ) -> None:
        inbox: Inbox = queue.SimpleQueue()
        options = engine_options(folder, settings)
        self._events = events
        self._door = lock.door
        self._alternatives = [trait for trait in settings.traits if catalogue()[trait].opens]
        self._settings = settings
        self._store = Store(folder, writable=True)
        self._worker = Supervisor(self._store, events, options, settings.recognition.job_seconds)
        self._sink: Sink = lambda event: inbox.put((None, event))
        self.sensors = Sensors(folder, settings, pins, self._sink, events.alarm, lock.post)
        self._desk = None
        if at_desk := settings.at_desk():
            self._desk = Sensors(folder, at_desk, alarm=self._desk_alarm, auxiliary=self.sensors.sources)
        self._panel = None
        if settings.panel:
            from device.daemon.panel import PanelHost  # A door without a panel does not load libosdp.

            self._panel = PanelHost(self._store, events, lock, lambda: self._visits.rest()).link(settings.panel)
        clock = Timekeeper(self._store, settings.door.time_zone)
        lockouts = Lockouts(self._store.database, settings.lockout, settings.traits)
        self._scheduler = ModeScheduler(self._store, events, lock, clock, settings, self._status, self._panel, lockouts)
        self._admission = Admission(
            self._store, events, lock, self._worker, clock, lockouts, self._panel, settings.door.fob_needs_pin
        )
        self._visits: VisitRunner = VisitRunner(inbox, self.sensors, self._worker, self._admission, settings)
        self._keypads = keypads(settings, self._store, events, self._admission, self._visits)
        lender = SensorLender((self._desk or self.sensors).reserve)
        host = Host(self._store, self._worker, lender, self._scheduler, unknown_fobs=self._admission.unknown_fobs)
        self._host, self._server = host, Server(folder, partial(Service, host))

    def start(self) -> None:
        spawn(self._events.run, self._store)
        spawn(self._scheduler.run)
        spawn(self._watch, "backup", partial(staleness, self._store.folder), BACKUP_CHECK_SECONDS)
        spawn(self._watch, "hub", partial(hub_trouble, self._host), HUB_CHECK_SECONDS)
        for keypad in self._keypads:
            spawn(keypad.run)
        spawn(self._worker.run)
        spawn(self._visits.run)
        self.sensors.start()
        if self._desk:
            self._desk.start()
        for trait in self._alternatives:
            spawn(watch, trait, self.sensors, self._worker, self._sink)
        if self._panel:
            spawn(self._panel.run)
        spawn(self._server.serve)

    def stop(self) -> None:
        self._server.close()
        self.sensors.stop()
        if self._desk:
            self._desk.stop()

    def _desk_alarm(self, part: str, cause: str | None) -> None:
        self._events.alarm(f"desk-{part}", cause)

    def _watch(self, alarm: str, cause: Callable[[], str | None], seconds: float) -> None:
        while True:
            self._events.alarm(alarm, cause())
            time.sleep(seconds)

    def _status(self) -> DaemonStatus:
        panel, asking = self._panel, self._visits.asking
        idle = {"camera": self.sensors.camera_unused, "recognition": None if self._worker.ready else "starting"}
        idle["liveness"] = self.sensors.liveness_unused
        return DaemonStatus(
            running=True,
            ready=self._worker.ready and self.sensors.reader.working,
            unlocked=self._door.released,
            lockdown=self._door.lockdown,
            held_open=self._door.held(time.monotonic()),
            door_open=self._door.contacts.door_open,
            asking=asking.name.lower() if asking else None,
            enrolling=self.sensors.reserved,
            lockout_seconds=math.ceil(10 * self._admission.lockouts.wait()) / 10,  # 0 only once it has ended
            alarms=self._events.alarms,
            idle=idle | ({"reader": self.sensors.reader_unused} if self.sensors.reader_unused else {}),
            traits=self.sensors.sources.auxiliary,
            substitutes=self._alternatives,
            keypad=self._settings.takes_codes,
            fob_reader=self._settings.takes_fobs,
            fob_needs_pin=self._settings.door.fob_needs_pin,
            panel=("pairing" if panel.pairing else "secure" if panel.secure else "down") if panel else None,
            pid=os.getpid(),
            worker_pid=self._worker.process.pid if self._worker.process else None,
        )


def spawn(target: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=target, args=arguments, daemon=True).start()
