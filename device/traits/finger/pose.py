"""A vault's ridge flow as a small map, and how well a touch's flow can be fitted to it.

A pose puts the middle of the touch at some place on the map, at some turn. `sweep` finds rough poses, and `fit`
refines one, allowing the skin to stretch evenly, and scores it.
"""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.finger.extract import Print
from device.traits.finger.ridges import CELL, Plane, at, blur
from device.traits.finger.warp import Floats, wrap

Map = NDArray[np.uint8]

SQUARE = 8  # pixels
LONGEST = 160  # squares along a side of a map: 65 mm
LEVELS = 128  # of orientation, in half a turn
OFF = 255  # the level of a square off the finger

SPOTS = 128  # about this many places of a touch are compared in a fit
STEPS = 3
STRAIN = 0.055  # the usual stretch or shear between touches
PRECISION = 1 / np.array([20, 20, 0.3, STRAIN, STRAIN, STRAIN]) ** 2  # of the corrections to x, y, turn and the strains
INDEPENDENT = 80.0  # how many independent measurements the spots are worth
# The score's weights, fitted on even-numbered fingers to rank the owner above the strangers most like them.
SEEN, ERROR, STRAINED, TURNED = 19.5, 14.8, 1.2, 3.8


def flow_of(points: Floats) -> NDArray[np.complex64]:
    """The flow that a vault's points trace, in squares, as complex numbers of twice its angle; zero off the finger."""
    row, column = (points[:, 1] // SQUARE).astype(np.intp), (points[:, 0] // SQUARE).astype(np.intp)
    shape = row.max() + 3, column.max() + 3
    terms = np.cos(2 * points[:, 2]), np.sin(2 * points[:, 2]), np.ones(len(row))
    sums: Plane = np.dstack(
        [np.bincount(row * shape[1] + column, term, shape[0] * shape[1]).reshape(shape) for term in terms]
    )
    sums = blur(sums.astype(np.float32), 0.9) + 0.05 * blur(sums.astype(np.float32), 2.0)
    flow = sums[..., 0] + 1j * sums[..., 1]
    return (flow / (np.abs(flow) + 1e-9) * (sums[..., 2] > 0.006)).astype(np.complex64)


def flow_map(flow: NDArray[np.complex64]) -> Map:
    flow = flow[:LONGEST, :LONGEST]
    return np.where(flow == 0, OFF, np.rint(np.angle(flow) * LEVELS / (2 * np.pi)) % LEVELS).astype(np.uint8)


class TouchFlow:
    """A touch's ridge flow. Places are complex numbers of pixels from the middle of the print."""

    def __init__(self, finger: Print, flow: Plane) -> None:
        inside = finger.depth >= min(12, finger.depth.max())
        row, column = np.nonzero(inside)
        cells = (column + 0.5 + 1j * (row + 0.5)) * CELL
        self._middle = cells[np.abs(cells - cells.mean()).argmin()]
        self._flow = flow * inside
        steps = np.arange(-16, 17) * max(np.sqrt(len(cells) / SPOTS), 1) * CELL
        grid = (steps + 1j * steps[:, None]).ravel()
        self.spots = grid[self.at(grid) != 0]
        self.angles = np.angle(self.at(self.spots)).astype(np.float64) / 2

    def at(self, places: NDArray[np.complex128]) -> NDArray:
        """The flow as complex numbers of twice its angle, and zero off the finger."""
        moved = places + self._middle
        return at(self._flow, np.column_stack([moved.real, moved.imag]))


@njit(cache=True, fastmath=True)
def fit(flow: Map, spots: NDArray[np.complex128], angles: Floats, x: float, y: float, turn: float) -> float:
    """Refines a pose by Gauss-Newton steps, and scores the result: higher is more alike.

    There are six corrections: to x, y and the turn, a change of scale, and the two parts of a shear.
    """
    spots, angles = spots * np.exp(1j * turn), angles + turn
    cos, sin = np.cos(2 * angles), np.sin(2 * angles)
    change, slope, equations = np.zeros(6), np.empty(7), np.empty((6, 7))
    for step in range(STEPS + 1):
        middle = complex(x + change[0], y + change[1])
        similar, shear = complex(1 + change[3], change[2]), complex(change[4], change[5])
        seen, error = 0, 0.0
        for i in range(6):
            for j in range(6):
                equations[i, j] = PRECISION[i] * (i == j)
            equations[i, 6] = PRECISION[i] * change[i]
        for n, z in enumerate(spots):
            angle = angles[n] + change[2] - change[4] * sin[n] + change[5] * cos[n]
            on, off, by_x, by_y = _difference(flow, middle + z * similar + z.conjugate() * shear, angle)
            if on and step == STEPS:
                seen, error = seen + 1, error + min(np.log(1 + (off / 0.05) ** 2), 4.5)
            elif on:
                slope[0], slope[1], slope[6] = by_x, by_y, off
                slope[2], slope[3] = by_y * z.real - by_x * z.imag - 1, by_x * z.real + by_y * z.imag
                slope[4], slope[5] = by_x * z.real - by_y * z.imag + sin[n], by_x * z.imag + by_y * z.real - cos[n]
                weight = INDEPENDENT / len(spots) / (0.07**2 + off * off)  # spots that disagree count for less
                for i in range(6):
                    weighted = weight * slope[i]
                    for j in range(7):
                        equations[i, j] += weighted * slope[j]
        if step < STEPS:
            _eliminate(equations)
            for i in range(6):
                change[i] -= equations[i, 6] / equations[i, i]
    strain = (change[3] ** 2 + change[4] ** 2 + change[5] ** 2) / STRAIN**2
    return (SEEN * seen - ERROR * error) / len(spots) - STRAINED * strain - TURNED * (turn + change[2]) ** 2


@njit(cache=True, fastmath=True, inline="always")
def _difference(flow: Map, place: complex, angle: float) -> tuple[bool, float, float, float]:
    """Whether a place is on the finger, how far the flow there is from `angle`, and its slopes along x and y."""
    x, y = place.real / SQUARE - 0.5, place.imag / SQUARE - 0.5
    if not (0 <= x < flow.shape[1] - 1 and 0 <= y < flow.shape[0] - 1):
        return False, 0.0, 0.0, 0.0
    row, column = int(y), int(x)
    a, b, c, d = flow[row, column], flow[row, column + 1], flow[row + 1, column], flow[row + 1, column + 1]
    right, down = _radians_apart(b, a), _radians_apart(c, a)
    x, y, twist = x - column, y - row, _radians_apart(d, a) - right - down
    off = wrap(2 * (a * np.pi / LEVELS + x * right + y * down + x * y * twist - angle)) / 2
    return max(a, b, c, d) != OFF, off, (right + y * twist) / SQUARE, (down + x * twist) / SQUARE


@njit(cache=True)
def _radians_apart(level: int, other: int) -> float:
    return float(((np.intp(level) - np.intp(other) + LEVELS // 2) & (LEVELS - 1)) - LEVELS // 2) * (np.pi / LEVELS)


@njit(cache=True, fastmath=True)
def _eliminate(equations: Floats) -> None:
    """Gauss-Jordan elimination, in place. numba's own solver needs scipy, which the daemon does without."""
    for i in range(len(equations)):
        for j in range(len(equations)):
            factor = equations[j, i] / equations[i, i] * (j != i)
            for k in range(equations.shape[1]):
                equations[j, k] -= factor * equations[i, k]
