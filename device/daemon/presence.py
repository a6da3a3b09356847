"""Watches the camera of a trait that can take the finger's place, and starts a visit when one is held up to it."""

import time
from collections.abc import Callable

import numpy as np

from device.access.events import Presented, VisitEvent
from device.errors import DoorvaultError
from device.schema.samples import Sample
from device.sensors.sensors import Sensors
from device.worker.supervisor import Supervisor

GLANCE_SECONDS = 0.3
STRIDE = 8
CHANGE = 3.0  # grey levels, on average


def watch(trait: str, sensors: Sensors, worker: Supervisor, sink: Callable[[VisitEvent], None]) -> None:
    """A scene that stands still costs the worker nothing. One showing is one try, however long it lasts."""
    checked, present = None, False
    while True:
        time.sleep(GLANCE_SECONDS)
        if not (worker.ready and (frame := sensors.sources.grab(trait).result())):
            continue
        glance = frame.pixels[::STRIDE, ::STRIDE].astype(np.int16)
        if checked is None or glance.shape != checked.shape or np.abs(glance - checked).mean() > CHANGE:
            checked, was_present, present = glance, present, _usable(worker, trait, frame)
            if present and not (was_present or sensors.reserved or sensors.sources.enrolling):
                sink(Presented(trait))


def _usable(worker: Supervisor, trait: str, frame: Sample) -> bool:
    try:
        worker.engine.check(trait, frame)
    except DoorvaultError:
        return False
    return True
