"""The palm trait. A palm can open a vault in place of a finger, or add evidence to a finger's."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from device.traits.base import Enrolment, Sample, Selection, Unusable
from device.traits.common import elastic, hand, lines
from device.traits.common.elastic import Plane
from device.traits.common.lines import MOST_PICTURES, Lines, LineTrait
from device.traits.common.pictures import blur
from device.traits.palm import INFO, commitment
from device.traits.palm.commitment import PILOT, POINTS, PUBLIC, Helper
from device.traits.palm.grain import DIMENSIONS, Grain, flatten
from device.traits.palm.region import find_region

FILTERS = lines.line_filters(width=1.1, length=2.8)
CHANNELS = np.vstack([lines.DOUBLED, np.full(len(FILTERS), 0.5, np.float32)])
"""A line's direction, and whether it is dark or bright."""
WHOLE = np.ones((hand.REGION, hand.REGION), np.float32)
SEARCHED = 21.0  # the evidence, in nats, that searching all poses gives by chance
COPY = 0.94  # a picture is a copy if this share of its digest's bits agree


@dataclass(frozen=True, repr=False)
class Palm(Lines):
    """The features of one picture of a palm: its lines and its fine creases."""

    @cached_property
    def grain(self) -> Grain:
        return Grain(self.skin)


class PilotIndex:
    """Ranks vaults for a probe, by the pilot coordinates in their helper data."""

    def __init__(self) -> None:
        self._patterns: dict[Hashable, Plane] = {}

    def put(self, key: Hashable, helper: bytes) -> None:
        pilot = Helper.unpack(helper).pilot
        self._patterns[key] = pilot @ PUBLIC / np.linalg.norm(pilot)

    def drop(self, key: Hashable) -> None:
        self._patterns.pop(key, None)

    def rank(self, probe: Palm, most: int) -> list[Any]:
        keys = list(self._patterns)
        fits = probe.grain.fits(np.array(list(self._patterns.values()), np.float32).reshape(-1, DIMENSIONS))
        return [keys[n] for n in np.argsort(-fits.max(axis=(0, 1)))[:most]]


class PalmTrait(LineTrait[Palm]):
    """Extracts, enrols and scores palms."""

    version = "palm-lines-1/grain-1"
    name = "palm"
    same_hand = 0.25
    clear = 0.018
    floor = 0.22
    """The lowest score accepted. A stranger must reach it under 5 times in a million (docs/internals/hand.md)."""

    def extract(self, sample: Sample) -> Palm:
        skin = lines.log_skin(find_region(sample))
        contrast = lines.line_contrast(skin, WHOLE, most=0.1, least_smoothness=0.6, what="palm lines")
        field = np.tensordot(CHANNELS, lines.answers(skin, FILTERS), 1)
        return Palm(skin, lines.normalised(field, WHOLE, softness=0.3), contrast)

    def coverage(self, samples: Sequence[Palm]) -> dict[str, float]:
        """Every picture shows the whole palm, so what counts is how many agree."""
        templates = [self.template(palm) for palm in samples]
        joined = max((sum(self.score(palm, t) >= self.same_hand for t in templates) for palm in samples), default=0)
        return {"share": round(min(joined / INFO.asked, 1), 2), "joined": joined}

    def enrol(self, samples: Sequence[Palm], most_points: int | None = None) -> Enrolment:
        if most_points is not None:
            return super().enrol(samples, most_points)
        if not INFO.fewest <= len(samples) <= MOST_PICTURES:
            raise Unusable(f"a palm is enrolled from {INFO.fewest} to {MOST_PICTURES} pictures, not {len(samples)}")
        for (first, earlier), (second, later) in combinations(enumerate(samples, 1), 2):
            if self.repeats(later, self.digest(earlier)):
                raise Unusable(f"pictures {first} and {second} are the same: lower the hand and show it again")
        helper, masks = commitment.commit(self.mean_reading(samples))
        return Enrolment(b"".join(map(self.template, samples)), helper.pack(), np.ones(POINTS, bool), masks, POINTS)

    def mean_reading(self, samples: Sequence[Palm]) -> Plane:
        """The mean of the samples' readings, in the pose of the sample that is most like the others."""
        central = samples[int(self.agreement(samples).sum(axis=1).argmax())].grain.read()
        whole = np.eye(DIMENSIONS, dtype=np.float32)
        mean = np.mean([palm.grain.read(palm.grain.align(whole, central)[0]) for palm in samples], axis=0)
        return flatten(mean)

    def select(self, probe: Palm, helper: bytes) -> Selection:
        stored = Helper.unpack(helper)
        places, correlation = probe.grain.align(PUBLIC, stored.pilot)
        # The likelihood ratio of PILOT Gaussian pairs with this correlation, against none.
        evidence = -PILOT / 2 * math.log(1 - min(correlation, 0.99) ** 2) - SEARCHED
        odds = np.full(POINTS, np.interp(evidence, [5, 30], [0.05, 0.95]))
        return Selection(np.arange(POINTS), commitment.recover(probe.grain.expect(places), stored), odds, evidence)

    def index(self) -> PilotIndex:
        return PilotIndex()

    def digest(self, probe: Palm) -> bytes:
        """The signs of the finest detail at 256 places, which is largely the camera's noise."""
        return np.packbits((probe.skin > blur(probe.skin, 0.8))[4::8, 4::8]).tobytes()

    def repeats(self, probe: Palm, digest: bytes) -> bool:
        before, now = (np.unpackbits(np.frombuffer(packed, np.uint8)) for packed in (digest, self.digest(probe)))
        return bool((before == now).mean() >= COPY)


def load(models: Path) -> PalmTrait:
    elastic.warm()
    reading = Grain(WHOLE).read()
    commitment.recover(reading, commitment.commit(reading)[0])
    return PalmTrait()
