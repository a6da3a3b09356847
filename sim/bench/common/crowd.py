"""Generated people who fill a door up, so that real ones can be looked for among thousands."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count, cycle, islice
from pathlib import Path

import msgpack
import numpy as np

from device.errors import DoorvaultError
from device.recognition.enrolment import make_record
from device.recognition.record import Record
from device.recognition.slots import Traits
from device.traits.base import Sample, Unusable
from device.traits.face.trait import FaceFeatures
from sim.bench.common.sets import progress
from sim.synthetic.prints import Finger

FIRST_SEED = 100_000  # clear of the fingers that the policy is fitted on
DISTINCT = 1000  # a larger crowd repeats its fingers, which cost as much to search and far less to make


def records(size: int, faces: Sequence[FaceFeatures], traits: Traits, kept: Path | None) -> list[tuple[str, bytes]]:
    """Names and records. `faces` has one face of each real subject, if there are any, and the crowd's resemble them.

    `kept` is a file that saves the records for the next run. It is made again when the kind of record changes.
    """
    first = next(_enrol_from(FIRST_SEED, faces, traits))
    example = Record.unpack(first[1])
    kind = " ".join([type(example.lock).__name__, *(part.version for part in example.parts.values())])
    saved = _read(kept).get(kind, [first])
    if (missing := min(size, DISTINCT) - len(saved)) > 0:
        more = islice(_enrol_from(saved[-1][0] + 1, faces, traits), missing)
        saved.extend(progress(more, "generating people", missing))
        if kept:
            kept.write_bytes(msgpack.packb({kind: saved}))
    repeated = enumerate(islice(cycle(saved[:DISTINCT]), size))
    return [_copy(packed, f"generated-{number}") for number, (_, packed) in repeated]


def _read(kept: Path | None) -> dict[str, list[tuple[int, bytes]]]:
    if not kept or not kept.exists() or not kept.stat().st_size:
        return {}
    with suppress(ValueError):
        if isinstance(saved := msgpack.unpackb(kept.read_bytes()), dict):
            return saved
    raise DoorvaultError(f"{kept} is not a file of generated people: name another, or delete it")


def _copy(packed: bytes, person: str) -> tuple[str, bytes]:
    """The copy cannot be opened, and never needs to be. Its new salt keeps a search from reusing work on its twin."""
    record = Record.unpack(packed)
    lock = replace(record.lock, salt=secrets.token_bytes(len(record.lock.salt)))
    return person, replace(record, person=person, lock=lock).pack()


def _enrol_from(first: int, faces: Sequence[FaceFeatures], traits: Traits) -> Iterator[tuple[int, bytes]]:
    """Each seed that can be enrolled from three touches, with its record."""
    for seed in count(first):
        finger = Finger(seed)
        with suppress(Unusable):
            touches = [traits.key.extract(Sample(finger.impression(n))) for n in range(3)]
            enrolled = {"finger": traits.key.enrol(touches)}
            if faces:
                enrolled["face"] = traits["face"].enrol([_face(seed, faces)])
            yield seed, make_record("generated", enrolled, traits, strict=False).pack()


def _face(seed: int, faces: Sequence[FaceFeatures]) -> FaceFeatures:
    """Drawn from the Gaussian that fits the real faces."""
    embeddings = np.array([face.embedding for face in faces])
    blend = np.random.default_rng(seed).normal(size=len(faces)) / np.sqrt(len(faces))
    return FaceFeatures(embeddings.mean(axis=0) + blend @ (embeddings - embeddings.mean(axis=0)), 1.0)
