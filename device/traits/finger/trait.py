"""The finger behind the trait interface."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from device.traits.base import Enrolment, Sample, Selection, Unusable
from device.traits.finger import align, chaff, matcher, pose, template
from device.traits.finger.extract import Print, extract
from device.traits.finger.index import FlowIndex
from device.traits.finger.mosaic import mosaic
from device.traits.finger.ridges import Plane
from device.traits.finger.spacing import resolution_fault

TOUCHES, MOST_TOUCHES = 3, 12
FEWEST_MINUTIAE = 5
FEWEST_REAL = 11
LEAST_AREA, LEAST_CLARITY = 45.0, 0.35  # of a touch for enrolment; mm²
CLEAR, PLENTY = 0.75, 20  # the clarity and the minutiae of a good touch
PAD = 260.0  # mm² that a flat fingertip lays down
DIGEST_MINUTIAE = 24


@dataclass(frozen=True, repr=False)
class Touch:
    """A print, and the forms of it that the index, the vaults and the matcher take, each made when first needed."""

    print: Print
    sample: Sample | None = None
    """The image that the print came from, for checking its resolution at enrolment."""

    @cached_property
    def flow(self) -> Plane:
        return chaff.smooth_flow(self.print)

    @cached_property
    def query(self) -> align.Query:
        return align.query(chaff.along_flow(self.print.minutiae, self.flow), self.flow * (self.print.depth > 8))

    @cached_property
    def prepared(self) -> matcher.Prepared:
        return matcher.prepare(self.print)


class FingerTrait:
    version = "minutiae-1/chaff-1"
    floor = 15.0
    """With the right face, a stranger's finger must pass in under 1 visit in 10,000 (docs/internals/fusion.md)."""

    def extract(self, sample: Sample) -> Touch:
        touch = Touch(extract(sample), sample)
        if len(touch.query.minutiae) < FEWEST_MINUTIAE:
            raise Unusable("too few ridges can be read: wipe the sensor and the finger, and press the pad down flat")
        return touch

    def appraise(self, features: Touch) -> dict[str, float]:
        finger = features.print
        # Only enrolment checks this. A record made at a wrong resolution still opens to touches at that resolution.
        if features.sample and (fault := resolution_fault(features.sample, finger.area)):
            raise Unusable(fault)
        if finger.area < LEAST_AREA:
            raise Unusable("too little of the finger can be read: lay the pad flat, not the tip, and press firmly")
        clarity = float(np.median(finger.clarity[finger.clarity > 0]))
        if clarity < LEAST_CLARITY:
            raise Unusable("the ridges are blurred or broken: dry a wet finger, breathe on a dry one, and hold still")
        quality = np.interp(clarity, [LEAST_CLARITY, CLEAR], [0.2, 1]) * min(finger.minutiae[:, 3].sum() / PLENTY, 1)
        return {"quality": round(float(quality), 2), "minutiae": len(finger.minutiae), "area": round(finger.area)}

    def coverage(self, samples: Sequence[Touch]) -> dict[str, float]:
        joined = mosaic([touch.prepared for touch in samples])
        area = joined.whole.area
        return {"area": round(area), "share": round(min(area / PAD, 1), 2), "joined": len(samples) - len(joined.strays)}

    def enrol(self, samples: Sequence[Touch], most_points: int | None = None) -> Enrolment:
        if not TOUCHES <= len(samples) <= MOST_TOUCHES:
            raise Unusable(f"a finger is enrolled from {TOUCHES} to {MOST_TOUCHES} touches, not {len(samples)}")
        digests = [self.digest(touch) for touch in samples]
        for later, touch in enumerate(samples):
            for earlier in range(later):
                if self.repeats(touch, digests[earlier]):
                    raise Unusable(f"touches {earlier + 1} and {later + 1} are the same image: lift and touch again")
        joined = mosaic([touch.prepared for touch in samples])
        strays = joined.strays
        if len(samples) - len(strays) < max(TOUCHES, len(strays) + 1):
            raise Unusable(
                f"touch {strays[0] + 1} does not match the others: use one finger, and shift it only a little each time"
            )
        helper, real = chaff.hide(joined.whole)
        if real.sum() < FEWEST_REAL:
            raise Unusable(
                f"only {real.sum()} minutiae can be relied on, and {FEWEST_REAL} are needed: "
                "add touches of the finger's sides and tip, or use another finger"
            )
        # A finger whose touches disagree, through stretch or poor skin, will find fewer of its points later.
        strength = int(min(0.3 * real.sum(), 1.5 * np.sqrt(joined.agreement)))
        return Enrolment(template.pack(joined.whole), helper, real, np.zeros(len(real), np.uint16), strength)

    def template(self, probe: Touch) -> bytes:
        return template.pack(probe.print)

    def select(self, probe: Touch, helper: bytes) -> Selection:
        return align.align(probe.query, chaff.unpack(helper))

    def score(self, probe: Touch, packed: bytes, /) -> float:
        return matcher.match(probe.prepared, matcher.prepare(template.unpack(packed))).score

    def index(self) -> FlowIndex:
        return FlowIndex(lambda helper: pose.flow_of(chaff.unpack(helper)))

    def digest(self, probe: Touch) -> bytes:
        """Where the best minutiae lay on the sensor."""
        return _on_sensor(probe)[:DIGEST_MINUTIAE].astype("<c8").tobytes()

    def repeats(self, probe: Touch, digest: bytes) -> bool:
        """A finger is never put down twice to within 25 µm, so most minutiae recurring that closely is a copy."""
        before, now = np.frombuffer(digest, "<c8"), _on_sensor(probe)
        before = before[before.imag < now.imag.max()]  # a probe may be only the top of an image
        recurring = np.count_nonzero(np.abs(before[:, None] - now).min(1) < 0.5)
        return bool(recurring >= max(4, 0.6 * min(len(before), len(now))))


def _on_sensor(probe: Touch) -> NDArray[np.complex128]:
    return probe.print.minutiae[:, 0] + 1j * probe.print.minutiae[:, 1] + probe.print.origin
