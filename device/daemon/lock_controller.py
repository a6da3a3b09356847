"""The lock and its contacts. This runs on the main thread, and waits for nothing but the wires and the clock."""

import dataclasses
import math
import os
import queue
import select
import time
from collections.abc import Callable

from device.access.buzzer import Beeps, Buzzer, Sound
from device.access.door import Alarm, Contacts, Door, DoorEvent, Grant, Mode, Note, Strike, Tick, Timings
from device.daemon.event_writer import EventWriter
from device.schema.events import Kind
from device.settings import Settings
from firmware_bridge.base import Cue, Input, Output, Pins

FIELDS = {Input.EXIT: "exit_pressed", Input.DOOR: "door_open", Input.TAMPER: "tamper", Input.FIRE: "fire"}
BEAT_SECONDS = 1.0
DOORBELL_SECONDS = 10.0
"""Presses this soon after a ring are part of it, so that nobody can flood the log or a phone from the street."""


class LockController:
    """Carries out the door's state machine on the pins. Any thread, or a signal handler, may `post` and `stop`."""

    def __init__(self, pins: Pins, settings: Settings, events: EventWriter) -> None:
        self._pins = pins
        self._events = events
        self._buzzer = Buzzer()
        self._sounding = False
        self._inbox: queue.SimpleQueue[Grant | Mode | Timings | Sound | Beeps] = queue.SimpleQueue()
        self._bell = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._running = True
        self._rung_at = -math.inf
        self.door = Door(
            pulse=settings.door.unlock_seconds,
            held_open=settings.door.held_open_seconds,
            forced_open_alarm=settings.door.forced_open_alarm,
            fire_action=settings.door.fire_action or "alarm",
        )
        self._step(Contacts(**{field: pins.get(name) for name, field in FIELDS.items()}))

    def post(self, message: Grant | Mode | Timings | Sound | Beeps) -> None:
        self._inbox.put(message)
        os.eventfd_write(self._bell, 1)

    def stop(self) -> None:
        self._running = False
        os.eventfd_write(self._bell, 1)

    def run(self, beat: Callable[[], None]) -> None:
        """Calls `beat` about once a second. It must not block."""
        next_beat = 0.0
        while self._running:
            now = time.monotonic()
            if now >= next_beat:
                beat()
                next_beat = now + BEAT_SECONDS
            if self._buzzer.sounding(now) != self._sounding:
                self._sounding = not self._sounding
                self._pins.set(Output.BUZZER, self._sounding)
            wake = min(self.door.deadline, self._buzzer.deadline(now), next_beat)
            ready, _, _ = select.select([self._pins.fileno(), self._bell], [], [], max(0.0, wake - time.monotonic()))
            if self._pins.fileno() in ready:
                self._read_contacts()
            if self._bell in ready and self._running:
                self._read_inbox()
            self._step(Tick())

    def _read_contacts(self) -> None:
        for name, value in self._pins.changes():
            if name in FIELDS:
                self._step(dataclasses.replace(self.door.contacts, **{FIELDS[name]: value}))
            elif name is Input.DOORBELL and value and time.monotonic() >= self._rung_at + DOORBELL_SECONDS:
                self._rung_at = time.monotonic()
                self._events.note(Kind.DOORBELL)

    def _read_inbox(self) -> None:
        os.eventfd_read(self._bell)
        while not self._inbox.empty():
            message = self._inbox.get()
            if isinstance(message, Sound | Beeps):
                self._buzzer.play(message, time.monotonic())
            else:
                self._step(message)

    def _step(self, event: DoorEvent) -> None:
        for command in self.door.step(event, time.monotonic()):
            match command:
                case Strike(released):
                    self._pins.set(Output.LOCK, released)
                case Note(kind):
                    self._events.note(kind)
                case Alarm(name, cause):
                    self._events.alarm(name, cause)
                    if cause:
                        self._buzzer.play(Sound(Cue.FAULT), time.monotonic())
