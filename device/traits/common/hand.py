"""Finds a hand's outline and cuts a square region from it, for the palm and vein traits."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Sample, Unusable
from device.traits.common.elastic import Plane
from device.traits.common.pictures import blur

REGION = 128  # pixels along the side of a region
OUTLINED = 400  # pixels along a frame's longer side, when the outline is looked for
SMALLEST = 48
LEAST_SHARE, MOST_SHARE = 0.04, 0.85  # of the frame, that a hand covers


@dataclass(frozen=True, repr=False)
class Outline:
    """The outline of a hand in a reduced frame. Positions are complex numbers, x + iy."""

    contour: NDArray[np.complex128]
    depth: Plane
    """Each pixel's distance from the nearest one outside the hand or the frame."""
    reduction: float
    behind: float
    """The background's brightness, as a share of the hand's."""

    @property
    def radius(self) -> float:
        return float(self.depth.max())


def grey(sample: Sample, trait: str) -> NDArray[np.uint8]:
    if sample.fps:
        raise Unusable(f"a {trait} is read from one picture, not from a clip")
    if min(sample.pixels.shape[:2]) < SMALLEST:
        raise Unusable(f"the picture is too small: it needs {SMALLEST} pixels each way")
    pixels = sample.pixels
    return pixels if pixels.ndim == 2 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def outline(plane: NDArray[np.uint8], least_contrast: float) -> Outline | None:
    """The outline of the largest bright object, if it is hand-sized and `least_contrast` levels above the rest."""
    if is_square(plane):  # it may be a region already, whose shading must not pass for a hand
        least_contrast *= 2
    reduction = max(max(plane.shape) / OUTLINED, 1)
    size = [max(round(side / reduction), 1) for side in plane.shape[::-1]]
    small = blur(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), 1).astype(np.uint8)
    bright = cv2.threshold(small, 0, 1, cv2.THRESH_OTSU)[1]
    contours = cv2.findContours(bright, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if not contours:
        return None
    contour = max(contours, key=cv2.contourArea)
    filled = cv2.drawContours(np.zeros_like(small), [contour], 0, (1,), cv2.FILLED)
    inside = filled > 0
    if not LEAST_SHARE < inside.mean() < MOST_SHARE:
        return None
    front, back = float(small[inside].mean()), float(small[~inside].mean())
    # Uneven light also divides a picture into bright and dark, but without a sharp edge.
    x, y = contour[:, 0].T
    edge = np.median(cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))[y, x])
    if front - back < least_contrast or edge < 0.7 * least_contrast:
        return None
    depth = cv2.distanceTransform(np.pad(filled, 1), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]
    return Outline(x + 1j * y, np.asarray(depth, np.float32), reduction, back / front)


def cut(plane: NDArray[np.generic], centre: complex, across: complex) -> Plane:
    """The square round `centre` whose top edge, from left to right, is the vector `across`."""
    # Cutting at a whole multiple of the size, and then averaging, keeps fine detail from aliasing.
    side = REGION * int(np.ceil(abs(across) / REGION))
    step = across / side
    origin = centre - step * (side - 1) / 2 * (1 + 1j)
    matrix = np.array([[step.real, -step.imag, origin.real], [step.imag, step.real, origin.imag]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    square = cv2.warpAffine(
        plane.astype(np.float32), matrix, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
    return resized(square).clip(0)


def resized(plane: NDArray[np.generic], side: int = REGION) -> Plane:
    how = cv2.INTER_AREA if min(plane.shape) >= side else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(plane.astype(np.float32), (side, side), interpolation=how), np.float32)


def is_square(plane: NDArray[np.generic]) -> bool:
    """Whether the picture is square. Camera frames never are, so it may be a region that is already cut out."""
    return max(plane.shape) < 1.15 * min(plane.shape)
