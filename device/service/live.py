"""Enrolment at the sensors, a step at a time. Its images stay in this process and go when it ends."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from device.errors import DoorvaultError
from device.recognition.record import PROOF
from device.service.person_acts import Terms
from device.service.ports import Sensors
from device.service.sealing import about

if TYPE_CHECKING:
    from device.traits.base import Sample

ABANDONED_AFTER = 60.0
SMALL_SENSOR_MM2 = 150
"""Between the 92 mm² of a 192×192 sensor and the 190 mm² of a 256×288 one."""
TOUCHES_IF_SMALL, PROOFS = 8, 2


@dataclass(repr=False)
class Sitting:
    name: str
    replace: bool
    terms: Terms | None
    traits: list[str]
    person_id: str | None
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    samples: dict[str, list[Sample]] = field(default_factory=dict)
    appraisal: dict[str, float] = field(default_factory=dict)
    """Of the latest sample."""
    trial: list[Sample] = field(default_factory=list)
    sealing: Mapping[str, str] | None = None
    lead: str = "finger"
    """The trait that opens the person's present record."""

    def needed(self, trait: str) -> int:
        """Known once a sample has been taken: a small sensor needs more touches to cover the finger."""
        if trait == PROOF or about(trait).source != "reader":
            return PROOFS if trait == PROOF else about(trait).asked
        touch = self.samples[trait][0]
        area = touch.pixels.shape[0] * touch.pixels.shape[1] * (25.4 / touch.dpi) ** 2
        return TOUCHES_IF_SMALL if area < SMALL_SENSOR_MM2 else about(trait).asked


class Desk:
    """Holds the sensors for one sitting, and gives them back to the door by itself if that is abandoned."""

    def __init__(self, sensors: Sensors) -> None:
        self.sensors = sensors
        self._mutex = threading.RLock()
        self._sitting: Sitting | None = None
        self._timer: threading.Timer | None = None

    def begin(self, name: str, replace: bool, terms: Terms | None, person_id: str | None) -> Sitting:
        if self._sitting is None:  # Checked first as well, since a sitting holds the mutex while it awaits a touch.
            with self._mutex:
                if self._sitting is None:
                    self._sitting = Sitting(name, replace, terms, self.sensors.reserve(), person_id)
                    self._set_timer()
                    return self._sitting
        raise DoorvaultError("someone else is being enrolled at the sensors, or is logging in there")

    @property
    def traits(self) -> list[str]:
        """The traits that the reserved sensors can take."""
        return self._sitting.traits if self._sitting else []

    def current(self, token: str) -> Sitting:
        if (sitting := self._sitting) is None or sitting.token != token:
            raise DoorvaultError("the enrolment was left idle and has ended; start again")
        return sitting

    @contextmanager
    def step(self, token: str) -> Iterator[Sitting]:
        with self._mutex:
            sitting = self.current(token)
            try:
                yield sitting
            finally:
                self._set_timer()

    def end(self, token: str) -> None:
        if (sitting := self._sitting) and sitting.token == token:
            self.sensors.interrupt()
        with self._mutex:
            if self._sitting and self._sitting.token == token:
                self._sitting = None
                self._set_timer()
                self.sensors.release()

    def _set_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._sitting:
            self._timer = threading.Timer(ABANDONED_AFTER, self._expire, [self._sitting.token])
            self._timer.daemon = True
            self._timer.start()

    def _expire(self, token: str) -> None:
        with self._mutex:
            if threading.current_thread() is self._timer:  # Else a step ran meanwhile, and set a new one.
                self.end(token)
