"""Correlates two fields of line directions, allowing for a hand's shift, turn, distance and stretch.

A field is (channels, SIDE, SIDE). The reference is read at every second cell, and cut into blocks. Each block is
correlated with the probe at every shift; the pose that suits most blocks is undone; and then smaller blocks settle
nearby, each held by its neighbours.
"""

from __future__ import annotations

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

Plane = NDArray[np.float32]

SIDE = 64
REACH, SLACK = 12, 3  # cells that a block may move: to find the pose, and after it
COARSE, FINE = 4, 8  # blocks along a side
MIDDLE = (SIDE - 1) / 2
POSES = np.array([scale * np.exp(1j * turn) for scale in (0.9, 1, 1.11) for turn in np.radians(range(-18, 19, 6))])
"""Scale × e^(i turn)."""
_ALONG = (np.arange(COARSE) + 0.5) * SIDE / COARSE - SIDE / 2
CENTRES = (_ALONG + 1j * _ALONG[:, None]).ravel()
_MOVES = np.round((POSES[:, None] - 1) * CENTRES)
MOVES = np.stack([_MOVES.imag, _MOVES.real], axis=-1).astype(np.int64)
_APART = np.subtract.outer(np.arange(FINE), np.arange(FINE))
_NEAR = np.exp(-0.5 * (_APART / 1.0) ** 2)
NEIGHBOURS = (np.kron(_NEAR, _NEAR) - np.eye(FINE**2)).astype(np.float32)


def thin(field: Plane) -> Plane:
    """Reduces a field to every second cell, which is the form in which a reference is kept."""
    return np.ascontiguousarray(field[:, ::2, ::2])


def similarity(probe: Plane, reference: Plane) -> float:
    """The correlation of the two fields after alignment, from -1 to 1."""
    posed = undo(probe, *find_pose(probe, reference))
    fits = _correlate(posed, reference, FINE, SLACK).reshape(FINE**2, -1)
    # Each block moves to where its neighbours fit best, not where it does itself, so that moving cannot raise a
    # stranger's score.
    settled = fits[np.arange(FINE**2), (NEIGHBOURS @ fits).argmax(axis=1)]
    return float(settled.sum() / np.sqrt(np.vdot(probe, probe) / 4 * np.vdot(reference, reference)))


def warm() -> None:
    """Loads the compiled loops, so that the first visitor does not wait for them."""
    flat = np.ones((1, SIDE, SIDE), np.float32)
    similarity(flat, thin(flat))


def find_pose(probe: Plane, reference: Plane) -> tuple[complex, complex]:
    """The reference's cell z, counted from the middle, lies at pose × z + shift in the probe."""
    places = _best_places(_correlate(probe, reference, COARSE, REACH), MOVES)
    moved = places[:, 1] + 1j * places[:, 0]
    return 1 + np.vdot(CENTRES, moved) / np.vdot(CENTRES, CENTRES), moved.mean()


def undo(field: Plane, pose: complex, shift: complex) -> Plane:
    origin = shift + (1 - pose) * MIDDLE * (1 + 1j)
    matrix = np.array([[pose.real, -pose.imag, origin.real], [pose.imag, pose.real, origin.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.array([cv2.warpAffine(plane, matrix, (SIDE, SIDE), flags=flags) for plane in field], np.float32)


@njit(cache=True, fastmath=True)
def _correlate(probe: Plane, reference: Plane, blocks: int, reach: int) -> Plane:
    """For each block, its correlation at every shift down and across."""
    span, cells = 2 * reach + 1, SIDE // 2 // blocks
    fits = np.zeros((blocks * blocks, span * span), np.float32)
    padded = np.zeros((SIDE + span, SIDE + span), np.float32)
    strip = np.zeros((SIDE + span) * span, np.float32)
    for channel in range(len(probe)):
        padded[reach : reach + SIDE, reach : reach + SIDE] = probe[channel]
        for x in range(SIDE // 2):
            # With one column's surroundings laid end to end, a cell's every shift is one run of memory.
            for row in range(SIDE + span):
                for across in range(span):
                    strip[np.uint64(row * span + across)] = padded[row, np.uint64(2 * x + across)]
            for y in range(SIDE // 2):
                weight, fit = reference[channel, y, x], fits[y // cells * blocks + x // cells]
                run = strip[2 * y * span :]
                for shift in range(span * span):
                    fit[shift] += weight * run[shift]
    return fits.reshape(blocks * blocks, span, span)


@njit(cache=True, fastmath=True)
def _best_places(fits: Plane, moves: NDArray[np.int64]) -> NDArray[np.int64]:
    """Each block's shift, within a cell of where the best pose puts it."""
    blocks, span, margin = len(fits), fits.shape[1], np.abs(moves).max() + 1
    wide = span + 2 * margin
    padded = np.zeros((blocks, wide, wide), np.float32)
    padded[:, margin:-margin, margin:-margin] = fits
    flat, best, corner, pose = padded.reshape(blocks, -1), -np.inf, 0, 0
    total = np.zeros((span - 1) * wide + span, np.float32)
    for tried in range(len(moves)):
        total[:] = 0
        for block in range(blocks):
            run = flat[block, (margin + moves[tried, block, 0]) * wide + margin + moves[tried, block, 1] :]
            for shift in range(len(total)):
                total[shift] += run[shift]
        for shift in range(len(total)):
            if total[shift] > best and shift % wide < span:
                best, corner, pose = total[shift], shift, tried
    places = moves[pose] + np.array([corner // wide, corner % wide]) + margin
    for block in range(blocks):
        y, x = places[block]
        near = padded[block, y - 1 : y + 2, x - 1 : x + 2].argmax()
        places[block, 0], places[block, 1] = y + near // 3 - 1, x + near % 3 - 1
    return places - margin - span // 2
