"""Reads a folder of face pictures, subject by subject."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from device.errors import DoorvaultError
from device.inputs.images import read_sample
from device.traits.face.network import Tensor
from device.traits.face.trait import FaceFeatures, FaceTrait
from sim.bench.common.sets import extracted, progress

ENROLLED = 3
"""A subject's first pictures enrol them, and the rest are probes."""
FEWEST_SUBJECTS = 4


@dataclass(frozen=True, repr=False)
class Subject:
    """One person's pictures, and the data set that they come from."""

    collection: str
    pictures: list[FaceFeatures]

    @property
    def embeddings(self) -> Tensor:
        return np.array([picture.embedding for picture in self.pictures])


def read_subjects(directory: Path, trait: FaceTrait) -> tuple[list[Subject], int, int]:
    """The subjects in <set>/<subject>/<image> with enough pictures; how many pictures were usable, and of how many."""
    paths = sorted(directory.glob("*/*/[!.]*"))
    folders: dict[Path, list[FaceFeatures]] = {}
    for path in progress(paths, "faces"):
        if features := extracted(trait.extract, read_sample(path)):
            folders.setdefault(path.parent, []).append(features)
    subjects = [Subject(folder.parent.name, found) for folder, found in folders.items() if len(found) > ENROLLED]
    if len(subjects) < FEWEST_SUBJECTS:
        raise DoorvaultError(
            f"{directory}: expected <set>/<subject>/<image>, with more than {ENROLLED} usable pictures "
            f"of at least {FEWEST_SUBJECTS} subjects"
        )
    return subjects, sum(map(len, folders.values())), len(paths)
