"""Judges a pairing of minutiae by laying each print over the other, stretched so that the pairs meet.

With enough stretch, a dozen minutiae of any two fingers can be made to meet. But only for the same finger does that
same stretch also bring everything else into line: the directions of the paired minutiae, the ridge flow and the ridge
spacing between them, and the minutiae that were not paired.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.finger.extract import Print
from device.traits.finger.ridges import CELL, Plane
from device.traits.finger.warp import DRAGGED, Floats, Warp, wrap

STEP = 5  # cells between the spots at which ridges are compared
NEAR = 14.0  # pixels within which a minutia that faces the same way excuses an unpaired one
DIRECTION_ERROR, FLOW_ERROR, PERIOD_ERROR = 0.2, 0.12, 0.08  # usual for one finger: radians, radians and a log ratio
USUAL_CROWDING = -7.5  # the log density of minutiae that face one way, per square pixel
UNSEEN_SPOTS, UNSEEN_ERROR = 3.0, 2.0  # added to each overlap, so that a tiny one cannot agree perfectly


@dataclass(frozen=True, repr=False)
class Surface:
    """A print in the form that the overlay reads."""

    minutiae: Floats
    log_crowding: Floats
    spots: Floats
    """Rows of x, y, ridge flow, trust and ridge period, on a coarse grid over the print."""
    fields: Plane
    """For each cell: ridge flow, trust and ridge period."""


class Fit(NamedTuple):
    """The measures of one pairing. Each error is log(1 + (difference / usual difference)²)."""

    pairs: float
    places: float
    """The log likelihood of the paired places under the stretch, against places of the usual crowding."""
    rarity: float
    """How much less crowded than usual the paired minutiae are, summed over the pairs."""
    direction_error: float
    """Summed over the pairs."""
    missing: float
    """How many clear minutiae, close to the pairs, have nothing near them in the other print."""
    overlap: float
    """How many spots both prints show clearly, close to the pairs."""
    flow_error: float
    """The mean over those spots."""
    period_error: float
    turn_squared: float
    log_choices: float
    """The log of the number of pairs that there were to choose from."""

    def score(self) -> float:
        return BIAS + float(np.dot(self, WEIGHTS))


# A logistic regression of "the same finger". docs/internals/finger.md says what it was fitted on.
BIAS = 2.07
WEIGHTS = Fit(
    pairs=0.935,
    places=0.444,
    rarity=0.931,
    direction_error=-0.496,
    missing=-2.71,
    overlap=0.079,
    flow_error=-2.7,
    period_error=-1.84,
    turn_squared=-2.79,
    log_choices=-0.708,
)


def surface(finger: Print, log_crowding: Floats) -> Surface:
    fields = np.dstack([finger.flow, finger.trust, finger.period]).astype(np.float32)
    row, column = np.array(np.nonzero(finger.trust[STEP // 2 :: STEP, STEP // 2 :: STEP] > 0.1)) * STEP + STEP // 2
    spots = np.column_stack([(column + 0.5) * CELL, (row + 0.5) * CELL, fields[row, column]])
    return Surface(finger.minutiae, log_crowding, spots, fields)


def measure(a: Surface, b: Surface, pairs: NDArray[np.intp]) -> Fit:
    """Lays each print over the other, and takes the mean of the two."""
    in_a, in_b = pairs.T.copy()
    both = _lay(a, b, in_a, in_b) + _lay(b, a, in_b, in_a)
    likelihood, crowding, turn_squared, direction_error, missing, overlap, flow_error, period_error = both / 2
    return Fit(
        pairs=len(pairs),
        places=likelihood - USUAL_CROWDING * (len(pairs) - 1),
        rarity=USUAL_CROWDING * len(pairs) - crowding,
        direction_error=direction_error,
        missing=missing,
        overlap=overlap,
        flow_error=(flow_error + UNSEEN_ERROR) / (overlap + UNSEEN_SPOTS),
        period_error=(period_error + UNSEEN_ERROR) / (overlap + UNSEEN_SPOTS),
        turn_squared=turn_squared,
        log_choices=np.log(len(a.minutiae) * len(b.minutiae)),
    )


def _lay(a: Surface, b: Surface, in_a: NDArray[np.intp], in_b: NDArray[np.intp]) -> Floats:
    """Stretches a onto b. Returns the sums that `measure` unpacks."""
    source, target = a.minutiae[in_a, :3], b.minutiae[in_b, :3]
    centre_a, centre_b = (points[:, :2].sum(0) / len(points) for points in (source, target))
    source[:, :2] -= centre_a
    target[:, :2] -= centre_b
    warp = Warp.through(source, target, DRAGGED)
    shift, linear = warp.affine()
    stretch = source[:, :2] + centre_a, DRAGGED.bulge**2 * warp.weights, shift + centre_b - centre_a @ linear, linear
    minutiae = _compare_minutiae(a.minutiae, _carry(a.minutiae, *stretch), b.minutiae, b.fields, in_a, in_b)
    ridges = _compare_ridges(a.spots, _carry(a.spots, *stretch), b.fields)
    return np.array([warp.log_likelihood(), a.log_crowding[in_a].sum(), warp.turn**2, *minutiae, *ridges])


@njit(cache=True, fastmath=True)
def _carry(points: Floats, anchors: Floats, bulges: Floats, shift: Floats, linear: Floats) -> Floats:
    """Stretches rows of x, y, direction.

    Returns rows of x, y, direction, how close the point is to a pair (from 0 to 1), and the factor by which ridges
    that run in that direction move apart.
    """
    carried, width = np.empty((len(points), 5)), DRAGGED.width
    for n in range(len(points)):
        x, y, direction = points[n, 0], points[n, 1], points[n, 2]
        by_x, by_y = complex(linear[0, 0], linear[0, 1]), complex(linear[1, 0], linear[1, 1])  # the map's derivatives
        place, closeness = complex(shift[0], shift[1]) + x * by_x + y * by_y, 0.0
        for k in range(len(anchors)):
            dx, dy = (x - anchors[k, 0]) / width, (y - anchors[k, 1]) / width
            close = np.exp(-(dx * dx + dy * dy) / 2)
            push = complex(bulges[k, 0] * close, bulges[k, 1] * close)
            place, closeness = place + push, max(closeness, close)
            by_x, by_y = by_x - push * (dx / width), by_y - push * (dy / width)
        along = by_x * np.cos(direction) + by_y * np.sin(direction)
        area = max((by_x.conjugate() * by_y).imag, 0.05)
        carried[n] = place.real, place.imag, np.arctan2(along.imag, along.real), closeness, area / (abs(along) + 1e-9)
    return carried


@njit(cache=True, fastmath=True)
def _compare_minutiae(
    a: Floats, carried: Floats, b: Floats, fields: Plane, in_a: NDArray, in_b: NDArray
) -> tuple[float, float]:
    """The pairs' direction error, and how many of a's other minutiae b should have shown and does not."""
    direction_error = missing = 0.0
    for pair in range(len(in_a)):
        direction_error += _error(wrap(b[in_b[pair], 2] - carried[in_a[pair], 2]), DIRECTION_ERROR)
    for i in range(len(a)):
        x, y, direction, closeness = carried[i, 0], carried[i, 1], carried[i, 2], carried[i, 3]
        if i in in_a or not _inside(fields, x, y):
            continue
        for j in range(len(b)):
            if (b[j, 0] - x) ** 2 + (b[j, 1] - y) ** 2 < NEAR**2 and np.cos(b[j, 2] - direction) > 0.7:
                break
        else:
            missing += (a[i, 3] * fields[int(y / CELL), int(x / CELL), 1]) ** 3 * closeness
    return direction_error, missing


@njit(cache=True, fastmath=True)
def _compare_ridges(spots: Floats, carried: Floats, fields: Plane) -> tuple[float, float, float]:
    """The overlap, and the errors of flow and period summed over it."""
    overlap = flow_error = period_error = 0.0
    for n in range(len(spots)):
        x, y = carried[n, 0], carried[n, 1]
        if _inside(fields, x, y):
            there = fields[int(y / CELL), int(x / CELL)]
            weight = spots[n, 3] * there[1] * carried[n, 3]
            overlap += weight
            flow_error += weight * _error(wrap(2 * (there[0] - carried[n, 2])) / 2, FLOW_ERROR)
            period_error += weight * _error(np.log(spots[n, 4] * carried[n, 4] / there[2]), PERIOD_ERROR)
    return overlap, flow_error, period_error


@njit(cache=True)
def _inside(fields: Plane, x: float, y: float) -> bool:
    return 0 <= y < fields.shape[0] * CELL and 0 <= x < fields.shape[1] * CELL


@njit(cache=True)
def _error(difference: float, usual: float) -> float:
    return np.log1p((difference / usual) ** 2)
