"""What the trials share: a small door, generated people, and the check that stops a run."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from device.errors import DoorvaultError
from device.schema.enrolment import EnrolmentRequest
from device.schema.people import PersonChanges
from device.service.service import Service
from device.traits.base import Sample
from sim.hardware import LARGE_WINDOW, Rig
from sim.hardware.window import press
from sim.simulated_door import SimulatedDoor
from sim.synthetic.prints import Finger

WINDOW = replace(LARGE_WINDOW, shape=(288, 256))
"""The size of the common modules, on a wire with no speed limit."""
IMPRESSIONS = 24


class Subject:
    """A generated person."""

    def __init__(self, name: str, seed: int) -> None:
        finger = Finger(seed)
        self.name = name
        self.enrolment = {"finger": [Sample(press(finger.impression(n), WINDOW.shape, None)) for n in range(4)]}
        # More than a record remembers, so that a repeat is not taken for a replay.
        self.touches = itertools.cycle(finger.impression(n) for n in range(4, 4 + IMPRESSIONS))

    def enrol(self, door: Service, *, suspended: bool = False) -> str:
        """Returns their new ID."""
        changes = PersonChanges(suspended=True) if suspended else PersonChanges()
        return door.enrolment.from_samples(EnrolmentRequest(name=self.name, changes=changes), self.enrolment).id

    def revoke(self, door: Service) -> None:
        if person := door.people.named(self.name):
            door.people.revoke(person.id)


@contextmanager
def small_site(seed: int, **settings: dict[str, Any]) -> Iterator[SimulatedDoor]:
    with tempfile.TemporaryDirectory(prefix="doorvault-endure-") as home, Rig(WINDOW, seed=seed) as rig:
        with SimulatedDoor(Path(home), rig, recognition={"job_seconds": 100}, **settings) as site:
            yield site
        require("Traceback" not in site.output.read_text(), "the daemon printed a traceback")


def require(holds: object, breach: str) -> None:
    if not holds:
        raise DoorvaultError(breach)
