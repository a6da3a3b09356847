"""Finds the palm of an open hand, from the valleys between its fingers."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from device.traits.base import Sample, Unusable
from device.traits.common import hand
from device.traits.common.elastic import Plane

SIDE, DROP = 1.2, 0.85
"""The region's side, and how far its centre lies below the valleys, in spans from the first valley to the third."""
LEAST_SIDE = 64  # pixels
WIDEST_VALLEY = np.radians(65)


def find_region(sample: Sample) -> Plane:
    """The square region of the palm, turned so that the fingers are above it."""
    grey = hand.grey(sample, "palm")
    for plane, least_contrast in _views(sample.pixels, grey):
        if (outline := hand.outline(plane, least_contrast)) and (square := _square(outline)):
            centre, across = (place * outline.reduction for place in square)
            if abs(across) < LEAST_SIDE:
                raise Unusable("the hand is too far away: bring it nearer to the camera")
            return hand.cut(grey, centre, across)
    if hand.is_square(grey):
        return hand.resized(grey)
    raise Unusable("no open hand is in view: show the whole palm, fingers spread, against a plain background")


def _views(pixels: NDArray[np.uint8], grey: NDArray[np.uint8]) -> Iterator[tuple[NDArray[np.uint8], float]]:
    """Planes in which a hand may be the bright thing: it is lighter than what is behind it, or redder, or darker."""
    yield grey, 25
    if pixels.ndim == 3:
        yield ((pixels[..., 0].astype(np.int16) - pixels[..., 1]) // 2 + 128).astype(np.uint8), 5
    yield 255 - grey, 25


def _square(outline: hand.Outline) -> tuple[complex, complex] | None:
    row, column = np.unravel_index(outline.depth.argmax(), outline.depth.shape)
    middle = complex(column, row)
    valleys = _valleys(outline, middle)
    if not 3 <= len(valleys) <= 5:
        return None
    # The thumb's valley lies apart, so the fingers' are the three neighbours that lie closest together.
    runs = np.array([np.roll(valleys, -n)[:3] for n in range(len(valleys))])
    first, second, third = runs[np.abs(np.diff(runs)).sum(axis=1).argmin()]
    between, span = (first + third) / 2, third - first
    if ((middle - between) / span).imag < 0:
        span = -span
    even = abs(second - between) < 0.35 * abs(span)
    if not (even and 0.6 < abs(span) / outline.radius < 1.8):
        return None
    return between + 1j * DROP * span, SIDE * span


def _valleys(outline: hand.Outline, middle: complex) -> NDArray[np.complex128]:
    """Where the contour turns back sharply, at its nearest to the middle of the palm."""
    contour, arm = outline.contour, max(round(0.6 * outline.radius), 2)
    before, after = np.roll(contour, arm) - contour, np.roll(contour, -arm) - contour
    outward = ((before + after) * np.conj(contour - middle)).real > 0
    sharp = outward & (np.abs(np.angle(before * np.conj(after))) < WIDEST_VALLEY)
    places = np.flatnonzero(sharp)
    starts = np.flatnonzero(np.diff(places) > arm) + 1
    bottoms = []
    for run in np.split(places, starts) if len(places) else ():
        distance = np.abs(contour[run] - middle)
        bottoms.append(np.average(contour[run], weights=np.exp(distance.min() - distance)))
    return np.array([bottom for bottom in bottoms if abs(bottom - middle) < 2 * outline.radius], complex)
