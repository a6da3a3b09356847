"""The finger pipeline, from a sample to a Print."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Sample, Unusable
from device.traits.finger import minutiae, ridges, skeleton
from device.traits.finger.enhancement import enhance
from device.traits.finger.ridges import CELL, Mask, Plane

DPI = 500
LOWEST_DPI, HIGHEST_DPI = 300, 1000
LONGEST_SIDE = 1000  # pixels at 500 dpi: 51 mm
LEAST_CLARITY = 0.25
QUALITY = minutiae.Weights(-4.24, clarity=7.5, depth=0.07, contrast=-0.2, unopposed=0.63, crowding=-0.52, off_flow=-3.0)


@dataclass(frozen=True, repr=False)
class Print:
    """A touch, or a mosaic of several, at 500 dpi and cut to the finger. The fields are on a grid of CELL pixels."""

    minutiae: NDArray[np.float64]
    """Rows of x, y, direction, quality (the chance of finding it again) and the texture's phases, best first."""
    flow: Plane
    period: Plane
    clarity: Plane
    """From 0, off the finger, to 1."""
    origin: complex = 0j
    """Where the cut's corner lay in the image."""

    @cached_property
    def depth(self) -> Plane:
        return ridges.depth(self.clarity > 0)

    @cached_property
    def trust(self) -> Plane:
        """For each cell, the chance that a minutia there would have been found."""
        return np.minimum(self.clarity / 0.7, 1) * np.minimum(self.depth / 20, 1)

    @property
    def area(self) -> float:
        """Of readable ridges, in mm²."""
        return float(np.count_nonzero(self.clarity)) * (CELL * 25.4 / DPI) ** 2


def extract(sample: Sample) -> Print:
    signal, contrast, mask, origin = cut_out(sample)
    enhanced = enhance(signal)
    flow, period = ridges.orientation(ridges.flow_vectors(enhanced)), ridges.ridge_period(enhanced, mask)
    # A clear cell is one where the network is sure of its ridges, and the image bears them out.
    clarity = readable((ridges.strength(enhanced) + ridges.agreement(signal, enhanced)) / 2, mask)
    marks = skeleton.find_marks(skeleton.thin(enhanced > 0))
    found = minutiae.refine(marks, enhanced, flow, period, clarity, contrast, QUALITY)
    return Print(found, flow, period, clarity, origin)


def at_500_dpi(sample: Sample) -> NDArray[np.uint8]:
    if not LOWEST_DPI <= sample.dpi <= HIGHEST_DPI:
        raise Unusable(f"a fingerprint must be {LOWEST_DPI} to {HIGHEST_DPI} dpi, not {sample.dpi:g}")
    height, width = (round(side * DPI / sample.dpi) for side in sample.pixels.shape[:2])
    if max(height, width) > LONGEST_SIDE:
        raise Unusable(f"the image is over 51 mm across at {sample.dpi:g} dpi: too large for one finger; check --dpi")
    if min(height, width) < 16 * CELL:
        raise Unusable("the image is too small to hold a fingerprint")
    grey = sample.pixels if sample.pixels.ndim == 2 else cv2.cvtColor(sample.pixels, cv2.COLOR_RGB2GRAY)
    if grey.shape != (height, width):
        grey = cv2.resize(grey, (width, height), interpolation=cv2.INTER_AREA if sample.dpi > DPI else cv2.INTER_CUBIC)
    return np.asarray(grey[: height // CELL * CELL, : width // CELL * CELL], np.uint8)


def cut_out(sample: Sample) -> tuple[Plane, Plane, Mask, complex]:
    """The normalised ridge signal, its contrast and its mask, cut to the finger, and the corner of the cut."""
    signal, contrast = ridges.band_pass(at_500_dpi(sample))
    mask = ridges.segment(contrast)
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    if min(width, height) < 4:
        raise Unusable("the image is blank: no finger was found in it")
    cells = np.s_[top : top + height, left : left + width]
    pixels = np.s_[top * CELL : (top + height) * CELL, left * CELL : (left + width) * CELL]
    normalised = ridges.normalise(signal[pixels], contrast[cells])
    return normalised, contrast[cells], np.ascontiguousarray(mask[cells]), complex(left, top) * CELL


def readable(clarity: Plane, mask: Mask) -> Plane:
    """The clarity, with 0 off the finger and in large patches that cannot be read."""
    return np.maximum(clarity, 0.05) * (mask & ridges.tidy(clarity > LEAST_CLARITY))
