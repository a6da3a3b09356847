"""One real daemon process for each test, on a copy of a state folder in which two people are enrolled."""

import itertools
import shutil
from functools import cache

import pytest

from device.traits.base import Sample
from device.traits.face import models
from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor
from sim.synthetic.portraits import models_dir, portrait
from sim.synthetic.prints import Finger
from tests.service.helpers import enrol

# A second touch that misses touch_seconds begins a visit of its own, so that has room for a stalled machine.
SETTINGS = {
    "door": {"unlock_seconds": 0.2, "face_seconds": 0.5, "touch_seconds": 4, "held_open_seconds": 1},
    "recognition": {"job_seconds": 100},
    "lockout": {"failures": 100},
}
RESIDENT, NEIGHBOUR = ("résident-one", 1), ("neighbour-two", 2)

finger = cache(Finger)


class Resident:
    """Someone who gives the same touches in every test, whichever tests ran before."""

    def __init__(self, name, seed, first_touch=4):
        """The shared state folder is enrolled from touches 0 to 3."""
        self.name, self._finger, self._numbers = name, finger(seed), itertools.count(first_touch)

    def touch(self):
        """A new one each time, as the door refuses one that it has seen."""
        return self._finger.impression(next(self._numbers))

    def enrol(self, site, replace=False, **more):
        with site.service(write=True) as door:
            return enrol(door, self.name, {"finger": [Sample(self.touch()) for _ in range(4)], **more}, replace=replace)

    def enter(self, site):
        """Some touches are poor, so like anyone they touch again when asked, and try again when refused."""
        for _ in range(5):
            if (event := site.visit([self.touch(), self.touch()]))["kind"] != "refused" or event["person"]:
                break
        return event


@pytest.fixture
def resident():
    return Resident(*RESIDENT)


@pytest.fixture
def neighbour():
    return Resident(*NEIGHBOUR)


@pytest.fixture
def stranger():
    return Resident("stranger-three", 3)


@pytest.fixture(scope="session")
def enrolled(tmp_path_factory):
    resident, neighbour = Resident(*RESIDENT, first_touch=0), Resident(*NEIGHBOUR, first_touch=0)
    with Rig() as rig:
        site = SimulatedDoor(tmp_path_factory.mktemp("enrolled"), rig)
        models.fetch(site.folder.models, models_dir())
        resident.enrol(site, face=[Sample(portrait(0, take)) for take in range(3)])
        neighbour.enrol(site)
    return site.folder.root


@pytest.fixture
def make_site(tmp_path, enrolled):
    """Not yet started. The face models are left out unless asked for, as they take a second to load."""
    made = []

    def make(rig=None, faces=False, **changes):
        shutil.copytree(enrolled, tmp_path / "state", ignore=None if faces else shutil.ignore_patterns("models"))
        settings = {name: SETTINGS.get(name, {}) | changes.get(name, {}) for name in SETTINGS | changes}
        made.append(SimulatedDoor(tmp_path, rig or Rig(), **settings))
        return made[-1]

    yield make
    for site in made:
        site.stop()
        site.rig.close()
        assert not site.output.exists() or "Traceback" not in site.output.read_text()


@pytest.fixture
def site(make_site):
    site = make_site()
    site.start()
    return site
