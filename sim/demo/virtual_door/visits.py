"""Visits by generated people, through the virtual sensor. Each result is read back from the daemon."""

import base64
import cmath
import io
import itertools
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image as Picture

from device.errors import DoorvaultError
from device.schema.decisions import TreeNode
from device.schema.events import Event, Kind
from device.traits.base import Sample, Unusable
from device.traits.finger.extract import extract
from firmware_bridge.base import Image
from sim.demo.cast import RESIDENTS
from sim.demo.tour import graze, rescued
from sim.hardware.window import press
from sim.simulated_door import SimulatedDoor
from sim.synthetic.portraits import portrait
from sim.synthetic.prints import Finger

VISITORS = {f"resident-{number}": number for number in range(1, RESIDENTS + 1)} | {"stranger": 100}
SPARE_FINGERS = {f"spare finger {number}": 200 + number for number in range(1, 5)}
"""Fingers that nobody has enrolled, for trying enrolment."""
FINGERS = VISITORS | SPARE_FINGERS
FOB = "0009549657"
"""The number of resident-2's fob."""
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


@dataclass(frozen=True)
class Choice:
    """Who comes to which door, and how."""

    door: str
    who: str = "resident-1"
    touch: str = "good"
    sight: str = "own"


@dataclass(frozen=True, repr=False)
class Outcome:
    """What the page shows of one visit. A fob or a code has no touches."""

    choice: Choice
    event: Event
    touches: list[Touch]
    released: bool
    """The strike was released for this visitor."""
    held_open: bool
    """The door stood unlocked anyway."""
    tree: TreeNode | None

    @property
    def rescued(self) -> bool:
        return rescued(self.event)


class Visits:
    """Sends generated people to the simulated doors, one at a time. Enrolment uses the first door's sensor."""

    def __init__(self, doors: Mapping[str, SimulatedDoor]) -> None:
        self.doors = doors
        self.enrolled_for: dict[str, str] = {}
        """The name of the person in whose enrolment a spare finger was last used."""
        self._takes = itertools.count(100)
        self._one_at_a_time = threading.Lock()

    def visit(self, choice: Choice) -> Outcome:
        """If the door asks for a further touch, it gets one of the same kind."""
        with self._one_at_a_time:
            door = self._ready(choice)
            prints = [self._impression(FINGERS[choice.who], TOUCHES[choice.touch]) for _ in range(2)]
            touches = [press(one, door.rig.sensor.module.model.shape, np.random.default_rng()) for one in prints]
            face = (
                None if choice.sight == "nobody" else self._face(choice.sight == "photo" or choice.who == "resident-1")
            )
            return self._outcome(choice, lambda: door.visit(touches, face, roughen=False), touches)

    def type(self, choice: Choice, digits: str, *, fob: bool) -> Outcome:
        """Types a code on the keypad, or holds a fob with this number to the reader."""
        with self._one_at_a_time:
            door = self._ready(choice)
            return self._outcome(choice, lambda: door.type(digits, fob=fob), [])

    def press(self, finger: str, enrollee: str) -> None:
        """One good touch, by someone who then stays before the camera."""
        with self._one_at_a_time:
            if finger in SPARE_FINGERS:
                self.enrolled_for[finger] = enrollee
            door = next(iter(self.doors.values()))
            door.rig.show(self._face(finger == "resident-1"))
            door.touch(self._impression(FINGERS[finger], 1.0))

    def _ready(self, choice: Choice) -> SimulatedDoor:
        with (door := self.doors[choice.door]).service() as service:
            status = service.lock.status()
        if status.enrolling:
            raise DoorvaultError("someone is being enrolled; finish or cancel that first")
        if not status.ready:
            raise DoorvaultError("this door is starting; try again in a moment")
        return door

    def _outcome(self, choice: Choice, visit: Callable[[], object], touches: list[Image]) -> Outcome:
        door = self.doors[choice.door]
        rig, unlocks = door.rig, door.rig.unlocks
        event = Event.model_validate(visit())
        if event.kind == Kind.GRANTED:
            rig.wait_until(lambda: rig.unlocked or rig.unlocks > unlocks, what="the strike")
        released = rig.unlocks > unlocks or (event.kind == Kind.GRANTED and rig.unlocked)
        pressed = list(map(_look_at, touches[: 2 if "finger2" in event.traits else 1]))
        with door.service() as service:
            held_open, tree = service.lock.status().held_open, service.policy.statistics().tree
        return Outcome(choice, event, pressed, released, held_open, tree)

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
