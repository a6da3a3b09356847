"""Slips during an enrolment at the sensors, judged by the real recogniser."""

import itertools
from contextlib import closing, nullcontext

import pytest

from device.errors import DoorvaultError, Unusable
from device.rpc.operations import Caller
from device.schema.enrolment import EnrolmentRequest
from device.sensors.lease import SensorLender
from device.service.base import Host
from device.service.connect import StoppedDoor
from device.service.service import Service
from device.service.setup import initialise
from device.store.folder import Folder
from device.store.store import Store
from device.traits.base import Sample
from device.worker.recognition import LocalRecognition
from sim.synthetic.prints import Finger


class Desk:
    """A service whose reader gives the finger that `touch` names, and whose camera never sees a face."""

    def __init__(self, store):
        lender = SensorLender(lambda: nullcontext(self))
        self.door = Service(Host(store, LocalRecognition(store), lender, StoppedDoor(store)), Caller())
        self._takes, self._finger, self.token = itertools.count(), None, ""

    def working_traits(self):
        return ["finger", "face"]

    def interrupt(self):
        pass

    def capture(self, trait):
        if trait == "face":
            raise Unusable("no face was found")
        return Sample(Finger(self._finger).impression(next(self._takes)))

    def begin(self, traits, **request):
        self.door.enrolment.end(self.token)
        self.token = self.door.enrolment.begin(EnrolmentRequest(**request), traits, trial=True)

    def touch(self, finger):
        self._finger = finger
        return self.door.enrolment.step()

    def finish_stage(self, finger):
        stage = self.door.enrolment.state().stage
        while (state := self.touch(finger)).stage == stage:
            assert not state.paused, state.advice
        return state


@pytest.fixture
def desk(tmp_path):
    initialise(folder := Folder(tmp_path / "state"))
    with closing(Store(folder, writable=True)) as store:
        desk = Desk(store)
        samples = {"finger": [Sample(Finger(1).impression(100 + take)) for take in range(4)]}
        desk.person = desk.door.enrolment.from_samples(EnrolmentRequest(name="p01"), samples).id
        yield desk
        desk.door.enrolment.end(desk.token)


def test_a_known_finger_is_refused_at_its_first_touch_and_a_face_can_be_skipped(desk):
    desk.begin(["finger", "finger2", "face"], name="p02")
    state = desk.touch(1)
    assert state.advice == "this finger is already enrolled, for p01" and not state.taken and not state.skippable
    with pytest.raises(DoorvaultError, match="cannot go on"):
        desk.door.enrolment.skip("finger")
    desk.finish_stage(2)
    assert "same finger as the first" in desk.touch(2).advice
    assert desk.finish_stage(3).skippable and desk.touch(None).advice == "no face was found"
    assert [desk.door.enrolment.skip("face").stage for _ in range(2)] == ["save", "save"]
    assert desk.touch(None).saved.traits == ["finger", "finger2"]


def test_a_wrong_proof_ends_it_at_once_and_the_trial_needs_the_new_finger(desk):
    desk.begin(["finger2"], person_id=desk.person, keep=True)
    state = desk.finish_stage(9)
    assert state.stage == "failed" and "does not open" in state.advice and list(state.taken) == ["proof"]

    desk.begin(["finger2"], person_id=desk.person, keep=True)
    assert desk.finish_stage(1).stage == "finger2"
    assert "same finger as the first" in desk.touch(1).advice
    desk.finish_stage(4)
    assert "try the new finger" in desk.touch(None).prompt
    state = desk.touch(1)
    assert state.stage == "trial" and "does not match the new finger" in state.advice
    assert any(desk.touch(4).stage == "done" for _ in range(4))
