"""Hides a finger's most repeatable minutiae among chaff.

A vault point is a place, a direction and a texture, and none of the three may tell real from chaff:

- Every direction is read from one smoothed flow field, so a real point adds only which way along the ridge it faces.
- The flow shows where minutiae are likely: where ridges fan out, ten times more so than on average. Chaff is drawn
  with that same likelihood, and real points are thinned where the chaff could not be packed densely enough.
- Each real point lends its texture to its own decoys. Texture shows how the ridges curve, so the decoys lie wherever
  on the finger they curve alike. Its phases are all shifted by a random amount, or else the ridges of two real
  points could be seen to join up.

So the points form groups of GROUP that share a texture, and one of each group is real. They are stored sorted by
place, on whole pixels. What still tells real points from chaff is measured in plausibility.py.
"""

from __future__ import annotations

import hashlib
import secrets
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.finger import texture
from device.traits.finger.extract import Print
from device.traits.finger.ridges import CELL, Plane, at, blur
from device.traits.finger.texture import PHASES
from device.traits.finger.warp import Floats

POINT = np.dtype([("y", "<u2"), ("x", "<u2"), ("direction", "u1"), ("texture", "u1", 3)])
DIRECTION_STEP, PHASE_STEP = 2 * np.pi / 256, 2 * np.pi / 16
GROUP = 16  # a real point and its decoys. Records of format 1 have groups of up to 10.
DRAWS = 6 * GROUP  # places that are tried for a group's decoys
MOST_REAL = 34
"""More real points give a touch more to find, and give a thief more pairs to judge. Past this, the two cancel."""
LEAST_QUALITY = 0.4
MARGIN = 12  # pixels from the finger's edge
RIM = 40.0  # pixels from the edge, within which fewer minutiae are reliable enough to be chosen
SPACING = 3.5  # pixels between points that face the same way
APART = (150.0, 330.0), (12.0, 22.0)
"""Fingers' areas in mm², and the least distance in pixels between real points on each. Near ones show in each other's
texture, so a finger that has minutiae to spare keeps them further apart."""
SMOOTHING = 4.0  # cells
WOBBLE = 0.07  # radians of noise on each direction, so that the smoothing cannot be undone
BENDS, FANS = 7, 3  # strata
DENSEST = 5.0  # times the average density


@dataclass(frozen=True, repr=False)
class Ground:
    """Where a point may lie. Each array is indexed by the way it faces along the ridge, then by cell."""

    direction: Floats
    likelihood: Floats
    """The density of minutiae over its average, as far as the flow foretells it."""
    stratum: NDArray[np.intp]
    """Cells whose flow bends and fans alike have the same number."""


class RandomStream:
    """Numbers from 0 to 1 that follow from a secret seed, by SHAKE-256."""

    def __init__(self, seed: bytes) -> None:
        self._seed, self._calls = seed, 0

    def __call__(self, count: int) -> Floats:
        self._calls += 1
        stream = hashlib.shake_256(self._seed + self._calls.to_bytes(4, "big"))
        return np.frombuffer(stream.digest(4 * count), "<u4") / 2**32


def smooth_flow(finger: Print) -> Plane:
    """The flow, as complex numbers of twice its angle."""
    weight = finger.trust
    sums = blur(np.dstack([weight * np.cos(2 * finger.flow), weight * np.sin(2 * finger.flow)]), SMOOTHING)
    return np.exp(1j * np.arctan2(sums[..., 1], sums[..., 0]))


def along_flow(minutiae: Floats, flow: Plane) -> Floats:
    """The minutiae, turned onto the smoothed flow. Those that lie too far across it to have a side are dropped."""
    off = np.angle(at(flow, minutiae) * np.exp(-2j * minutiae[:, 2])) / 2
    turned = minutiae.copy()
    turned[:, 2] += off
    turned[PHASES] = texture.turned(minutiae[PHASES], off)
    return turned[np.abs(off) < 0.7]


def hide(finger: Print, most: int = MOST_REAL) -> tuple[bytes, NDArray[np.bool_]]:
    """The packed points, and which of them are real."""
    flow, uniform = smooth_flow(finger), RandomStream(secrets.token_bytes(32))
    ground = _survey(flow, finger.depth)
    real = _choose(along_flow(finger.minutiae, flow), ground, uniform)
    real = real[_well_apart(real, finger)][:most]
    packed = _pack(real, _shifted(real[PHASES], uniform(len(real))), uniform)
    return _fill_groups(packed, np.ones(len(real), bool), ground, uniform)


def widen(finger: Print, helper: bytes, real: NDArray[np.bool_], seed: bytes) -> tuple[bytes, NDArray[np.bool_]]:
    """Brings the groups of a format 1 record up to GROUP points, and keeps those of the best MOST_REAL minutiae.

    The old decoys stay. With new ones, the points that an old backup shared with the record would be the real ones.
    For the same reason the added decoys follow from a secret seed: a restored record gets the same ones again.
    """
    packed, points = np.frombuffer(helper, POINT), unpack(helper)[real]
    nearest = np.linalg.norm(points[:, None, :2] - finger.minutiae[:, :2], axis=2).argmin(axis=1)
    ranked = np.argsort(nearest, kind="stable")
    best = _textures(packed[real])[ranked[_well_apart(points[ranked], finger)][:MOST_REAL]]
    uniform, kept = RandomStream(seed), np.isin(_textures(packed), best)
    packed, group = packed[kept], np.unique(_textures(packed[kept]), return_inverse=True)[1]
    packed["texture"] = _shifted(unpack(packed.tobytes())[PHASES], uniform(len(best))[group])
    return _fill_groups(packed, real[kept], _survey(smooth_flow(finger), finger.depth), uniform)


def groups(helper: bytes) -> NDArray[np.intp]:
    """A row for each group, of its points' numbers in the helper data."""
    return np.argsort(_textures(np.frombuffer(helper, POINT)), kind="stable").reshape(-1, GROUP)


def unpack(helper: bytes) -> Floats:
    """Rows of x, y, direction, 1 and the phases, as minutiae are."""
    packed = np.frombuffer(helper, POINT)
    levels = np.dstack([packed["texture"] >> 4, packed["texture"] & 15]).reshape(len(packed), len(texture.PLACES))
    place = [packed["x"] + 0.5, packed["y"] + 0.5, packed["direction"] * DIRECTION_STEP, np.ones(len(packed))]
    return np.column_stack([*place, levels * PHASE_STEP])


def _textures(packed: NDArray) -> NDArray[np.intp]:
    return packed["texture"] @ np.array([1 << 16, 1 << 8, 1])


def _shifted(phases: Floats, turns: Floats) -> NDArray[np.intp]:
    """Each row of phases as a texture's three bytes, after a shift by whole steps of that share of a turn."""
    levels = (np.rint(phases / PHASE_STEP) + np.floor(16 * turns)[:, None]).astype(np.intp) % 16
    return levels[:, 0::2] * 16 + levels[:, 1::2]


def _pack(points: Floats, textures: NDArray, uniform: RandomStream) -> NDArray:
    packed = np.zeros(len(points), POINT)
    packed["x"], packed["y"], packed["texture"] = points[:, 0], points[:, 1], textures
    packed["direction"] = np.rint((points[:, 2] + WOBBLE * (2 * uniform(len(points)) - 1)) / DIRECTION_STEP) % 256
    return packed


def _fill_groups(
    given: NDArray, real: NDArray[np.bool_], ground: Ground, uniform: RandomStream
) -> tuple[bytes, NDArray[np.bool_]]:
    """Adds decoys to the given points. A group is dropped if it finds no room, or if two real points share it."""
    leaders = given[real]
    homes = _at_points(ground.stratum, unpack(leaders.tobytes()), ground)
    # The groups take turns, so that none is left with only the places that the others did not want.
    places = np.array([_draw(ground, home, uniform) for home in homes]).reshape(-1, DRAWS, 3).swapaxes(0, 1)
    packed = np.concatenate([given, _pack(places.reshape(-1, 3), np.tile(leaders["texture"], (DRAWS, 1)), uniform)])
    real = np.append(real, np.zeros(len(packed) - len(given), bool))
    group = np.unique(_textures(packed), return_inverse=True)[1]
    kept = _spaced(unpack(packed.tobytes())[:, :3].copy(), group, GROUP, len(given), SPACING, 0.0)
    kept &= ((np.bincount(group, kept) == GROUP) & (np.bincount(group, real) == 1))[group]
    packed, real = packed[kept], real[kept]
    order = np.lexsort((_textures(packed), packed["direction"], packed["x"], packed["y"]))
    return packed[order].tobytes(), real[order]


def _survey(flow: Plane, depth: Plane) -> Ground:
    direction = np.angle(flow) / 2 + np.array([0, np.pi])[:, None, None]
    dy, dx = ((np.gradient(flow, axis=axis) * flow.conj()).imag / (2 * CELL) for axis in (0, 1))
    fanning = np.cos(direction) * dy - np.sin(direction) * dx
    bending = np.cos(direction) * dx + np.sin(direction) * dy
    likelihood = 0.15 + 0.72 * np.logaddexp(0, fanning / 0.002) + 15 * np.abs(bending)  # fitted on FVC
    likelihood *= (depth >= MARGIN) * np.minimum(depth / RIM, 1)
    weight = np.minimum(likelihood, DENSEST)
    return Ground(direction, likelihood, _quantile(bending, weight, BENDS) * FANS + _quantile(fanning, weight, FANS))


def _quantile(values: Floats, weight: Floats, parts: int) -> NDArray[np.intp]:
    order = np.argsort(values, axis=None)
    running = np.cumsum(weight.ravel()[order])
    return np.searchsorted(
        values.ravel()[order[np.searchsorted(running, running[-1] * np.arange(1, parts) / parts)]], values
    )


def _at_points(field: NDArray, points: Floats, ground: Ground) -> NDArray:
    """The value of one of the ground's arrays at each point, for the way that the point faces."""
    forwards = np.cos(points[:, 2] - at(ground.direction[0], points)) > 0
    return np.where(forwards, at(field[0], points), at(field[1], points))


def _choose(minutiae: Floats, ground: Ground, uniform: RandomStream) -> Floats:
    """The minutiae that may be real points, best first."""
    likely = _at_points(ground.likelihood, minutiae, ground)
    return minutiae[(minutiae[:, 3] > LEAST_QUALITY) & (likely > 0) & (uniform(len(likely)) * likely < DENSEST)]


def _well_apart(points: Floats, finger: Print) -> NDArray[np.bool_]:
    """Which points are not too near an earlier one."""
    return _spaced(points[:, :3].copy(), np.arange(len(points)), 1, 0, float(np.interp(finger.area, *APART)), -2.0)


def _draw(ground: Ground, stratum: int, uniform: RandomStream) -> Floats:
    """Places in one stratum, each as likely as a minutia is there."""
    cells = np.flatnonzero(ground.stratum == stratum)
    running = np.cumsum(np.minimum(ground.likelihood.ravel()[cells], DENSEST))
    if not running.any():
        return np.zeros((DRAWS, 3))  # These places crowd each other out, and so the group is dropped.
    drawn = cells[np.searchsorted(running, uniform(DRAWS) * running[-1], "right")]
    side, row, column = np.unravel_index(drawn, ground.stratum.shape)
    x, y = (column + uniform(DRAWS)) * CELL, (row + uniform(DRAWS)) * CELL
    return np.column_stack([x, y, ground.direction[side, row, column]])


@njit(cache=True)
def _spaced(
    points: Floats, group: NDArray[np.intp], most: int, fixed: int, spacing: float, alike: float
) -> NDArray[np.bool_]:
    """Keeps the first `fixed` points, and then up to `most` of each group that are not close to a kept point.

    Points count as close only if the cosine between their directions is over `alike`.
    """
    keep, filled = np.zeros(len(points), np.bool_), np.zeros(len(points), np.intp)
    kept, count = np.empty_like(points), 0
    for n in range(len(points)):
        x, y, direction = points[n]
        keep[n] = n < fixed or filled[group[n]] < most
        for other in range(count if keep[n] and n >= fixed else 0):
            close = (x - kept[other, 0]) ** 2 + (y - kept[other, 1]) ** 2 < spacing**2
            if close and np.cos(direction - kept[other, 2]) > alike:
                keep[n] = False
        if keep[n]:
            kept[count] = points[n]
            count += 1
            filled[group[n]] += 1
    return keep
