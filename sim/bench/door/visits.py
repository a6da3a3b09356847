"""`bench door`: whole visits, decided by the daemon's own recognition, on every finger set and at several sizes.

Each touch is looked at while it arrives, as on a serial sensor, and an accepted visit updates the person's record.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from device.fusion.learn import learn
from device.fusion.policy import OperatingPoint, Policy
from device.recognition.attempt import LOOKS, comparison_rate
from device.recognition.driver import Decision, RecordedSamples, drive
from device.recognition.recogniser import Recogniser
from device.recognition.setup import load_policy, load_traits
from device.recognition.slots import Traits
from device.schema.decisions import PARTIAL_LOOKS
from device.traits.base import Sample
from device.traits.finger import matcher, template
from sim.bench.common import crowd, sets
from sim.bench.common.faces import Subject
from sim.bench.common.people import Person, attend, pair, read_faces
from sim.bench.common.rates import share, table, upper_bound
from sim.bench.door import guided
from sim.bench.fusion import shipped_policy as calibration
from sim.synthetic.portraits import models_dir

FAR = 1e-5
RECENT_TEMPLATES = 2  # a finger's and a face's; each halves the rate that a comparison is allowed


class Door:
    """The same records under each policy. Person n is judged by one whose face densities were fitted without them."""

    def __init__(self, traits: Traits, policies: Sequence[Policy]) -> None:
        self._recognisers = [Recogniser(traits, policy, FAR) for policy in policies]
        self.records: dict[str, bytes] = {}

    def recogniser_for(self, number: int) -> Recogniser:
        return self._recognisers[number % len(self._recognisers)]

    def add(self, name: str, record: bytes) -> None:
        self.records[name] = record
        for recogniser in self._recognisers:
            recogniser.add(name, record)

    def remove(self, name: str) -> bytes | None:
        for recogniser in self._recognisers:
            recogniser.remove(name)
        return self.records.pop(name, None)

    def visit(self, number: int, touches: Sequence[Sample], face: Sample | None) -> Decision:
        """`number` is that of the person whose face is shown."""
        source = RecordedSamples({"finger": touches, "face": [face] if face else []})
        return drive(self.recogniser_for(number).attempt(), source, looks=PARTIAL_LOOKS)


@dataclass
class Tally:
    """The outcomes on one sensor, at one size of door."""

    visits: int = 0
    granted: int = 0
    finger_alone: int = 0
    with_second_touch: int = 0
    wrong_person: int = 0
    looks: list[float] = field(default_factory=list)
    """For each visit, the share of the first image that had come when it was granted; 1 if it was not."""
    strangers: int = 0
    let_in: int = 0
    pairs: int = 0
    """Of a stranger's visit and an enrolled person."""


def report(
    data: Path | None,
    sizes: Sequence[int],
    kept: Path | None,
    dpi: float | None,
    sample: int | None = None,
    strangers: int | None = None,
) -> Iterator[str]:
    """With a `sample`, only that many of each set's people visit. The door still holds as many people.

    With `strangers`, only that many of them also come as strangers, whose visits take much the longest.
    """
    sensors, faces, traits = guided.sensors(data, dpi), read_faces(data), load_traits(models_dir())
    subjects = [Subject("", [traits["face"].extract(picture) for picture in pictures]) for pictures in faces]
    generated = crowd.records(max(sizes), [subject.pictures[0] for subject in subjects], traits, kept)
    people = {sensor.name: pair(sensor.subjects, faces)[:sample] for sensor in sensors}
    enrolments = {sensor.name: _enrol(traits, sensor, people[sensor.name][: max(sizes)]) for sensor in sensors}
    header = ["Set", "Real people", "Enrolled from three touches", "Guided", "Touches taken, median", "Most"]
    yield table(header, [row for _, row in enrolments.values()])

    rows, tallies = [], []
    for size in sizes:
        policies = cross_fitted(subjects, size)
        for name, (enrolled, _) in enrolments.items():
            door, residents = Door(traits, policies), dict(list(enrolled.items())[:size])
            for person, record in [*((r.name, r.record) for r in residents.values()), *generated][:size]:
                door.add(person, record)
            tallies.append(visit_all(door, people[name], residents, f"{name}, {size:,} people", strangers))
            rows.append([name, f"{size:,}", *_cells(tallies[-1])])
    header = ["Set", "People", "Visits", "Granted", "Finger alone", "Second touch too", "Median look"]
    yield table([*header, "Wrong person", "Strangers let in"], rows)
    yield _false_accepts(tallies, sensors, min(filter(None, [sample, strangers]), default=None))


def cross_fitted(subjects: Sequence[Subject], size: int) -> list[Policy]:
    """The shipped policy refitted on the faces of odd number, and on those of even, for a door of this size."""
    shipped = load_policy()
    if not subjects:
        return [shipped]
    # A stranger's own record is taken out, which allows a slightly higher rate.
    highest, lowest = comparison_rate(FAR, size - 1), comparison_rate(FAR, size) / 2**RECENT_TEMPLATES
    strictest = max(point.far for point in shipped.operating_points if point.far <= lowest)
    policies = []
    for half in (subjects[1::2], subjects[::2]):
        matchers, points = shipped.matchers | {"face": calibration.fit_face(half)}, []
        for point in shipped.operating_points:
            if point.tree and strictest <= point.far <= highest:
                tree = learn(matchers, "finger", point.far, calibration.DEPTH, {})
                tree = tree.model_copy(update={"unopened": point.tree.unopened})
                points.append(OperatingPoint(far=point.far, tree=tree))
        policies.append(shipped.model_copy(update={"matchers": matchers, "operating_points": points}))
    return policies


def visit_all(
    door: Door,
    people: Sequence[Person],
    residents: dict[int, guided.Resident],
    doing: str,
    strangers: int | None = None,
) -> Tally:
    """Owners come first, so that strangers meet records that have been updated."""
    tally = Tally()
    for number, resident in sets.progress(residents.items(), f"{doing}: owners"):
        _as_owner(door, number, resident, tally)
    for number, person in enumerate(sets.progress(people[:strangers], f"{doing}: strangers")):
        if others := [other for other in residents if other != number]:
            victim = others[number % len(others)]
            _as_stranger(door, person, victim, people[victim], tally)
    return tally


def _enrol(
    traits: Traits, sensor: guided.Sensor, people: Sequence[Person]
) -> tuple[dict[int, guided.Resident], list[str]]:
    """Those who could be enrolled, by their number, and the sensor's row of the table."""
    recogniser, residents, unguided = Recogniser(traits, load_policy(), FAR), {}, 0
    for number, person in enumerate(sets.progress(people, f"{sensor.name}: enrolling")):
        unguided += guided.enrols_unguided(recogniser, person)
        if resident := guided.enrol(recogniser, sensor, number, person):
            recogniser.add(resident.name, resident.record)
            residents[number] = resident
    touches = [resident.touches for resident in residents.values()] or [0]
    counts = len(people), unguided, len(residents), np.median(touches), max(touches)
    return residents, [sensor.name, *(f"{count:g}" for count in counts)]


def _as_owner(door: Door, number: int, resident: guided.Resident, tally: Tally) -> None:
    for n, (touch, face) in enumerate(resident.visits):
        alone = attend(door.recogniser_for(number), [touch], None)
        first = second = door.visit(number, [touch], face)
        if first.verdict.person and first.verdict.record:
            door.add(first.verdict.person, first.verdict.record)
        else:
            second = _with_second_touch(door, number, resident, n)
        tally.visits += 1
        tally.granted += first.verdict.person == resident.name
        tally.finger_alone += alone.person == resident.name
        tally.with_second_touch += second.verdict.person == resident.name
        tally.wrong_person += bool({alone.person, second.verdict.person} - {None, resident.name})
        tally.looks.append(first.share if first.verdict.person else 1.0)


def _with_second_touch(door: Door, number: int, resident: guided.Resident, visit: int) -> Decision:
    """The second touch is the next visit's. This never updates the record, which would then know that image."""
    touch, face = resident.visits[visit]
    if visit + 1 < len(resident.visits):
        return door.visit(number, [touch, resident.visits[visit + 1][0]], face)
    # The last visit borrows the first one's touch, which only the record as it was enrolled has not seen.
    updated = door.records[resident.name]
    door.add(resident.name, resident.record)
    decision = door.visit(number, [touch, resident.visits[0][0]], face)
    door.add(resident.name, updated)
    return decision


def _as_stranger(door: Door, person: Person, victim_number: int, victim: Person, tally: Tally) -> None:
    """With their own record taken out, they hold up a photo of the victim, and touch again if they are asked to."""
    own = door.remove(person.name)
    touches = [touch for touch, _ in person.visits]
    for first, second, (_, photo) in zip(touches[::2], touches[1::2], victim.visits, strict=False):
        tally.strangers += 1
        tally.pairs += len(door.records)
        tally.let_in += door.visit(victim_number, [first, second], photo).verdict.person is not None
    if own:
        door.add(person.name, own)


def _cells(tally: Tally) -> list[str]:
    rates = [share(count, tally.visits) for count in (tally.granted, tally.finger_alone, tally.with_second_touch)]
    median = f"{np.median(tally.looks):.0%}" if tally.looks else "none"
    return [str(tally.visits), *rates, median, str(tally.wrong_person), f"{tally.let_in} of {tally.strangers}"]


def _false_accepts(tallies: Sequence[Tally], sensors: Sequence[guided.Sensor], sample: int | None) -> str:
    scores = np.concatenate([list(_stranger_scores(sensor.name, sensor.subjects[:sample])) for sensor in sensors])
    floor, tail = calibration.FINGER.floor, load_policy().matchers["finger"].impostor.tail
    assert tail is not None
    over, beyond = int((scores >= floor).sum()), tail.rate_above(floor)

    def observed(what: str, count: int, trials: int) -> list[str]:
        return [f"Observed: {what}", f"{count} of {trials:,}", f"{upper_bound(count, trials):.1e}"]

    strangers, let_in = sum(tally.strangers for tally in tallies), sum(tally.let_in for tally in tallies)
    rows = [
        observed(f"strangers with a photo and up to {LOOKS} looks let in, a visit", let_in, strangers),
        observed("the same, a stranger-and-person pair", let_in, sum(tally.pairs for tally in tallies)),
        observed(
            f"real pairs at the floor of {floor:g}, vault bypassed (highest {scores.max(initial=matcher.LOWEST):.1f})",
            over,
            len(scores),
        ),
        ["Extrapolated: pairs at the floor", "", f"{beyond:.1e}"],
        [f"Extrapolated: a photo and {LOOKS} looks at two fingers, a visit", "", f"{beyond * LOOKS * 2:.1e}"],
        ["Extrapolated: strangers let in, a visit (the setting)", "", f"{FAR:.1e}"],
    ]
    return table(["False accepts", "Count", "95% bound, or the fitted tail's"], rows)


def _stranger_scores(name: str, subjects: sets.Subjects) -> Iterator[float]:
    touches = [calibration.usable(samples) for samples in subjects]
    for owner, enrolled in calibration.enrolments(subjects, f"{name}, all pairs"):
        mosaic = matcher.prepare(template.unpack(enrolled.template))
        for others in touches[:owner] + touches[owner + 1 :]:
            yield from (matcher.match(touch.prepared, mosaic).score for touch in others)
