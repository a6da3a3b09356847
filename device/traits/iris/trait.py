"""The iris trait. It adds evidence and a few vault points, and cannot open a vault alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from device.traits.base import Enrolment, Sample, Selection, Unusable
from device.traits.common.eye import Plane, find_eye, reference_of
from device.traits.iris import code, salting
from device.traits.iris.quality import assess
from device.traits.iris.sheet import unroll

SAME_EYE = 18.0
ENROLMENT_QUALITY = 0.25
BLOCKS, STRENGTH = 12, 9  # for a vault that has no other trait


@dataclass(frozen=True, repr=False)
class Iris:
    """The filter responses of one picture of an iris, and the picture's quality."""

    responses: Plane
    quality: float

    @cached_property
    def bits(self) -> Plane:
        return code.quantise(self.responses)

    @cached_property
    def turned(self) -> Plane:
        return code.turned(self.bits)


class IrisTrait:
    """Extracts, enrols and scores irises."""

    version = f"log-gabor-1/{salting.SCHEME}"

    def extract(self, sample: Sample) -> Iris:
        eye = find_eye(sample)
        sheet = unroll(eye)
        quality = assess(eye, sheet)
        return Iris(code.demodulate(sheet), quality)

    def appraise(self, features: Iris) -> dict[str, float]:
        if features.quality < ENROLMENT_QUALITY:
            raise Unusable("the iris is not clear enough to enrol: come near, open the eye wide and hold still")
        return {"quality": round(features.quality, 2), "visible": round(float(np.mean(features.responses != 0)), 2)}

    def enrol(self, samples: Sequence[Iris], most_points: int | None = None) -> Enrolment:
        merged = merge(samples)
        self.appraise(max(samples, key=lambda sample: sample.quality))
        template = code.pack(code.quantise(merged))
        if most_points == 0:
            return Enrolment.without_points(template)
        helper, masks = salting.commit(merged, most_points or BLOCKS)
        return Enrolment(template, helper, np.ones(len(masks), bool), masks, 0 if most_points else STRENGTH)

    def template(self, probe: Iris) -> bytes:
        return code.pack(probe.bits[..., ::2])

    def select(self, probe: Iris, helper: bytes) -> Selection:
        return salting.recover(probe.responses, helper)

    def score(self, probe: Iris, template: bytes, /) -> float:
        """About 8 for a stranger, and 20 to 50 for the owner."""
        return code.compare(probe.turned, code.unpack(template))[0]


def merge(samples: Sequence[Iris]) -> Plane:
    """The samples' mean responses. Raises Unusable unless the samples are of one eye."""
    compared = np.array([[code.compare(a.turned, b.bits[..., ::2]) for b in samples] for a in samples])
    reference = reference_of(compared.reshape(len(samples), len(samples), 2)[..., 0], SAME_EYE)
    return code.merge([sample.responses for sample in samples], compared[:, reference, 1].astype(int).tolist())


def load(models: Path) -> IrisTrait:
    return IrisTrait()
