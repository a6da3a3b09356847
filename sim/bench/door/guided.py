"""Enrolment as the console guides it: more touches on a small sensor, and more again while the finger is refused.

A set has only eight impressions of a finger, and five of them are kept for visits. So on a simulated small sensor, each
further touch is a new window on one of the three others. On a whole image, it uses up one of the visits.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

from device.errors import Unusable
from device.recognition.recogniser import Recogniser
from device.service.enrolment.session import SMALL_SENSOR_MM2, TOUCHES_IF_SMALL
from device.traits.base import Sample
from device.traits.finger.trait import MOST_TOUCHES, TOUCHES
from device.traits.registry import catalogue
from sim.bench.common import sets
from sim.bench.common.people import Person

SHIFT = 40  # pixels, or 2 mm: what a person takes "a little higher" to mean
DIRECTIONS = ((-1, 0), (1, 0), (0, -1), (0, 1))  # rows and columns, in the order of the console's prompts
FEWEST_VISITS = 2


@dataclass(frozen=True, repr=False)
class Sensor:
    """A set of fingers as one sensor sees them."""

    name: str
    subjects: sets.Subjects
    whole: sets.Subjects | None = None
    """The images that a simulated small sensor's were cut from."""


@dataclass(frozen=True, repr=False)
class Resident:
    """Someone who has been enrolled."""

    name: str
    record: bytes
    touches: int
    """How many touches the enrolment took, refused ones included."""
    visits: list[tuple[Sample, Sample | None]]
    """The touches and pictures that enrolment has not used."""


def sensors(data: Path | None, dpi: float | None) -> list[Sensor]:
    found = sets.with_windows(data, dpi)
    cut_from = {f"{name} {window}": subjects for name, subjects in found.items() for window in sets.WINDOWS}
    return [Sensor(name, subjects, cut_from.get(name)) for name, subjects in found.items()]


def enrol(recogniser: Recogniser, sensor: Sensor, number: int, person: Person) -> Resident | None:
    """`number` is the person's place in the sensor's set. Returns None if all their touches are not enough."""
    if sensor.whole:
        offered, asked = _shifted(sensor.whole[number], person.touches[0], seed=number), _asked(person.touches[0])
    else:
        spare = [touch for touch, _ in reversed(person.visits[FEWEST_VISITS:])]
        offered, asked = iter([*person.enrolment["finger"], *spare]), TOUCHES
    taken: list[Sample] = []
    for count, touch in enumerate(offered, 1):
        with suppress(Unusable):
            recogniser.check("finger", touch)
            taken.append(touch)
            if len(taken) >= asked:
                record = recogniser.enrol(person.name, person.enrolment | {"finger": taken})
                unused = len(person.visits) - (0 if sensor.whole else count - TOUCHES)
                return Resident(person.name, record, count, person.visits[:unused])
    return None


def enrols_unguided(recogniser: Recogniser, person: Person) -> bool:
    """Whether three touches are enough, as `import` might be given."""
    try:
        recogniser.enrol(person.name, {"finger": person.enrolment["finger"]})
    except Unusable:
        return False
    return True


def _asked(touch: Sample) -> int:
    area = touch.pixels.shape[0] * touch.pixels.shape[1] * (25.4 / touch.dpi) ** 2
    return TOUCHES_IF_SMALL if area < SMALL_SENSOR_MM2 else catalogue()["finger"].asked


def _shifted(whole: Sequence[Sample], like: Sample, seed: int) -> Iterator[Sample]:
    """The first touch aims at the middle and the others as prompted. Each also lands off its aim, as any touch does."""
    rows, columns = like.pixels.shape
    impressions = list(islice(cycle(whole[n] for n in sets.ENROLLED), MOST_TOUCHES))
    (wider,) = sets.through_window([impressions], (rows + 2 * SHIFT, columns + 2 * SHIFT), seed + 1)
    for n, touch in enumerate(wider):
        top, left = (SHIFT * (1 + step) for step in (DIRECTIONS[(n - 1) % len(DIRECTIONS)] if n else (0, 0)))
        yield replace(touch, pixels=touch.pixels[top : top + rows, left : left + columns].copy())
