"""Generated people who fill a door up, so that real ones can be looked for among thousands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, cycle, islice
from pathlib import Path

import msgpack
import numpy as np

from device.recognition.enrolment import make_record
from device.recognition.slots import Traits
from device.traits.base import Enrolment, Sample, Unusable
from device.traits.face.trait import FaceFeatures
from device.traits.finger.trait import FingerTrait
from sim.bench.common.sets import progress
from sim.synthetic.prints import Finger

FIRST_SEED = 100_000  # clear of the fingers that the policy is fitted on
DISTINCT = 2500  # a larger crowd repeats its fingers, which cost as much to search and far less to make


def fingers(size: int, kept: Path | None) -> list[Enrolment]:
    """Each enrolled from three touches. `kept` is a file that saves that work for the next run."""
    trait = FingerTrait()
    saved = msgpack.unpackb(kept.read_bytes()).get(trait.version, []) if kept and kept.exists() else []
    if (missing := min(size, DISTINCT) - len(saved)) > 0:
        first = saved[-1][0] + 1 if saved else FIRST_SEED
        saved.extend(progress(islice(_enrol_from(first, trait), missing), "generating people", missing))
        if kept:
            kept.write_bytes(msgpack.packb({trait.version: saved}))
    return [
        Enrolment(template, helper, np.frombuffer(real, bool), np.zeros(len(real), np.uint16), strength)
        for _, template, helper, real, strength in islice(cycle(saved[:DISTINCT]), size)
    ]


def records(crowd: Sequence[Enrolment], faces: Sequence[FaceFeatures], traits: Traits) -> Iterator[tuple[str, bytes]]:
    """Each gets a face drawn from the Gaussian that fits `faces`, one of each real subject, if there are any."""
    random, embeddings = np.random.default_rng(0), np.array([face.embedding for face in faces])
    for number, finger in enumerate(crowd):
        enrolled, person = {"finger": finger}, f"generated-{number}"
        if len(faces):
            blend = random.normal(size=len(faces)) / np.sqrt(len(faces)) @ (embeddings - embeddings.mean(axis=0))
            enrolled["face"] = traits["face"].enrol([FaceFeatures(embeddings.mean(axis=0) + blend, 1.0)])
        yield person, make_record(person, enrolled, traits, strict=False).pack()


def _enrol_from(first: int, trait: FingerTrait) -> Iterator[tuple[int, bytes, bytes, bytes, int]]:
    for seed in count(first):
        finger = Finger(seed)
        with suppress(Unusable):
            enrolled = trait.enrol([trait.extract(Sample(finger.impression(n))) for n in range(3)])
            yield seed, enrolled.template, enrolled.helper, enrolled.real.tobytes(), enrolled.strength
