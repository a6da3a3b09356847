"""Virtual people, each a finger from one set and a face from another, and their visits."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from device.recognition.driver import RecordedSamples, drive
from device.recognition.recogniser import Recogniser
from device.schema.decisions import Verdict
from device.traits.base import Sample, Unusable
from sim.bench.common import sets

PICTURES = 3  # enrol a face; the next five are its probes


@dataclass(frozen=True, repr=False)
class Person:
    """A test person, made of one subject's touches and another's pictures."""

    name: str
    touches: list[Sample]
    pictures: list[Sample]

    @property
    def enrolment(self) -> dict[str, list[Sample]]:
        return {"finger": [self.touches[n] for n in sets.ENROLLED], "face": self.pictures[:PICTURES]}

    @property
    def visits(self) -> list[tuple[Sample, Sample | None]]:
        return list(zip_longest((self.touches[n] for n in sets.PROBES), self.pictures[PICTURES:][: len(sets.PROBES)]))


def read_faces(data: Path | None) -> sets.Subjects:
    return [pictures for folder in sorted(data.glob("face/*/")) for pictures in sets.read_set(folder)] if data else []


def pair(fingers: sets.Subjects, faces: sets.Subjects) -> list[Person]:
    return [Person(f"p{n + 1:02}", touches, faces[n] if n < len(faces) else []) for n, touches in enumerate(fingers)]


def enrol(recogniser: Recogniser, enrolments: Mapping[str, Mapping[str, Sequence[Sample]]]) -> dict[str, bytes]:
    """Takes each person's samples by trait. Adds those who can be enrolled, and returns their records."""
    records = {}
    for name, samples in sets.progress(enrolments.items(), "enrolling"):
        with suppress(Unusable):
            records[name] = recogniser.enrol(name, samples)
            recogniser.add(name, records[name])
    return records


def attend(recogniser: Recogniser, touches: Sequence[Sample], face: Sample | None) -> Verdict:
    """Gives whatever is asked for, while it lasts."""
    return drive(recogniser.attempt(), RecordedSamples({"finger": touches, "face": [face] if face else []})).verdict
