"""Works out where the ridges of the network's examples really lie.

Those of a generated print are known. Those of a recorded print are a vote of all the touches of its finger, laid over
it ridge by ridge. So the good touches show what lies under a poor one's smudges.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from device.traits.base import Sample
from device.traits.finger import matcher, ridges
from device.traits.finger.enhancement import enhance
from device.traits.finger.extract import at_500_dpi, extract
from device.traits.finger.ridges import Plane, blur
from device.traits.finger.warp import DRAGGED, Warp
from sim.synthetic.prints.flow import PAD, draw_flow
from sim.synthetic.prints.noise import enlarge
from sim.synthetic.prints.ridges import grow_ridges

SAME_FINGER = 20.0  # the matcher's score at which a touch may vote on another
AGREEING = 0.45, 0.75  # the correlation with the ridges round about at which a vote starts to count, and counts in full


@dataclass(frozen=True, repr=False)
class KnownPrint:
    """A print whose ridges are known."""

    planes: Plane
    """For each pixel: the skin's relief, the clean ridges, how sure those are, and how far the skin meets the glass."""
    recorded: bool


class Touch:
    """A recorded touch, with the ridges that the network finds in it on average when it is turned and mirrored."""

    def __init__(self, sample: Sample) -> None:
        raw, contrast = ridges.band_pass(at_500_dpi(sample))
        self.signal, self.prepared = ridges.normalise(raw, contrast), matcher.prepare(extract(sample))
        mask = ridges.segment(contrast).astype(np.float32)
        self.contact = np.clip(2 * ridges.to_pixels(blur(mask, 1.5)) - 0.6, 0, 1)
        turned = [np.rot90(self.signal, turns) for turns in range(4)]
        found = [np.rot90(enhance(one) + enhance(one.T).T, -turns) for turns, one in enumerate(turned)]
        self.ridges = sum(found) / 8 * self.contact

    def places(self, rows: np.ndarray) -> np.ndarray:
        """Some of its minutiae, by where they lie in the whole image."""
        finger = self.prepared.print
        return finger.minutiae[rows, :3] + (finger.origin.real, finger.origin.imag, 0)


def generated(seed: int) -> KnownPrint:
    random = np.random.default_rng(seed)
    clean = blur(enlarge(grow_ridges(draw_flow(random), random), PAD), 0.8)
    return KnownPrint(np.dstack([clean, _even(clean), np.ones((*clean.shape, 2), np.float32)]), recorded=False)


def recorded(finger: Sequence[Sample]) -> list[KnownPrint]:
    touches, known = [Touch(sample) for sample in finger], []
    for touch in touches:
        total = touch.ridges + sum(_vote(other, touch) for other in touches if other is not touch)
        sure = np.clip((2 * blur(total * total, 9) - 0.5) / 0.25, 0, 1) * (touch.contact > 0.3)
        known.append(KnownPrint(np.dstack([touch.signal, _even(total), sure, touch.contact]), recorded=True))
    return known


def _vote(voter: Touch, touch: Touch) -> Plane:
    """The voter's ridges, laid on the touch by their minutiae and then by optical flow. Zero where they do not fit."""
    found = matcher.match(touch.prepared, voter.prepared)
    if found.score < SAME_FINGER:
        return np.zeros_like(touch.ridges)
    warp = Warp.through(touch.places(found.pairs[:, 0]), voter.places(found.pairs[:, 1]), DRAGGED)
    across, down = (np.arange(length, dtype=np.float32) for length in touch.ridges.shape[::-1])
    laid = cv2.remap(voter.ridges, warp.grid(across, down), None, cv2.INTER_LINEAR)
    flow = cv2.calcOpticalFlowFarneback(100 * touch.ridges, 100 * laid, None, 0.5, 0, 41, 4, 5, 1.1, 0)
    laid = cv2.remap(laid, np.dstack(np.meshgrid(across, down)) + blur(flow, 5), None, cv2.INTER_LINEAR)
    agreement = blur(laid * touch.ridges, 14) / np.sqrt(blur(laid**2, 14) * blur(touch.ridges**2, 14) + 1e-4)
    return laid * np.interp(agreement, AGREEING, (0, 1)).astype(np.float32)


def _even(wave: Plane) -> Plane:
    """The wave with an amplitude of 1. It still dips at a minutia, which is how a minutia's centre is found."""
    return np.clip(wave / np.sqrt(2 * blur(wave * wave, 3) + 0.05), -1.2, 1.2)
