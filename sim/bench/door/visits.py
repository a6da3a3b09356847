"""`bench door`: whole visits, decided by the daemon's own recognition, on every finger set and at several sizes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from device.fusion.learn import learn
from device.fusion.policy import OperatingPoint, Policy
from device.recognition.attempt import LOOKS, comparison_rate
from device.recognition.recogniser import Recogniser
from device.recognition.setup import load_policy, load_recogniser
from device.traits.base import Unusable
from device.traits.face.trait import FaceFeatures
from device.traits.finger import matcher, template
from sim.bench.common import crowd, sets
from sim.bench.common.people import Person, attend, attend_streaming, enrol, pair, read_faces
from sim.bench.common.rates import share, table, upper_bound
from sim.bench.fusion import shipped_policy as calibration
from sim.bench.traits.face import Subject
from sim.synthetic.portraits import models_dir

RESIDENTS = 40
FAR = 1e-5


@dataclass(frozen=True, repr=False)
class Door:
    recogniser: Recogniser
    people: list[Person]
    records: dict[str, bytes]
    policies: Sequence[Policy]
    """Person n is judged by policy n % 2, whose face densities were fitted without their face."""

    def judge_as(self, number: int) -> Recogniser:
        self.recogniser.policy = self.policies[number % len(self.policies)]
        return self.recogniser


def report(data: Path | None, sizes: Sequence[int], kept: Path | None, dpi: float | None) -> Iterator[str]:
    fingers, faces = sets.with_windows(data, dpi), read_faces(data)
    traits = load_recogniser(models_dir()).traits
    subjects = [Subject("", [traits["face"].extract(picture) for picture in pictures]) for pictures in faces]
    firsts: list[FaceFeatures] = [subject.pictures[0] for subject in subjects]
    generated = list(crowd.records(crowd.fingers(max(sizes), kept), firsts, traits))
    rows, totals = [], Counter[str]()
    for size in sizes:
        policies = _cross_fitted(subjects, size)
        for name, found in fingers.items():
            people, recogniser = pair(found, faces), Recogniser(traits, policies[0], FAR)
            records = enrol(recogniser, people[: min(size, RESIDENTS)])
            for person, record in islice(generated, size - len(records)):
                recogniser.add(person, record)
            counts = _visit_all(Door(recogniser, people, records, policies), f"{name}, {size} people")
            rows.append(_row(name, size, min(size, RESIDENTS, len(people)), len(records), counts))
            totals.update(counts + Counter(pairs=counts["strangers"] * (size - 1)))
    header = ["Set", "People", "Real, enrolled", "Visits", "Granted", "Finger alone", "Second touch too", "Median look"]
    yield table([*header, "Wrong person", "Strangers let in"], rows)
    yield _false_accepts(totals, fingers)


def _cross_fitted(subjects: list[Subject], size: int) -> list[Policy]:
    shipped = load_policy()
    if not subjects:
        return [shipped]
    far = max(point.far for point in shipped.operating_points if point.far <= comparison_rate(FAR, size))
    policies, lenient = [], shipped.operating_points[0].tree
    assert lenient
    for half in (subjects[1::2], subjects[::2]):
        matchers = shipped.matchers | {"face": calibration.fit_face(half)}
        tree = learn(matchers, "finger", far, calibration.DEPTH, {})
        tree = tree.model_copy(update={"unopened": lenient.unopened})
        policies.append(
            shipped.model_copy(update={"matchers": matchers, "operating_points": [OperatingPoint(far=far, tree=tree)]})
        )
    return policies


def _visit_all(door: Door, doing: str) -> Counter[str]:
    counts = Counter[str]()
    for number, person in sets.progress(list(enumerate(door.people)), doing):
        if person.name in door.records:
            counts.update(_as_owner(door.judge_as(number), person))
        counts.update(_as_stranger(door, person, (number + 1) % min(len(door.people), RESIDENTS)))
    return counts


def _as_owner(recogniser: Recogniser, person: Person) -> Iterator[str]:
    visits = person.visits
    for n, (touch, face) in enumerate(visits):
        verdict = attend(recogniser, [touch], face)
        retried = verdict if verdict.person else attend(recogniser, [touch, visits[n - 1][0]], face)
        streamed, needed = attend_streaming(recogniser, touch, face)
        outcomes = {
            "visits": True,
            "granted": verdict.person == person.name,
            "alone": verdict.person == person.name and verdict.traits == ("finger",),
            "retried": retried.person == person.name,
            "wrong": bool({verdict.person, retried.person, streamed.person} - {None, person.name}),
            f"look {needed if streamed.person else 1.0}": True,
        }
        yield from (name for name, happened in outcomes.items() if happened)


def _as_stranger(door: Door, person: Person, victim: int) -> Iterator[str]:
    """With their own record taken out, and holding up a photo of someone who is enrolled."""
    recogniser = door.judge_as(victim)
    recogniser.remove(person.name)
    for (touch, _), (_, photo) in zip(person.visits, door.people[victim].visits, strict=True):
        yield "strangers"
        if attend(recogniser, [touch], photo).person:
            yield "let in"
    if person.name in door.records:
        recogniser.add(person.name, door.records[person.name])


def _row(name: str, size: int, real: int, enrolled: int, counts: Counter[str]) -> list[str]:
    looks = [float(key.split()[1]) for key in counts.elements() if key.startswith("look")]
    rates = [share(counts[key], counts["visits"]) for key in ("granted", "alone", "retried")]
    median = f"{np.median(looks):.0%}" if looks else "none"
    let_in = f"{counts['let in']} of {counts['strangers']}"
    return [
        name,
        f"{size:,}",
        f"{enrolled} of {real}",
        str(counts["visits"]),
        *rates,
        median,
        str(counts["wrong"]),
        let_in,
    ]


def _false_accepts(totals: Counter[str], fingers: dict[str, sets.Subjects]) -> str:
    scores = np.concatenate([list(_stranger_scores(name, found)) for name, found in fingers.items()])
    floor, tail = calibration.FINGER.floor, load_policy().matchers["finger"].impostor.tail
    assert tail is not None
    over, beyond = int((scores >= floor).sum()), tail.rate_above(floor)

    def observed(what: str, count: int, trials: int) -> list[str]:
        return [f"Observed: {what}", f"{count} of {trials:,}", f"{upper_bound(count, trials):.1e}"]

    rows = [
        observed("strangers with a photo let in, a visit", totals["let in"], totals["strangers"]),
        observed("the same, a stranger-and-person pair", totals["let in"], totals["pairs"]),
        observed(
            f"real pairs at the floor of {floor:g}, vault bypassed (highest {scores.max():.1f})", over, len(scores)
        ),
        ["Extrapolated: pairs at the floor", "", f"{beyond:.1e}"],
        [f"Extrapolated: a photo and {LOOKS} looks at two fingers, a visit", "", f"{beyond * LOOKS * 2:.1e}"],
        ["Extrapolated: strangers let in, a visit (the setting)", "", f"{FAR:.1e}"],
    ]
    return table(["False accepts", "Count", "95% bound, or the fitted tail's"], rows)


def _stranger_scores(name: str, subjects: sets.Subjects) -> Iterator[float]:
    touches = [calibration.usable(samples) for samples in subjects]
    for owner in sets.progress(range(len(subjects)), f"{name}, all pairs"):
        try:
            enrolled = calibration.enrol(subjects[owner])
        except Unusable:
            continue
        mosaic = matcher.prepare(template.unpack(enrolled.template))
        for others in touches[:owner] + touches[owner + 1 :]:
            yield from (matcher.match(touch.prepared, mosaic).score for touch in others)
