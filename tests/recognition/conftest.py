import pytest

from device.recognition.recogniser import Recogniser
from device.recognition.setup import load_policy, load_traits
from device.traits.base import Sample
from sim.synthetic.portraits import models_dir, portrait
from sim.synthetic.prints import Finger


class Cast:
    """p0 has a face and p1 two fingers. Fingers from 100 up are strangers'."""

    def __init__(self):
        self.traits = load_traits(models_dir())
        enrolments = {
            "p0": {"finger": self.touches(0), "face": [self.face(0, take) for take in range(3)]},
            "p1": {"finger": self.touches(1), "finger2": self.touches(3)},
            "p2": {"finger": self.touches(2)},
        }
        self.records = {}
        for person, samples in enrolments.items():
            self.records[person] = self.door().enrol(person, samples)

    def door(self, policy=None, far=1e-5, strict=False):
        recogniser = Recogniser(self.traits, policy or load_policy(), far, strict)
        for person, record in self.records.items():
            recogniser.add(person, record)
        return recogniser

    def touches(self, seed, takes=range(3)):
        finger = Finger(seed)
        return [Sample(finger.impression(n)) for n in takes]

    def touch(self, seed, take=5):
        return self.touches(seed, [take])[0]

    def face(self, person, take=5):
        return Sample(portrait(person, take))


@pytest.fixture(scope="session")
def cast():
    return Cast()
