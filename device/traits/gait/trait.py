"""The gait trait. It adds evidence, and cannot open a vault."""

from pathlib import Path

import numpy as np

from device.traits.base import Sample, Unusable
from device.traits.common.syndrome import Floats, Motion, MotionTrait
from device.traits.gait.energy import find_cycles, transforms
from device.traits.gait.silhouettes import find_walk

LEVEL = 0.035  # of a transform, whose values run from 0 to 1
MOST_CYCLES = 8


class GaitTrait(MotionTrait):
    """Recognises a walk by the energy images of its gait cycles."""

    version = "gait-energy-1/ldpc-1"
    name = "gait"
    same_person = 1.2

    def extract(self, sample: Sample) -> Motion:
        if not sample.fps or sample.pixels.dtype != np.uint8 or sample.pixels.ndim != 3:
            raise Unusable("gait is read from a clip of a person walking, not from one picture or from joints")
        walk = find_walk(sample.pixels)
        cycles = find_cycles(walk.silhouettes, sample.fps)
        details = np.array([transforms(energy) for energy in cycles.energy[-MOST_CYCLES:]])
        return Motion(walk.height, walk.height * cycles.stride, details.mean(axis=0) / LEVEL, details, cycles.rhythm)

    def compare(self, probe: Floats, enrolled: Floats) -> float:
        """-log of the least distance between a cycle of each."""
        return -float(np.log(np.linalg.norm(probe[:, None] - enrolled, axis=2).min() + 0.01))


def load(models: Path) -> GaitTrait:
    return GaitTrait()
