"""Finds the back of a hand that is lit in the near infrared, from the distance transform of its outline."""

import numpy as np

from device.traits.base import Sample, Unusable
from device.traits.common import hand
from device.traits.common.elastic import Plane
from device.traits.common.pictures import blur

SIDE = 2.2  # of the region, in radii of the largest circle that fits in the hand
RIM = 0.1  # radii, where the skin curves away and its shading would pass for a vein
LEAST_CONTRAST = 25  # grey levels
DARK = 0.5  # the lamp is near, so what lies behind the hand has at most this share of its brightness
LEAST_RADIUS = 24  # pixels
MOST_AT_EDGE = 0.45  # of the outline, that may be the frame's edge


def find_region(sample: Sample) -> tuple[Plane, Plane]:
    """The region with the wrist above it, and how far each of its pixels can be trusted to be skin, from 0 to 1."""
    grey = hand.grey(sample, "vein pattern")
    outline = hand.outline(grey, LEAST_CONTRAST)
    if outline is None or outline.behind > DARK or (forward := _forward(outline)) is None:
        if hand.is_square(grey):
            return hand.resized(grey), np.ones((hand.REGION, hand.REGION), np.float32)
        raise Unusable("no hand is in view: hold the back of a fist under the infrared camera, with nothing behind it")
    if outline.radius * outline.reduction < LEAST_RADIUS:
        raise Unusable("the hand is too far away: bring it nearer to the camera")
    centre, across = _centre(outline, forward), SIDE * outline.radius * forward / 1j
    region = hand.cut(grey, centre * outline.reduction, across * outline.reduction)
    rims = hand.cut(outline.depth, centre, across) / (RIM * outline.radius)
    # The background is painted over with the nearest skin, so that the outline does not answer the line filters.
    skin = np.clip(rims - 0.7, 1e-6, 1)
    around = blur(region * skin, 4) / blur(skin, 4)
    return region * skin + around * (1 - skin), np.clip(rims - 1, 0, 1)


def _forward(outline: hand.Outline) -> complex | None:
    """The direction from where the arm enters the frame to the knuckles, or down the frame if no arm is seen."""
    contour, (rows, columns) = outline.contour, outline.depth.shape
    at_edge = np.isin(contour.real, (0, columns - 1)) | np.isin(contour.imag, (0, rows - 1))
    if at_edge.mean() > MOST_AT_EDGE:
        return None
    if not at_edge.any():
        return 1j
    y, x = np.nonzero(outline.depth)
    return complex(np.exp(1j * np.angle(complex(x.mean(), y.mean()) - contour[at_edge].mean())))


def _centre(outline: hand.Outline, forward: complex) -> complex:
    """The middle of the back of the hand. A wrist can be as wide, so the wide place nearest the knuckles is taken."""
    y, x = np.nonzero(outline.depth > 0.8 * outline.radius)
    deep = x + 1j * y
    along = (deep / forward).real
    return complex(deep[along > along.max() - 0.4 * outline.radius].mean())
