"""The daemon's event-driven visit and the driver make the same offers of the same samples, and decide alike."""

from dataclasses import replace

import numpy as np
import pytest

from device.access.events import Ending, Finish, Frame, Grab, Recognise, Recognised, Rows, SampleRejected, Touched
from device.access.visit import Visit
from device.errors import Unusable
from device.recognition.driver import RecordedSamples, drive
from device.schema.decisions import PARTIAL_LOOKS
from device.schema.samples import FINGERS, Sample
from tests.recognition.helpers import begin

BLANK = Sample(np.zeros((200, 200), np.uint8))
WALL = Sample(np.full((240, 320, 3), 128, np.uint8))


class Recorded:
    """An attempt that notes what it is offered."""

    def __init__(self, attempt):
        self.attempt, self.offers = attempt, []

    def offer(self, trait, sample, partial=False, new_touch=False):
        self.offers.append((trait, sample and hash(sample.pixels.tobytes()), partial, new_touch))
        return self.attempt.offer(trait, sample, partial, new_touch)


def as_the_daemon(attempt, touches, pictures, looks):
    """Plays the sensors and the worker. Rows arrive when a touch is wanted; no pictures means no camera."""
    touches, camera, pictures = list(touches), bool(pictures), list(pictures)
    visit, now, events, rows, grabbing = Visit(0, face_seconds=4, touch_seconds=8), 0, [], [], False
    while True:
        if not events and grabbing and (pictures or not camera):
            events, grabbing = [Frame(pictures[0] if camera else None)], False
        elif not events and visit.verdict.wanted in FINGERS and rows:
            events = [rows.pop(0)]
        elif not events and visit.verdict.wanted in FINGERS and touches:
            touch, events = touches.pop(0), [Touched()]
            tops = {share: touch.pixels[: round(share * len(touch.pixels))] for share in (*looks, 1)}
            rows = [Rows(replace(touch, pixels=top), share == 1) for share, top in tops.items()]
        elif not events:
            now = visit.deadline
        commands, events = visit.step(events, now), []
        for command in commands:
            match command:
                case Finish(Ending.UNUSABLE) if touches:  # It was no try, and the next touch begins a new visit.
                    visit, grabbing = Visit(now, face_seconds=4, touch_seconds=8), False
                case Finish():
                    return visit.verdict
                case Grab():
                    grabbing = True
                case Recognise(trait, sample, partial, new_touch):
                    if trait == "face" and (len(pictures) > 1 or sample is WALL):
                        pictures.pop(0)
                    try:
                        events.append(Recognised(attempt.offer(trait, sample, partial, new_touch)))
                    except Unusable as advice:
                        events.append(SampleRejected(str(advice)))


def small(touch):
    return Sample(touch.pixels[170:310, 130:270])


VISITS = {
    "an owner": lambda c: ([c.touch(0)], [c.face(0)], False, "p0"),
    "a stranger with a photo": lambda c: (c.touches(100, (0, 1)), [c.face(0)], False, None),
    "a stranger who leaves": lambda c: ([c.touch(100)], [], False, None),
    "a poor touch and a good one": lambda c: ([small(c.touch(0)), c.touch(0, 6)], [c.face(0)], False, "p0"),
    "a wrong finger first": lambda c: ([c.touch(100), c.touch(2)], [], False, "p2"),
    "rain first": lambda c: ([BLANK, c.touch(2)], [], False, "p2"),
    "rain in between": lambda c: ([c.touch(100), BLANK, c.touch(2)], [], False, "p2"),
    "a demanded face": lambda c: ([c.touch(0)], [c.face(0)], True, "p0"),
    "a demanded face, late": lambda c: ([c.touch(0)], [WALL, c.face(0)], True, "p0"),
    "a demanded face, never shown": lambda c: ([c.touch(0)], [WALL], True, None),
    "a demanded face, another's": lambda c: ([c.touch(0)], [c.face(1)], True, None),
}


@pytest.mark.parametrize("looks", [(), PARTIAL_LOOKS], ids=["whole", "partial"])
@pytest.mark.parametrize("name", VISITS)
def test_the_daemon_and_the_driver_agree(cast, name, looks):
    touches, pictures, demand_face, person = VISITS[name](cast)
    by_daemon, by_driver = (Recorded(begin(cast.door(), demand_face=demand_face)) for _ in range(2))
    theirs = as_the_daemon(by_daemon, touches, pictures, looks)
    ours = drive(by_driver, RecordedSamples({"finger": touches, "face": pictures}), looks=looks).verdict
    assert by_driver.offers == by_daemon.offers
    assert ours.model_dump(exclude={"record"}) == theirs.model_dump(exclude={"record"})
    assert ours.person == person
