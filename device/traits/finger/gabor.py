"""The first extractor, which enhances ridges with a Gabor filter. It reads touches for the vaults that it enrolled.

The network in `enhancement.py` finds more true minutiae. But this filter makes the same slips on a finger each time,
such as a minutia at a scar, and those are points of its vaults. So nothing here may change.
"""

from __future__ import annotations

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.base import Sample
from device.traits.finger import minutiae, ridges, skeleton
from device.traits.finger.extract import Print, cut_out, readable
from device.traits.finger.ridges import CELL, Mask, Plane

PERIODS = np.arange(ridges.SHORTEST_PERIOD, ridges.LONGEST_PERIOD + 0.1, 0.5)
DIRECTIONS = 48
REACH = 12  # no filter looks further than this from its centre
ALONG = 4.0  # pixels: the Gabor filter's σ along the ridge
ACROSS = 0.42  # periods: its σ across
QUALITY = minutiae.Weights(-4.6, clarity=3.5, depth=0.06, contrast=1.4, unopposed=1.0, crowding=-0.2, off_flow=-1.8)


def extract(sample: Sample) -> Print:
    signal, contrast, mask, origin = cut_out(sample)
    flow = ridges.orientation(ridges.flow_vectors(signal))
    smoothed = _smooth_along(signal, flow, mask)
    period = ridges.ridge_period(smoothed, mask)
    enhanced = _sharpen_across(smoothed, flow, period, mask)
    clarity = readable(ridges.agreement(signal, enhanced), mask)
    enhanced = ridges.blur(_smooth_along(enhanced, flow, mask), 0.8)
    marks = skeleton.find_marks(skeleton.thin(enhanced > 0))
    found = minutiae.refine(marks, enhanced, flow, period, clarity, contrast, QUALITY)
    return Print(found, flow, period, clarity, origin)


def _smooth_along(signal: Plane, flow: Plane, mask: Mask) -> Plane:
    """The first half of a Gabor filter: a Gaussian along the ridge."""
    steps = np.arange(-6, 7) * 1.5
    weights = np.exp(-0.5 * (steps / ALONG) ** 2)
    kernels = (weights / weights.sum())[None]
    return _steer(signal, flow, steps, kernels, np.zeros(flow.shape, np.intp), mask)


def _sharpen_across(signal: Plane, flow: Plane, period: Plane, mask: Mask) -> Plane:
    """The second half: a windowed cosine across the ridge, of unit gain at the local period and none at DC."""
    steps = np.arange(-10.0, 11)
    window = np.exp(-0.5 * (steps / (ACROSS * PERIODS[:, None])) ** 2)
    wave = np.cos(2 * np.pi * steps / PERIODS[:, None])
    kernels = window * (wave - (window * wave).sum(1, keepdims=True) / window.sum(1, keepdims=True))
    kernels /= (kernels * wave).sum(1, keepdims=True)
    choice = np.rint((period - PERIODS[0]) / (PERIODS[1] - PERIODS[0])).astype(np.intp)
    return _steer(signal, flow + np.float32(np.pi / 2), steps, kernels, choice, mask)


def _steer(signal: Plane, angle: Plane, steps: NDArray, kernels: NDArray, choice: NDArray, mask: Mask) -> Plane:
    """Filters each cell along its own angle, with its own choice of one-dimensional kernel."""
    padded = cv2.copyMakeBorder(signal, REACH, REACH, REACH, REACH, cv2.BORDER_CONSTANT)
    turns = np.arange(DIRECTIONS)[:, None] * np.pi / DIRECTIONS
    offsets = np.rint(np.sin(turns) * steps) * padded.shape[1] + np.rint(np.cos(turns) * steps)
    direction = np.rint(angle * (DIRECTIONS / np.pi)).astype(np.intp) % DIRECTIONS
    return _convolve(padded, offsets.astype(np.intp), direction, kernels.astype(np.float32), choice, mask)


@njit(cache=True, fastmath=True)
def _convolve(
    padded: Plane, offsets: NDArray, direction: NDArray, kernels: Plane, choice: NDArray, mask: Mask
) -> Plane:
    out = np.zeros((mask.shape[0] * CELL, mask.shape[1] * CELL), np.float32)
    flat = padded.ravel()
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            if not mask[row, column]:
                continue
            taps, kernel = offsets[direction[row, column]], kernels[choice[row, column]]
            x = column * CELL
            for y in range(row * CELL, row * CELL + CELL):
                start = (y + REACH) * padded.shape[1] + x + REACH
                a = b = c = d = np.float32(0)
                for tap in range(len(taps)):
                    at, weight = np.uint64(start + taps[tap]), kernel[tap]  # unsigned: spares the wrap-round test
                    a += weight * flat[at]
                    b += weight * flat[at + np.uint64(1)]
                    c += weight * flat[at + np.uint64(2)]
                    d += weight * flat[at + np.uint64(3)]
                out[y, x], out[y, x + 1], out[y, x + 2], out[y, x + 3] = a, b, c, d
    return out
