"""Lays a probe on a vault by ridge flow alone: the cheap first step, run against every vault.

The directions of a vault's points trace the finger's flow, so they are drawn into a small map. A pose puts the middle
of the probe on one square of that map, at some turn, and is scored by how well the flow agrees at a few spots.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.finger.extract import Print
from device.traits.finger.ridges import CELL, Plane, at, blur
from device.traits.finger.warp import Floats

Map = NDArray[np.uint8]

SQUARE = 8  # pixels
SIDE = 256  # squares in the scratch map: room for the largest mosaic, with the largest probe hanging over its edge
RIM = 48
LEVELS = 128  # of orientation, in half a turn
OFF = 255  # the level of a square off the finger
MOST_TURN = 36  # levels: 50 degrees
SPOTS = 128
ANCHORS = 4
MOVES = ((1, 0), (-1, 0), (SIDE, 0), (-SIDE, 0), (0, 2), (0, -2), (1, 2), (-1, -2), (1, -2), (-1, 2))  # squares, levels


def _gains() -> NDArray[np.float32]:
    """By the difference in levels, the evidence that two flows are one; and none off the finger."""
    difference = np.minimum(np.arange(LEVELS), LEVELS - np.arange(LEVELS)) * np.pi / LEVELS
    gain = 1.4 - np.log1p((difference / 0.09) ** 2).clip(max=3.5)
    return np.concatenate([gain, gain, np.zeros(2 * LEVELS)]).astype(np.float32)


GAINS = _gains()


@dataclass(frozen=True, repr=False)
class Stencil:
    """A probe's flow at SPOTS scattered spots, worked out for every turn. The first ANCHORS spots are far apart."""

    offsets: NDArray[np.int32]
    """[turn, spot]: from the centre, in the flattened scratch map."""
    levels: NDArray[np.int32]


def stencil(finger: Print, flow: Plane) -> Stencil:
    row, column = np.nonzero(finger.depth >= min(16, finger.depth.max()))
    places = (column[::3] + 0.5 + 1j * (row[::3] + 0.5)) * CELL
    centre = places[np.abs(places - places.mean()).argmin()]
    places = places[np.abs(places - centre) <= (RIM / 2 - 1) * SQUARE]  # keeps every look-up inside the scratch map
    spots = places[_scatter(places, centre)]
    turns = np.arange(-MOST_TURN, MOST_TURN + 1)[:, None]
    turned = (spots - centre) * np.exp(1j * np.pi * turns / LEVELS) / SQUARE
    levels = np.rint(np.angle(at(flow, np.column_stack([spots.real, spots.imag]))) * LEVELS / (2 * np.pi)) + turns
    offsets = np.rint(turned.imag) * SIDE + np.rint(turned.real)
    return Stencil(offsets.astype(np.int32), (levels % LEVELS).astype(np.int32))


@njit(cache=True)
def _scatter(places: NDArray[np.complex128], centre: complex) -> NDArray[np.intp]:
    """Farthest-point sampling, with a pull towards the centre that fades: any first few are spread out."""
    chosen = np.empty(SPOTS, np.intp)
    from_centre, gap = np.abs(places - centre), np.full(len(places), 1e3)
    for spot in range(SPOTS):
        chosen[spot] = np.argmax(gap - from_centre * (1.02 if spot < ANCHORS else 2.0 / spot))
        for i in range(len(places)):
            step = places[i] - places[chosen[spot]]
            gap[i] = min(gap[i], np.sqrt(step.real**2 + step.imag**2), 80.0)
    return chosen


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
    flow = flow[: SIDE - 2 * RIM, : SIDE - 2 * RIM]
    return np.where(flow == 0, OFF, np.rint(np.angle(flow) * LEVELS / (2 * np.pi)) % LEVELS).astype(np.uint8)


def blank() -> NDArray[np.uint16]:
    return np.full(SIDE * SIDE, 2 * LEVELS, np.uint16)


@njit(cache=True, inline="always")
def _agreement(
    scratch: NDArray, offsets: NDArray, levels: NDArray, base: int, turn: int, first: int, last: int
) -> float:
    total = np.float32(0)
    for spot in range(first, last):
        level = scratch[np.uint32(base + offsets[turn, spot])]
        total += GAINS[np.uint32(level + LEVELS - levels[turn, spot])]
    return float(total)


@njit(cache=True)
def _paint(scratch: NDArray, flow: Map, wipe: bool) -> None:
    for row in range(flow.shape[0]):
        for column in range(flow.shape[1]):
            off = wipe or flow[row, column] == OFF
            scratch[(row + RIM) * SIDE + column + RIM] = 2 * LEVELS if off else flow[row, column]


@njit(cache=True, fastmath=True)
def best_pose(flow: Map, offsets: NDArray, levels: NDArray, scratch: NDArray) -> float:
    """The best agreement found. Tries each anchor on every other square, and climbs from its best.

    A pose is dropped as soon as its first few spots fall well short of another's.
    """
    _paint(scratch, flow, False)
    overall = -1e9
    for anchor in range(ANCHORS):
        best, bar, best_base, best_turn = -1e9, -1e9, -1, 0
        for row in range(anchor & 1, flow.shape[0], 2):
            for column in range(anchor >> 1 & 1, flow.shape[1], 2):
                turn = (np.intp(flow[row, column]) - levels[0, anchor]) % LEVELS
                if flow[row, column] == OFF or turn > 2 * MOST_TURN:
                    continue
                base = (row + RIM) * SIDE + column + RIM - offsets[turn, anchor]
                glance = _agreement(scratch, offsets, levels, base, turn, 0, 14)
                if glance > bar:
                    bar = max(bar, glance - 6)
                    score = glance + _agreement(scratch, offsets, levels, base, turn, 14, 48)
                    if score > best:
                        best, best_base, best_turn = score, base, turn
        if best_base >= 0 and best * SPOTS / 48 > overall - 40:
            overall = max(overall, _climb(scratch, offsets, levels, best_base, best_turn))
    _paint(scratch, flow, True)
    return overall


@njit(cache=True, fastmath=True)
def _climb(scratch: NDArray, offsets: NDArray, levels: NDArray, base: int, turn: int) -> float:
    best = _agreement(scratch, offsets, levels, base, turn, 0, SPOTS)
    for _ in range(4):
        before = best
        for shift, twist in MOVES:
            moved = base + shift
            if 0 <= turn + twist <= 2 * MOST_TURN and RIM // 2 * SIDE < moved < (SIDE - RIM // 2) * SIDE:
                score = _agreement(scratch, offsets, levels, moved, turn + twist, 0, SPOTS)
                if score > best:
                    best, base, turn = score, moved, turn + twist
        if best == before:
            break
    return best
