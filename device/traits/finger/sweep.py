"""The index's first pass: lays a touch on a vault's ridge flow at every place and turn, on a coarse grid.

It runs against every vault, so it is written for the processor's vector instructions. A vault's coarse map is
flattened, and turned into one row of bytes for each orientation: how well each square agrees with that orientation.
The agreement of all places at one turn is then a sum of shifted rows, one for each spot of the touch.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.finger.pose import LEVELS, LONGEST, OFF, SQUARE, Map, TouchFlow

GRID = 2 * SQUARE  # pixels: every other square of a vault's map
REACH = 9  # grid squares from the touch's centre to its furthest spot
SPOTS = 32
TURNS = np.radians(np.linspace(-48, 48, 13))
TURN_COSTS = 12.0 * TURNS**2  # taken off the agreement, because fingers are usually put down straight
ORIENTATIONS = 32
BEST, NEUTRAL = 7, 4  # a spot's gain where the flows agree, and where it is off the vault. 32 gains fit in a byte
BLOCK = 128  # bytes. Rows are a whole number of blocks long, so that no loop has a slow remainder
ROOM = ((LONGEST // 2 + REACH) * (LONGEST // 2 + 2 * REACH + 1) // BLOCK + 4) * BLOCK  # the longest row, with margins


class Stencil(NamedTuple):
    """A touch's spots for each of TURNS, as indices of [turn, spot]."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    orientations: NDArray[np.intp]


class Workspace(NamedTuple):
    """Memory that is used again for each vault. Its rows have a byte for each square of the flattened grid."""

    levels: NDArray[np.uint8]
    on_finger: NDArray[np.uint8]
    sums: NDArray[np.uint8]
    gains: NDArray[np.uint8]
    """A row for each orientation, with a margin before and after it."""


def stencil(touch: TouchFlow) -> Stencil:
    """For each turn, picks grid squares that are spread over the touch, and reads the touch's flow in them."""
    steps = np.arange(-REACH, REACH + 1)
    grid = (steps + 1j * steps[:, None]).ravel()
    squares, angles = np.empty((len(TURNS), SPOTS), complex), np.empty((len(TURNS), SPOTS))
    for n, turn in enumerate(TURNS):
        flow = touch.at(grid * GRID * np.exp(-1j * turn))
        inside = np.flatnonzero(flow)
        chosen = inside[_scatter(grid[inside], SPOTS)]
        squares[n], angles[n] = grid[chosen], np.angle(flow[chosen]) / 2 + turn
    orientations = np.rint(angles * ORIENTATIONS / np.pi).astype(np.intp) % ORIENTATIONS
    return Stencil(squares.imag.astype(np.intp), squares.real.astype(np.intp), orientations)


@njit(cache=True)
def _scatter(places: NDArray[np.complex128], count: int) -> NDArray[np.intp]:
    """Farthest-point sampling, with a pull towards 0. Places repeat if there are too few."""
    chosen, gap, pull = np.empty(count, np.intp), np.full(len(places), 1e3), 0.15 * np.abs(places)
    for n in range(count):
        chosen[n] = np.argmax(gap - pull) if n < len(places) else chosen[n - len(places)]
        for i in range(len(places)):
            step = places[i] - places[chosen[n]]
            gap[i] = min(gap[i], np.sqrt(step.real**2 + step.imag**2))
        gap[chosen[n]] = -1e3
    return chosen


def workspace() -> Workspace:
    return Workspace(*(np.empty(rows * ROOM, np.uint8) for rows in (1, 1, 1, ORIENTATIONS)))


def pack(flow: Map) -> bytes:
    """A map after its number of rows and of columns, so that many can be joined and swept in one call."""
    return bytes(flow.shape) + flow.tobytes()


def unpack(packed: bytes) -> Map:
    return np.frombuffer(packed, np.uint8, offset=2).reshape(packed[0], packed[1])


@njit(cache=True)
def best_agreements(maps: NDArray[np.uint8], touch: Stencil, work: Workspace) -> list[float]:
    """The best agreement with each of some packed maps that are joined end to end."""
    found, start = [], 0
    while start < len(maps):
        rows, columns = np.intp(maps[start]).item(), np.intp(maps[start + 1]).item()
        flow = maps[start + 2 : start + 2 + rows * columns].reshape(rows, columns)
        stride, length = _lay_out(flow, work)
        # Every other turn is tried, and then the two beside the best of those.
        best, best_turn = -1e9, 1
        for turn in range(1, len(TURNS), 2):
            agreement = _sum_gains(work, touch, turn, stride, length) - TURN_COSTS[turn]
            if agreement > best:
                best, best_turn = agreement, turn
        for beside in range(best_turn - 1, best_turn + 2, 2):
            best = max(best, _sum_gains(work, touch, beside, stride, length) - TURN_COSTS[beside])
        found.append(best)
        start += 2 + rows * columns
    return found


@njit(cache=True)
def best_poses(flow: Map, touch: Stencil, work: Workspace) -> NDArray[np.float64]:
    """For each turn, a row of the best agreement, the x and y at which the touch's centre reaches it, and the turn."""
    stride, length = _lay_out(flow, work)
    poses = np.empty((len(TURNS), 4))
    for n, turn in enumerate(TURNS):
        best, place = _sum_gains(work, touch, n, stride, length), 0
        while work.sums[place] != best:
            place += 1
        column = (place + REACH // 2) % stride - REACH // 2  # the gap between rows belongs half to each side
        row = (place - column) // stride
        poses[n] = best - TURN_COSTS[n], column * GRID + SQUARE / 2, row * GRID + SQUARE / 2, turn
    return poses


@njit(cache=True)
def _lay_out(flow: Map, work: Workspace) -> tuple[int, int]:
    """Fills in the gains. Returns the length of one row of the grid, gap included, and of all its rows."""
    rows, columns = (flow.shape[0] + 1) // 2, (flow.shape[1] + 1) // 2
    stride = columns + REACH
    margin, length = _margin(stride), -(-(rows * stride - REACH // 2) // BLOCK) * BLOCK
    levels, on, gains = work.levels, work.on_finger, work.gains
    for i in range(length):
        on[i] = 0
    for row in range(rows):
        for column in range(columns):
            level, square = flow[np.uintp(2 * row), np.uintp(2 * column)], np.uintp(row * stride + column)
            levels[square], on[square] = level * (256 // LEVELS), level != OFF
    for i in range(ORIENTATIONS * (margin + length) + margin):
        gains[i] = NEUTRAL
    for orientation in range(ORIENTATIONS):
        start = np.uintp(orientation * (margin + length) + margin)
        wanted = np.uint8(orientation * (256 // ORIENTATIONS))
        for i in range(np.uintp(length)):
            # Bytes wrap round as orientations do, so the lesser of the two differences is the angle between them.
            apart = min(np.uint8(levels[i] - wanted), np.uint8(wanted - levels[i]))
            gain = np.uint8(BEST - min(np.uint8(apart >> np.uint8(2)), np.uint8(BEST)))
            gains[start + i] = gain if on[i] else np.uint8(NEUTRAL)
    return stride, length


@njit(cache=True)
def _sum_gains(work: Workspace, touch: Stencil, turn: int, stride: int, length: int) -> int:
    """Leaves the agreement of every place in `work.sums`, and returns the highest."""
    gains, sums, margin = work.gains, work.sums, _margin(stride)

    def start(spot: int) -> np.uintp:
        """Where a spot's shifted row of gains begins. Being unsigned spares numba's test for a negative index."""
        shift = touch.rows[turn, spot] * stride + touch.columns[turn, spot]
        return np.uintp(touch.orientations[turn, spot] * (margin + length) + margin + shift)

    for i in range(length):
        sums[i] = 0
    for n in range(0, SPOTS, 8):
        a, b, c, d = start(n), start(n + 1), start(n + 2), start(n + 3)
        e, f, g, h = start(n + 4), start(n + 5), start(n + 6), start(n + 7)
        for place in range(np.uintp(length)):
            first = gains[a + place] + gains[b + place] + gains[c + place] + gains[d + place]
            sums[place] += first + gains[e + place] + gains[f + place] + gains[g + place] + gains[h + place]
    best = np.uint8(0)
    for i in range(length):
        best = max(best, sums[i])
    return int(best)


@njit(cache=True)
def _margin(stride: int) -> int:
    """The furthest that a spot shifts a row, rounded up so that rows stay aligned in memory."""
    return (REACH * stride + REACH) // 32 * 32 + 32
