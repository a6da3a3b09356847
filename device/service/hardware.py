"""The sensors that the settings name. They serve the door, except while an enrolment has reserved them."""

from __future__ import annotations

import functools
import queue
import threading
from collections.abc import Callable

from device.access.buzzer import Sound
from device.access.events import Event, Fault, Rows, Spoilt, Touched
from device.errors import DoorvaultError
from device.recognition.record import DURESS, FINGERS
from device.service.sensors import Scanner, Sink
from device.service.sources import STOP_SECONDS, Sources
from device.settings import Settings
from device.store.folder import Folder
from device.traits.base import Sample, Unusable
from firmware_bridge.base import Cue, FingerReader, Input, Output, Pins
from firmware_bridge.ef01.reader import Ef01Reader
from firmware_bridge.fprint import UsbReader

UPLOAD_SECONDS = 60


class Hardware:
    def __init__(
        self,
        folder: Folder,
        settings: Settings,
        pins: Pins | None = None,
        door: Sink = lambda event: None,
        alarm: Callable[[str, str | None], None] = lambda name, cause: None,
        sound: Callable[[Sound], None] = lambda sound: None,
        further: Sources | None = None,
    ) -> None:
        """Without a daemon there are no pins, door, alarms or buzzer. A desk borrows the door's `further` traits."""
        self._folder = folder
        self._fingers = ["finger", "finger2"] if settings.recognition.profile == "strict" else ["finger"]
        self._pins = pins
        self._door = door
        self._sound = sound
        self._reserved: queue.SimpleQueue[Event] | None = None
        fault, covered = functools.partial(alarm, "reader"), functools.partial(alarm, "reader-covered")
        self.scanner = Scanner(_reader(settings, pins), door, fault, covered)
        self.sources = Sources(settings, alarm)
        self._further = further or self.sources
        self._eye = self.sources.eye("face")
        self._thread = threading.Thread(target=self.scanner.run, daemon=True)

    def start(self) -> None:
        self._thread.start()
        self.sources.start()

    def stop(self) -> None:
        self.scanner.stop()
        self.sources.stop()
        self._thread.join(STOP_SECONDS)

    def light(self, on: bool) -> None:
        if self._pins:
            self._pins.set(Output.LIGHT, on)

    def show(self, cue: Cue, seconds: float = 0.0) -> None:
        """By light and sound. The sound is repeated for `seconds`, or until the next cue."""
        self.scanner.show(cue)
        self._sound(Sound(cue, seconds))

    @property
    def sees_faces(self) -> bool:
        """As far as is known without taking a frame."""
        return self._eye is not None and not self._eye.fault and any(self._folder.models.glob("*.dat"))

    @property
    def camera_unused(self) -> str | None:
        """Why, if it is."""
        if self._eye is None:
            return "there is none in the settings"
        return None if any(self._folder.models.glob("*.dat")) else "not used until `doorvault models fetch`"

    @property
    def reserved(self) -> bool:
        return self._reserved is not None

    def reserve(self) -> list[str]:
        self._reserved = queue.SimpleQueue()
        self.scanner.sink = self._reserved.put
        faces = any(self._folder.models.glob("*.dat")) and self.sources.take("face") is not None
        return [*self._fingers, *["face"] * faces, *self._further.further]

    def release(self) -> None:
        self.scanner.sink, self._reserved = self._door, None
        self._further.enrolling = False
        self.scanner.show(Cue.IDLE)
        self.light(False)

    def interrupt(self) -> None:
        if reserved := self._reserved:
            reserved.put(Fault("the enrolment was ended"))

    def capture(self, trait: str, seconds: int = 20) -> Sample:
        touch = trait in (*FINGERS, DURESS)
        self._further.enrolling |= trait in self._further.further
        self.light(not touch)
        self.show(Cue.TOUCH_AGAIN if touch else Cue.LOOK)
        try:
            return self._touch(seconds) if touch else self.picture(trait)
        finally:
            self.show(Cue.WAIT)

    def picture(self, trait: str = "face") -> Sample:
        sources = self.sources if trait == "face" else self._further
        if sample := sources.take(trait):
            return sample
        eye = sources.eye(trait)
        raise DoorvaultError((eye and eye.fault) or f"this door has no camera or tracker that gives the {trait}")

    def _touch(self, patience: int) -> Sample:
        assert self._reserved
        quiet = 0
        while quiet < patience:
            try:
                event = self._reserved.get(timeout=1)
            except queue.Empty:
                quiet += 1
                if fault := self.scanner.fault:
                    raise DoorvaultError(fault) from None
                continue
            match event:
                case Touched():
                    quiet, patience = 0, UPLOAD_SECONDS
                    self.show(Cue.WAIT, UPLOAD_SECONDS)
                case Rows(sample, whole=True):
                    return sample
                case Spoilt(cause):
                    raise Unusable(cause)
                case Fault(cause):
                    raise DoorvaultError(cause)
        raise DoorvaultError(f"no touch came within {patience:.0f} s")


def _reader(settings: Settings, pins: Pins | None) -> FingerReader:
    reader = settings.reader
    if reader.kind == "libfprint":
        return UsbReader(dpi=reader.dpi)
    touch = functools.partial(pins.get, Input.TOUCH) if pins and settings.pins.touch else None
    shape = (reader.height, reader.width) if reader.height and reader.width else None
    return Ef01Reader(reader.port, password=reader.password, dpi=reader.dpi, touch=touch, shape=shape)
