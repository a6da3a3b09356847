"""The periocular trait: the region round the eye. It shows in any photograph, so it never has vault points."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from device.traits.base import Enrolment, Sample, Trait, Unusable
from device.traits.common.eye import Plane, find_eye, reference_of
from device.traits.periocular import folds

POPULATION = Path(__file__).with_name("population.json")
SAME_EYE = 0.52
LEAST_IN_VIEW, ENROLMENT_IN_VIEW, AMPLE_IN_VIEW = 0.25, 0.5, 0.9
STEPS = 127  # a template has a signed byte for each number, and they lie between −1 and 1
TOO_NEAR = "too little shows round the eye: move back a little, and bring the eye to the middle of the picture"


@dataclass(frozen=True, repr=False)
class PeriocularFeatures:
    """The features of the region round one eye."""

    folds: Plane
    peculiar: Plane

    @property
    def in_view(self) -> float:
        return float(self.folds.any(axis=0).mean())

    @cached_property
    def slipped(self) -> Plane:
        return folds.slipped(self.peculiar)


class PeriocularTrait(Trait[PeriocularFeatures]):
    """Extracts, enrols and scores the region round the eye."""

    version = "folds-1"
    """Templates are stored before the average eye is subtracted, so refitting that needs no new version."""

    def __init__(self, population: Path = POPULATION) -> None:
        left = _from_steps(json.loads(population.read_text())["left_half"])
        self._average = np.concatenate([left, folds.mirrored(left)], axis=2)

    def extract(self, sample: Sample) -> PeriocularFeatures:
        found = folds.fold_map(find_eye(sample))
        surround = PeriocularFeatures(found, folds.peculiar(found, self._average))
        if surround.in_view < LEAST_IN_VIEW:
            raise Unusable(TOO_NEAR)
        return surround

    def appraise(self, features: PeriocularFeatures) -> dict[str, float]:
        if features.in_view < ENROLMENT_IN_VIEW:
            raise Unusable(TOO_NEAR)
        return {"quality": round(min(features.in_view / AMPLE_IN_VIEW, 1), 2)}

    def enrol(self, samples: Sequence[PeriocularFeatures], most_points: int | None = None) -> Enrolment:
        reference_of(np.array([[folds.compare(a.slipped, b.peculiar) for b in samples] for a in samples]), SAME_EYE)
        self.appraise(max(samples, key=lambda sample: sample.in_view))
        return Enrolment.without_points(_pack(folds.mean_map(np.array([sample.folds for sample in samples]))))

    def template(self, probe: PeriocularFeatures) -> bytes:
        return _pack(probe.folds)

    def score(self, probe: PeriocularFeatures, template: bytes, /) -> float:
        """About 0.25 for a stranger and 0.8 for the owner."""
        stored = _from_steps(np.frombuffer(template, np.int8)).reshape(self._average.shape)
        return folds.compare(probe.slipped, folds.peculiar(stored, self._average))


def _pack(found: Plane) -> bytes:
    return np.rint(found * STEPS).astype(np.int8).tobytes()


def _from_steps(steps: ArrayLike) -> Plane:
    return np.divide(steps, STEPS, dtype=np.float32)


def load(models: Path) -> PeriocularTrait:
    return PeriocularTrait()
