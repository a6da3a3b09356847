"""The demo's tour: four kinds of visit to the real daemon, with results read back from its log and its strike."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from device.errors import DoorvaultError
from device.schema.enrolment import EnrolmentRequest
from device.schema.events import Event
from device.traits.face import models
from firmware_bridge.base import Image
from sim.demo import cast
from sim.demo.cast import Visitor
from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor
from sim.synthetic.portraits import models_dir

Say = Callable[[str], None]

# Short waits keep the demo moving, and the search for a poor touch must not run into the lockout.
SETTINGS: dict[str, dict[str, Any]] = {
    "door": {"unlock_seconds": 0.2, "face_seconds": 10, "touch_seconds": 4},
    "lockout": {"failures": 100},
    "recognition": {"job_seconds": 100},
}
GOOD_TRIES, POOR_TRIES = 8, 40


@dataclass(frozen=True)
class Result:
    """How one visit of the tour ended."""

    event: Event
    pulse: float | None
    """How long the strike was released, if it was."""

    @property
    def granted(self) -> bool:
        return self.event.kind == "granted"

    @property
    def used_face(self) -> bool:
        return "face" in self.event.traits

    @property
    def rescued(self) -> bool:
        """The whole touch was judged and was not enough, and the face or a second touch then was."""
        judged = [step.step for step in self.event.steps if step.result != "unusable"]
        return self.granted and "finger" in judged[:-1]

    def __str__(self) -> str:
        if self.granted:
            return f"granted to {self.event.person} on {' + '.join(self.event.traits)}"
        return f"{self.event.kind}: {self.event.reason}"


def show(data: Path | None, say: Say, tell: Say) -> None:
    """Raises DoorvaultError on a wrong grant."""
    people = cast.recorded(data) if data else cast.generated()
    say("The real daemon runs on a simulated sensor, camera and door, in a temporary state folder.")
    say(people.source)
    say("The simulated wire has no speed limit. On a real serial sensor, add the image's upload to each time.")
    with tempfile.TemporaryDirectory(prefix="doorvault-demo-") as home, Rig() as rig:
        with SimulatedDoor(Path(home), rig, **SETTINGS) as site:
            models.fetch(site.folder.models, models_dir())
            tell("Starting the daemon. The first start compiles the recognition code, which takes a while.")
            site.start()
            with site.service(write=True) as door:
                for name, samples in people.enrolments.items():
                    person = door.enrolment.from_samples(EnrolmentRequest(name=name), samples)
                    say(f"enrolled {name}: {', '.join(person.traits)}")
            genuine = itertools.cycle(people.genuine)
            _good_touch(site, genuine, say)
            _poor_touch(site, genuine, say)
            say("")
            say("3. A stranger")
            _report(_visit(site, people.stranger), say)
            say("")
            say(f"4. A stranger's finger, with a photo of {people.genuine[0].name}")
            _report(_visit(site, replace(people.stranger, face=people.genuine[0].face)), say)
            with site.service() as door:
                events = door.log.verify().last
        if rig.unlocked:
            raise DoorvaultError("the daemon left the strike released")
    say("")
    say(f"No wrong grant. The audit log's {events} events verify, and the door was left locked.")


def _good_touch(site: SimulatedDoor, visitors: Iterator[Visitor], say: Say) -> None:
    say("")
    say("1. A good touch")
    for visitor in itertools.islice(visitors, GOOD_TRIES):
        result = _visit(site, visitor)
        if result.granted and not result.used_face:
            return _report(result, say)
        say(f"   {visitor.name}: {result}; trying another touch")
    return say("   None of these touches was enough by itself.")


def _poor_touch(site: SimulatedDoor, visitors: Iterator[Visitor], say: Say) -> None:
    """Finds a touch that is not enough by itself. If the door asks for another, the visitor presses properly."""
    say("")
    say("2. A poor touch: less and less of the finger, until it is not enough by itself")
    share = 0.5
    for visitor in itertools.islice(visitors, POOR_TRIES):
        result = _visit(site, replace(visitor, touches=[graze(visitor.touches[0], share), visitor.touches[0]]))
        say(f"   {visitor.name}, {share:.0%} of the print: {result}")
        if result.rescued:
            return _report(result, say)
        share = share / 1.3 if result.granted else min(share * 1.2, 1.0)
    return say("   None of these touches was rescued by the face or by a second touch.")


def graze(touch: Image, share: float) -> Image:
    """What a light press leaves: a patch in the middle of the print, with this share of its area."""
    grey = touch.astype(np.float32)
    contrast = cv2.blur(np.abs(grey - cv2.blur(grey, (15, 15))), (15, 15))
    contact = np.argwhere(contrast >= contrast.max() / 3)
    rows, columns = np.indices(touch.shape)
    distance = np.hypot(rows - contact[:, 0].mean(), columns - contact[:, 1].mean())
    radius = np.quantile(distance[tuple(contact.T)], share)
    pressed = np.clip((radius - distance) / 10 + 0.5, 0, 1)
    return (pressed * grey + (1 - pressed) * np.percentile(grey, 90)).astype(np.uint8)


def _visit(site: SimulatedDoor, visitor: Visitor) -> Result:
    rig, changes = site.rig, len(site.rig.lock_history)
    event = Event.model_validate(site.visit(visitor.touches, visitor.face))
    if event.kind == "granted":
        rig.wait_until(lambda: len(rig.lock_history) >= changes + 2, what="the strike to be released and locked again")
    times = [at for at, _ in rig.lock_history[changes:]]
    if times and (visitor.name is None or event.person != visitor.name):
        raise DoorvaultError(f"wrong grant: {visitor.name or 'a stranger'} was let in as {event.person}")
    return Result(event, times[1] - times[0] if times else None)


def _report(result: Result, say: Say) -> None:
    steps = result.event.steps
    for step in steps:
        path = result.event.path if step is steps[-1] else step.path
        say(f"   {step.step:17} {step.ms:4} ms   {' -> '.join(path or [step.result])}")
    strike = f"strike released for {result.pulse:.1f} s" if result.pulse else "strike stayed locked"
    say(f"   => {result}; {result.event.ms or 0} ms from the touch; {strike}")
