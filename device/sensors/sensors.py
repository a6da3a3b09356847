"""The sensors that the settings name. They serve the door, except while an enrolment has reserved them."""

from __future__ import annotations

import functools
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from device.access.buzzer import Sound
from device.access.events import CaptureFailed, Fault, Rows, Touched, VisitEvent
from device.errors import DoorvaultError, Unusable
from device.schema.samples import DURESS, FINGERS, Sample
from device.sensors.camera import liveness_obstacle
from device.sensors.reader import ReaderThread, Sink
from device.sensors.sources import STOP_SECONDS, TraitSources
from device.settings import Settings
from device.store.folder import Folder
from firmware_bridge.base import Cue, FingerReader, Input, Line, NoPins, NoReader, Output, Pins
from firmware_bridge.ef01.reader import Ef01Reader
from firmware_bridge.fprint import UsbReader
from firmware_bridge.gpio import GpioPins

UPLOAD_SECONDS = 60


class Sensors:
    """A fingerprint reader and the cameras beside it, at the door or at an enrolment desk."""

    def __init__(
        self,
        folder: Folder,
        settings: Settings,
        pins: Pins | None = None,
        door: Sink = lambda event: None,
        alarm: Callable[[str, str | None], None] = lambda name, cause: None,
        sound: Callable[[Sound], None] = lambda sound: None,
        auxiliary: TraitSources | None = None,
    ) -> None:
        """Without a daemon there are no pins, door, alarms or buzzer. A desk borrows the door's `auxiliary` traits."""
        self._folder = folder
        self._fingers = ["finger", "finger2"] if settings.recognition.profile == "strict" else ["finger"]
        self.reader_unused = "there is none in the settings" if settings.reader.kind == "none" else None
        self._pins = pins
        self._door = door
        self._sound = sound
        self._reserved: queue.SimpleQueue[VisitEvent] | None = None
        fault, covered = functools.partial(alarm, "reader"), functools.partial(alarm, "reader-covered")
        self.reader = ReaderThread(make_reader(settings, pins), door, fault, covered)
        self.sources = TraitSources(settings, alarm)
        self._auxiliary = auxiliary or self.sources
        self._camera = self.sources.camera("face")
        self._thread = threading.Thread(target=self.reader.run, daemon=True)

    def start(self) -> None:
        self._thread.start()
        self.sources.start()

    def stop(self) -> None:
        self.reader.stop()
        self.sources.stop()
        self._thread.join(STOP_SECONDS)

    def light(self, on: bool) -> None:
        if self._pins:
            self._pins.set(Output.LIGHT, on)

    def show(self, cue: Cue, seconds: float = 0.0) -> None:
        """Gives a cue by light and sound. The sound is repeated for `seconds`, or until the next cue."""
        self.reader.show(cue)
        self._sound(Sound(cue, seconds))

    @property
    def sees_faces(self) -> bool:
        """Whether the camera works, as far as is known without taking a frame."""
        return self._camera is not None and not self._camera.fault and any(self._folder.models.glob("*.dat"))

    @property
    def camera_unused(self) -> str | None:
        """Why the camera is not in use, if it is not."""
        if self._camera is None:
            return "there is none in the settings"
        return None if any(self._folder.models.glob("*.dat")) else "not used until `doorvault models fetch`"

    @property
    def liveness_unused(self) -> str | None:
        """Why faces are not checked for liveness, if they are not."""
        if self._camera is None or self.camera_unused:
            return "not needed, as the door uses no faces"
        return liveness_obstacle(self._folder.models, self._camera.grey)

    @property
    def reserved(self) -> bool:
        return self._reserved is not None

    @contextmanager
    def reserve(self) -> Iterator[Sensors]:
        """Takes the sensors away from the door, so that `capture` can be used."""
        self._reserved = queue.SimpleQueue()
        self.reader.sink = self._reserved.put
        try:
            yield self
        finally:
            self.reader.sink, self._reserved = self._door, None
            self._auxiliary.enrolling = False
            self.reader.show(Cue.IDLE)
            self.light(False)

    def working_traits(self) -> list[str]:
        """The traits that these sensors can take now. The second finger is listed only if the door always needs it."""
        faces = any(self._folder.models.glob("*.dat")) and self.sources.take("face") is not None
        return [*self._fingers, *["face"] * faces, *self._auxiliary.auxiliary]

    def interrupt(self) -> None:
        """Ends the wait of a `capture` on another thread."""
        if reserved := self._reserved:
            reserved.put(Fault("the enrolment was ended"))

    def capture(self, trait: str, seconds: int = 20) -> Sample:
        """Waits that long for a new touch, or takes a picture or a clip."""
        touch = trait in (*FINGERS, DURESS)
        if touch and self.reader_unused:
            raise DoorvaultError("this door has no fingerprint sensor; issue a fob or a code instead")
        self._auxiliary.enrolling |= trait in self._auxiliary.auxiliary
        self.light(not touch)
        self.show(Cue.TOUCH_AGAIN if touch else Cue.LOOK)
        try:
            return self._touch(seconds) if touch else self.picture(trait)
        finally:
            self.show(Cue.WAIT)

    def picture(self, trait: str = "face") -> Sample:
        sources = self.sources if trait == "face" else self._auxiliary
        if sample := sources.take(trait):
            return sample
        camera = sources.camera(trait)
        raise DoorvaultError((camera and camera.fault) or f"this door has no camera or tracker that gives the {trait}")

    def _touch(self, patience: int) -> Sample:
        assert self._reserved
        quiet = 0
        while quiet < patience:
            try:
                event = self._reserved.get(timeout=1)
            except queue.Empty:
                quiet += 1
                if fault := self.reader.fault:
                    raise DoorvaultError(fault) from None
                continue
            match event:
                case Touched():
                    quiet, patience = 0, UPLOAD_SECONDS
                    self.show(Cue.WAIT, UPLOAD_SECONDS)
                case Rows(sample, whole=True):
                    return sample
                case CaptureFailed(cause):
                    raise Unusable(cause)
                case Fault(cause):
                    raise DoorvaultError(cause)
        raise DoorvaultError(f"no touch came within {patience:.0f} s")


def make_reader(settings: Settings, pins: Pins | None) -> FingerReader:
    reader = settings.reader
    if reader.kind == "none":
        return NoReader()
    if reader.kind == "libfprint":
        return UsbReader(dpi=reader.dpi)
    touch = functools.partial(pins.get, Input.TOUCH) if pins and settings.pins.touch else None
    shape = (reader.height, reader.width) if reader.height and reader.width else None
    return Ef01Reader(reader.port, password=reader.password, dpi=reader.dpi, touch=touch, shape=shape)


def make_pins(settings: Settings) -> Pins:
    lines = {name: Line(pin.gpio, pin.active_low, pin.bias) for name, pin in settings.pins.usable().items()}
    if not lines:
        return NoPins()
    outputs = {output: lines[output] for output in Output if output in lines}
    return GpioPins(outputs, {name: lines[name] for name in Input if name in lines}, settings.pins.chip)
