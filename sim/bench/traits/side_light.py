"""How well faces are matched when the lamp is to one side."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from device.errors import DoorvaultError
from device.inputs.images import read_sample
from device.traits.base import Sample
from device.traits.face.trait import FaceFeatures, FaceTrait
from sim.bench.common.faces import ENROLLED
from sim.bench.common.sets import extracted, progress

LAMPS = (25, 25, 50, 50, 70, 70)
"""The lamp's angle in each picture after the enrolled ones."""
MARGIN = 60
"""Black pixels around each tight crop."""


@dataclass(frozen=True)
class Scores:
    """The scores of the probes at one angle of the lamp."""

    owners: NDArray[np.float64]
    """A row for each subject. A probe with no usable face scores lowest."""
    best_stranger: float

    @property
    def matched(self) -> NDArray[np.bool_]:
        return self.owners > self.best_stranger


def scores_by_lamp(folders: list[Path], trait: FaceTrait) -> dict[int, Scores]:
    """Compares each probe with every subject's template. A folder is a subject."""
    subjects = [_read(folder, trait) for folder in progress(folders, "subjects")]
    if len(subjects) < 2:
        raise DoorvaultError("at least two subjects are needed, each in a folder of their own")
    templates = [trait.enrol([one for one in pictures[:ENROLLED] if one]).template for pictures in subjects]

    def compare(probes: list[FaceFeatures | None], template: bytes) -> list[float]:
        return [trait.score(probe, template) if probe else -np.inf for probe in probes]

    scores = np.array([[compare(pictures[ENROLLED:], template) for template in templates] for pictures in subjects])
    own = np.eye(len(subjects), dtype=bool)
    at_lamp = {lamp: scores[..., np.equal(LAMPS, lamp)] for lamp in LAMPS}
    return {lamp: Scores(part[own], float(part[~own].max())) for lamp, part in at_lamp.items()}


def report(directory: Path, models_dir: Path) -> str:
    folders = sorted(path for path in directory.glob("[!.]*") if path.is_dir())
    by_lamp = scores_by_lamp(folders, FaceTrait(models_dir))
    in_any_light = max(scores.best_stranger for scores in by_lamp.values())
    return "\n".join(
        f"Lamp at {lamp}°: {_count(scores.matched)} score above every stranger in that light "
        f"({_count(scores.matched[1::2])} of every second subject), {_count(scores.owners > in_any_light)} in any light"
        for lamp, scores in by_lamp.items()
    )


def _count(matched: NDArray[np.bool_]) -> str:
    return f"{matched.sum()} of {matched.size}"


def _read(folder: Path, trait: FaceTrait) -> list[FaceFeatures | None]:
    paths = sorted(folder.glob("[!.]*"))
    if len(paths) != ENROLLED + len(LAMPS):
        raise DoorvaultError(f"{folder}: expected {ENROLLED} frontal pictures, then two each lit from 25°, 50° and 70°")
    return [_extract(path, trait) for path in paths]


def _extract(path: Path, trait: FaceTrait) -> FaceFeatures | None:
    pixels = read_sample(path).pixels
    return extracted(trait.extract, Sample(np.pad(pixels, [(MARGIN, MARGIN)] * 2 + [(0, 0)] * (pixels.ndim - 2))))
