"""Visits by generated people, through the virtual sensor. Each result is read back from the daemon."""

from __future__ import annotations

import base64
import cmath
import io
import itertools
import threading
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image as Picture

from device.schema.decisions import TreeNode
from device.schema.events import Event
from device.traits.base import Sample, Unusable
from device.traits.finger.extract import extract
from firmware_bridge.base import Image
from sim.demo.cast import RESIDENTS
from sim.demo.tour import graze
from sim.hardware.window import press
from sim.simulated_door import SimulatedDoor
from sim.synthetic.portraits import portrait
from sim.synthetic.prints import Finger

VISITORS = {f"resident-{number}": number for number in range(1, RESIDENTS + 1)} | {"stranger": 100}
SPARE_FINGERS = {f"spare finger {number}": 200 + number for number in range(1, 5)}
"""Fingers that nobody has enrolled, for trying enrolment."""
TOUCHES = {"good": 1.0, "poor": 0.3}
"""The share of the print that meets the glass."""
INK = 150
SIGHTS = ("own", "photo", "nobody")


@dataclass(frozen=True, repr=False)
class Touch:
    """A generated touch, as the sensor took it."""

    png: str
    size: tuple[int, ...]
    frame: tuple[int, ...]
    """Left, top, width and height of the part that holds the print."""
    minutiae: list[tuple[complex, complex]]
    """Each one's place, and the end of a tick in its direction."""


@dataclass(frozen=True, repr=False)
class Outcome:
    """What the page shows of one visit: its event, its touches, whether the strike was released, and the tree."""

    event: Event
    touches: list[Touch]
    released: bool
    tree: TreeNode | None


class Visits:
    """Sends generated people to the simulated door, one at a time."""

    def __init__(self, site: SimulatedDoor) -> None:
        self._site = site
        self._takes = itertools.count(100)
        self._one_at_a_time = threading.Lock()

    def visit(self, who: str, touch: str, sight: str) -> Outcome:
        """If the door asks for a further touch, it gets one of the same kind."""
        site, rig = self._site, self._site.rig
        with self._one_at_a_time:
            prints = [self._impression(VISITORS[who], TOUCHES[touch]) for _ in range(2)]
            touches = [press(one, rig.sensor.module.model.shape, np.random.default_rng()) for one in prints]
            face = None if sight == "nobody" else self._face(sight == "photo" or who == "resident-1")
            unlocks = rig.unlocks
            event = site.visit(touches, face, roughen=False)
            pressed = touches[: 2 if "finger2" in event.get("traits", ()) else 1]
            if event["kind"] == "granted":
                rig.wait_until(lambda: rig.unlocked or rig.unlocks > unlocks, what="the strike")
            released = rig.unlocks > unlocks or (event["kind"] == "granted" and rig.unlocked)
            with site.service() as door:
                return Outcome(
                    Event.model_validate(event), list(map(_look_at, pressed)), released, door.policy.statistics().tree
                )

    def press(self, finger: str) -> None:
        """One good touch, by someone who then stays before the camera."""
        with self._one_at_a_time:
            self._site.rig.show(self._face(finger == "resident-1"))
            self._site.touch(self._impression((VISITORS | SPARE_FINGERS)[finger], 1.0))

    def _impression(self, seed: int, share: float) -> Image:
        whole = Finger(seed).impression(next(self._takes))
        return whole if share == 1 else graze(whole, share)

    def _face(self, first_resident: bool) -> Image:
        """There are two portraits: the first resident's, and everyone else's."""
        return portrait(0 if first_resident else 1, next(self._takes))


def _look_at(touch: Image) -> Touch:
    Picture.fromarray(touch).save(png := io.BytesIO(), "PNG")
    try:
        found = extract(Sample(touch))
        marks = [(complex(x, y) + found.origin, angle) for x, y, angle in found.minutiae[:, :3]]
    except Unusable:
        marks = []
    frame = tuple(cv2.boundingRect((touch < INK).view(np.uint8)))
    minutiae = [(place, place + cmath.rect(13, angle)) for place, angle in marks]
    return Touch(base64.b64encode(png.getvalue()).decode(), touch.shape[::-1], frame, minutiae)
