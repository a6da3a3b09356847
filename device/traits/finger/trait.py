"""The finger behind the trait interface."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from device.traits.base import Enrolment, Reading, Sample, Selection, TooFewSamples, Unusable
from device.traits.finger import align, chaff, gabor, matcher, plausibility, pose, sampling, template
from device.traits.finger.extract import DPI, Print, extract
from device.traits.finger.index import FlowIndex
from device.traits.finger.mosaic import mosaic
from device.traits.finger.ridges import Plane
from device.traits.finger.spacing import resolution_fault
from device.traits.finger.stretch import ElasticTouch
from device.traits.finger.warp import Floats

TOUCHES, MOST_TOUCHES = 3, 12
FEWEST_MINUTIAE = 5
FEWEST_REAL, MOST_REAL = 11, 48
REAL_IN_A_TOUCH = 25  # how many real points one touch should cover
AREA_EACH, ALWAYS_ROOM = 8.0, 21
"""The mm² of finger for each real point, and the number of points that even a small finger may have.

Points that lie closer together give a thief more than they add to the vault.
"""
FLOORS = ((320, 40), (240, 36), (0, 30))
"""The least width of a sensor, in pixels at 500 dpi, and the least strength in bits of a vault that is made on it."""
THOROUGH_SEEDS, FIRST_GUESSES = 160, 32
LEAST_AREA, LEAST_CLARITY = 45.0, 0.35  # of a touch for enrolment; mm²
CLEAR, PLENTY = 0.75, 20  # the clarity and the minutiae of a good touch
PAD = 260.0  # mm² that a flat fingertip lays down
DIGEST_MINUTIAE = 24


@dataclass(frozen=True, repr=False)
class Touch:
    """A print, and the forms of it that the index, the vaults and the matcher take, each made when first needed."""

    print: Print
    sample: Sample | None = None
    """The image that the print came from."""
    _latest: dict[bytes, align.Alignment] = field(default_factory=dict, init=False)

    def alignment(self, helper: bytes) -> align.Alignment:
        """With one vault's points. The latest is kept, because a vault that fits well is read straight afterwards."""
        if helper not in self._latest:
            self._latest.clear()
            self._latest[helper] = align.Alignment(self.query, chaff.unpack(helper))
        return self._latest[helper]

    @cached_property
    def by_gabor(self) -> "Touch":
        """The touch as the first extractor reads it, or as it is if that one finds too little."""
        earlier = Touch(gabor.extract(self.sample), self.sample) if self.sample else self
        return earlier if earlier.usable else self

    @property
    def usable(self) -> bool:
        return len(self.query.minutiae) >= FEWEST_MINUTIAE

    @cached_property
    def flow(self) -> Plane:
        return chaff.smooth_flow(self.print)

    @cached_property
    def minutiae(self) -> Floats:
        """Turned onto the smoothed flow, as a vault's points are."""
        return chaff.along_flow(self.print.minutiae, self.flow)

    @cached_property
    def query(self) -> align.Query:
        return align.query(self.minutiae, self.flow * (self.print.depth > 8), self.print.trust)

    @cached_property
    def elastic(self) -> ElasticTouch:
        return ElasticTouch(self.minutiae, self.flow, self.print.trust)

    @cached_property
    def prepared(self) -> matcher.Prepared:
        return matcher.prepare(self.print)


class FingerTrait:
    """Enrols a finger as minutiae among chaff, finds a touch among a vault's points, and scores it."""

    version = "minutiae-2/chaff-1"
    earlier_version = "minutiae-1/chaff-1"
    floor = 15.0
    """With the right face, a stranger's finger must pass in under 1 visit in 10,000 (docs/internals/fusion.md)."""

    def extract(self, sample: Sample) -> Touch:
        touch = Touch(extract(sample), sample)
        if not touch.usable:
            raise Unusable("too few ridges can be read: wipe the sensor and the finger, and press the pad down flat")
        return touch

    def as_earlier(self, probe: Touch) -> Touch:
        return probe.by_gabor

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
            raise TooFewSamples(
                f"touch {strays[0] + 1} does not match the others: use one finger, and shift it only a little each time"
            )
        helper, real = chaff.hide(joined.whole, real_points(joined.whole, samples))
        if real.sum() < FEWEST_REAL:
            raise TooFewSamples(
                f"only {real.sum()} minutiae can be relied on, and {FEWEST_REAL} are needed: "
                "add touches of the finger's sides and tip, or use another finger"
            )
        # A finger whose own touches fit its points poorly, through stretch or poor skin, will find fewer of them later.
        fit = np.mean([self.select(touch, helper).evidence for n, touch in enumerate(samples) if n not in strays])
        masks, strength = np.zeros(len(real), np.uint16), round(1.5 * np.sqrt(max(float(fit), 0)))
        return Enrolment(template.pack(joined.whole), helper, real, masks, strength, _least_bits(samples[0]))

    def widen(self, enrolled: Enrolment, probe: Touch, seed: bytes) -> Enrolment:
        helper, real = chaff.widen(template.unpack(enrolled.template), enrolled.helper, enrolled.real, seed)
        masks = np.zeros(len(real), np.uint16)
        return replace(enrolled, helper=helper, real=real, masks=masks, least_bits=_least_bits(probe))

    def word(self, enrolled: Enrolment) -> NDArray[np.uint8]:
        return enrolled.real[chaff.groups(enrolled.helper)].argmax(axis=1).astype(np.uint8)

    def word_length(self, helper: bytes) -> int:
        return len(helper) // (chaff.POINT.itemsize * chaff.GROUP)

    def read(self, probe: Touch, helper: bytes) -> Reading:
        alignment = probe.alignment(helper)
        return Reading(alignment.beliefs(alignment.best)[chaff.groups(helper)], alignment.best.evidence)

    def read_closely(self, probe: Touch, helper: bytes) -> Reading:
        points, by_group = chaff.unpack(helper), chaff.groups(helper).ravel()
        renumbered, unaligned = np.append(np.argsort(by_group), -1), len(probe.minutiae) - len(probe.query.minutiae)
        guesses = [
            renumbered[np.pad(pairing.partner, (0, unaligned), constant_values=-1)]
            for pairing in probe.alignment(helper).pairings(THOROUGH_SEEDS, FIRST_GUESSES)
        ]
        return sampling.read(probe.elastic, points[by_group], guesses)

    def plausibility(self, helper: bytes) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return plausibility.scores(chaff.unpack(helper)[chaff.groups(helper).ravel()])

    def template(self, probe: Touch) -> bytes:
        return template.pack(probe.print)

    def select(self, probe: Touch, helper: bytes) -> Selection:
        alignment = probe.alignment(helper)
        return alignment.selection(alignment.best)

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


def real_points(whole: Print, touches: Sequence[Touch]) -> int:
    """The most real points that a vault should have, for a mosaic of these touches."""
    touches_across = whole.area / float(np.median([touch.print.area for touch in touches]))
    return round(min(REAL_IN_A_TOUCH * max(touches_across, 1), max(whole.area / AREA_EACH, ALWAYS_ROOM), MOST_REAL))


def _least_bits(touch: Touch) -> int:
    """The sensor is judged by its width, because a touch may be only the top of an image."""
    width = touch.sample.pixels.shape[1] * DPI / touch.sample.dpi if touch.sample else np.inf
    return next(bits for least, bits in FLOORS if width >= least)


def _on_sensor(probe: Touch) -> NDArray[np.complex128]:
    return probe.print.minutiae[:, 0] + 1j * probe.print.minutiae[:, 1] + probe.print.origin
