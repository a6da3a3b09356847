"""From the skeleton's marks to minutiae that can be found again: placed to a pixel, rated and pruned.

A minutia points into the side that has the extra ridge. Pressure turns an ending into a bifurcation in about one
touch in four, so both are moved to the point that they share, and the kind is dropped.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.finger import texture
from device.traits.finger.ridges import Plane, at, depth

Floats = NDArray[np.float64]

MOST = 100
MOST_MARKS = 600  # bounds the work on an image of noise
MARGIN = 9  # pixels from the finger's edge, where every ridge ends
LEAST_QUALITY = 0.25


class Weights(NamedTuple):
    """A logistic regression of "found again in another touch", fitted on the FVC sets. It gives a minutia's quality."""

    bias: float
    clarity: float
    depth: float
    contrast: float
    unopposed: float
    crowding: float
    off_flow: float


def refine(
    marks: Floats, enhanced: Plane, flow: Plane, period: Plane, clarity: Plane, contrast: Plane, weights: Weights
) -> Floats:
    """Rows of x, y, direction, quality and the texture's phases, best first."""
    inside = depth(clarity > 0)
    marks = marks[at(inside, marks) > MARGIN]
    marks = marks[np.argsort(-at(clarity, marks), kind="stable")[:MOST_MARKS]]
    if not len(marks):
        return np.zeros((0, texture.PHASES[1].stop))
    traced, kind, wavelength = marks[:, 2], marks[:, 3], at(period, marks)
    off_flow = (at(flow, marks) - traced + np.pi / 2) % np.pi - np.pi / 2
    facing = np.exp(1j * (traced + 0.6 * off_flow))
    place = _spiral_centre(
        enhanced, marks[:, 0] + 1j * marks[:, 1] - 0.2 * kind * wavelength * facing, facing, wavelength
    )

    apart = np.abs(place - place[:, None])
    np.fill_diagonal(apart, 1e3)
    nearest_opposed = np.where((facing * facing[:, None].conj()).real < -0.5, apart, 1e3).min(1)
    log_odds = (
        weights.bias
        + weights.clarity * at(clarity, marks)
        + weights.depth * np.minimum(at(inside, marks), 24)
        + weights.contrast * np.minimum(at(contrast, marks) / np.percentile(contrast, 90), 0.7)
        + weights.unopposed * np.minimum(nearest_opposed / wavelength, 2)  # a crease leaves two that face each other
        + weights.crowding * np.exp(-0.5 * (apart / 14) ** 2).sum(1)
        + weights.off_flow * np.abs(off_flow)
    )
    quality, phases = 1 / (1 + np.exp(-log_odds)), texture.phases(enhanced, place, facing, wavelength)
    return best(np.column_stack([place.real, place.imag, np.angle(facing), quality, phases]), MOST)


def best(minutiae: Floats, most: int) -> Floats:
    ranked = minutiae[np.argsort(-minutiae[:, 3], kind="stable")[:most]]
    return ranked[ranked[:, 3] > LEAST_QUALITY]


def _spiral_centre(enhanced: Plane, place: NDArray, facing: NDArray, wavelength: Floats) -> NDArray[np.complex128]:
    """A minutia is a spiral in the phase of the ridge wave, and the wave's amplitude vanishes at its centre."""
    local = np.arange(-5, 6) + 1j * np.arange(-7, 8)[:, None]
    grid = (place[:, None] + facing[:, None] * local.ravel()).astype(np.complex64)
    patch = cv2.remap(enhanced, grid.real.copy(), grid.imag.copy(), cv2.INTER_LINEAR).reshape(-1, *local.shape)
    quadrature = (patch[:, 2:] - patch[:, :-2]) / (2 * np.sin(2 * np.pi / wavelength))[:, None, None]
    weight = np.exp(-np.hypot(patch[:, 1:-1], quadrature) / 0.1 - np.abs(local[1:-1]) ** 2 / (2 * 3.0**2))
    return place + facing * (weight * local[1:-1]).sum((1, 2)) / weight.sum((1, 2))
