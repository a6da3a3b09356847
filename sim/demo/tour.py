"""The demo's tour: four kinds of visit to the real daemon, with results read back from its log and its strike."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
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


def rescued(event: Event) -> bool:
    """Whether the whole touch was judged and was not enough, and the face or a second touch then was."""
    judged = [step.step for step in event.steps if step.result != "unusable"]
    return event.kind == "granted" and "finger" in judged[:-1]


def in_words(event: Event) -> str:
    if event.kind == "granted":
        return f"granted to {event.person} on {' + '.join(event.traits)}"
    return f"{event.kind}: {event.reason}"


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
            _report(*_visit(site, people.stranger), say)
            say("")
            say(f"4. A stranger's finger, with a photo of {people.genuine[0].name}")
            _report(*_visit(site, replace(people.stranger, face=people.genuine[0].face)), say)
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
        event, pulse = _visit(site, visitor)
        if event.kind == "granted" and "face" not in event.traits:
            return _report(event, pulse, say)
        say(f"   {visitor.name}: {in_words(event)}; trying another touch")
    return say("   None of these touches was enough by itself.")


def _poor_touch(site: SimulatedDoor, visitors: Iterator[Visitor], say: Say) -> None:
    """Finds a touch that is not enough by itself. If the door asks for another, the visitor presses properly."""
    say("")
    say("2. A poor touch: less and less of the finger, until it is not enough by itself")
    share = 0.5
    for visitor in itertools.islice(visitors, POOR_TRIES):
        event, pulse = _visit(site, replace(visitor, touches=[graze(visitor.touches[0], share), visitor.touches[0]]))
        say(f"   {visitor.name}, {share:.0%} of the print: {in_words(event)}")
        if rescued(event):
            return _report(event, pulse, say)
        share = share / 1.3 if event.kind == "granted" else min(share * 1.2, 1.0)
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


def _visit(site: SimulatedDoor, visitor: Visitor) -> tuple[Event, float | None]:
    """The event that was logged, and the seconds for which the strike was released, if it was."""
    rig, changes = site.rig, len(site.rig.lock_history)
    event = Event.model_validate(site.visit(visitor.touches, visitor.face))
    if event.kind == "granted":
        rig.wait_until(lambda: len(rig.lock_history) >= changes + 2, what="the strike to be released and locked again")
    times = [at for at, _ in rig.lock_history[changes:]]
    if times and (visitor.name is None or event.person != visitor.name):
        raise DoorvaultError(f"wrong grant: {visitor.name or 'a stranger'} was let in as {event.person}")
    return event, times[1] - times[0] if times else None


def _report(event: Event, pulse: float | None, say: Say) -> None:
    for step in event.steps:
        path = event.path if step is event.steps[-1] else step.path
        say(f"   {step.step:17} {step.ms:4} ms   {' -> '.join(path or [step.result])}")
    strike = f"strike released for {pulse:.1f} s" if pulse else "strike stayed locked"
    say(f"   => {in_words(event)}; {event.ms or 0} ms from the touch; {strike}")
