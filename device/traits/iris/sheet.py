"""Daugman's rubber sheet: the iris unrolled to a fixed size, and a mask of what lids, lashes and highlights leave."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.common.eye import Eye, Plane, read_at
from device.traits.common.pictures import blur

Mask = NDArray[np.bool_]

RINGS, SPOKES = 32, 256
ANGLES = np.arange(SPOKES) * 2 * np.pi / SPOKES  # clockwise from the right
DEPTHS = np.linspace(0.06, 0.92, RINGS)[:, None]  # from the pupil's edge to the limbus
SELDOM_HIDDEN = (np.sin(ANGLES) > -0.1) & (np.sin(ANGLES) < 0.7)
LID_COLUMNS, LID_ROWS = 24, 64
STRAY = 3.0  # standard deviations from the iris's own shade


@dataclass(frozen=True, repr=False)
class Sheet:
    """An iris unrolled into a rectangle, with a mask of the parts that are clear."""

    texture: Plane
    """The logarithm of brightness, less the lighting and each ring's own shade."""
    clear: Mask


def unroll(eye: Eye) -> Sheet:
    places = sheet_places(eye)
    light = np.log(read_at(blur(eye.matte, 0.5), places) + np.float32(10))
    seen = read_at((~eye.highlights).astype(np.float32), places) > 0.99
    # Where a lid is depends on the iris's shade, which is best measured once the lids are known.
    clear = seen & SELDOM_HIDDEN
    for _ in range(2):
        texture, spread = _flatten(light, clear)
        stray = np.abs(texture) / (STRAY * spread)
        clear = seen & _between_lids(eye, places, np.minimum(stray, 1.5) ** 2 - 0.6) & (stray < 1.3)
    return Sheet(texture, cv2.erode(clear.view(np.uint8), np.ones((3, 3), np.uint8)) > 0)


def sheet_places(eye: Eye) -> NDArray[np.complex128]:
    return (1 - DEPTHS) * eye.pupil.at(ANGLES) + DEPTHS * eye.limbus.at(ANGLES)


def _basis() -> Plane:
    """Shade as a quartic in depth, and lighting as a slope across the eye."""
    depth, angle = np.broadcast_arrays(2 * DEPTHS - 1, ANGLES)
    slopes = [np.cos(angle), depth * np.cos(angle), np.sin(angle) * (depth + 2)]
    return np.dstack([*(depth**power for power in range(5)), *slopes]).astype(np.float32)


BASIS = _basis()


def _flatten(light: Plane, clear: Mask) -> tuple[Plane, float]:
    """The residual of a robust fit of BASIS to the brightness, and the residual's standard deviation."""
    if not clear.any():
        return light, 1.0
    basis, values = BASIS[clear], light[clear] - np.median(light[clear])
    left = values
    for _ in range(4):
        spread = 1.48 * float(np.median(np.abs(left))) + 0.005
        weighted = basis.T / (1 + (left / (2 * spread)) ** 2) ** 2
        fit = np.linalg.solve(weighted @ basis + np.eye(len(weighted), dtype=np.float32), weighted @ values)
        left = values - basis @ fit
    return (light - np.median(light[clear]) - BASIS @ fit).astype(np.float32), spread


def _parabolas() -> NDArray[np.intp]:
    """Each lid that is tried, as the row at which it crosses each column. Rows count from the limbus inwards."""
    x = np.linspace(-1, 1, LID_COLUMNS)
    shapes = itertools.product(np.linspace(-0.1, 0.95, 36), np.linspace(-0.3, 0.3, 9), (0.05, 0.15, 0.25, 0.4))
    depths = np.array([apex + tilt * x + bend * x * x for apex, tilt, bend in shapes])
    return np.rint(np.clip(depths, 0, 1.3) * LID_ROWS / 2).astype(np.intp)


PARABOLAS = _parabolas()


def _between_lids(eye: Eye, places: NDArray[np.complex128], foreign: Plane) -> Mask:
    """The mask between the lids.

    Each lid is the parabola that cuts off the most `foreign`, which is negative on the iris.
    """
    limbus = eye.limbus
    x, y = (places.real - limbus.x) / limbus.radius, (places.imag - limbus.y) / (limbus.radius * limbus.aspect)
    column = np.clip((x + 1) * LID_COLUMNS / 2, 0, LID_COLUMNS - 1).astype(np.intp)
    between = np.ones(places.shape, bool)
    for depth in (1 + y, 1 - y):
        row = np.clip(depth * LID_ROWS / 2, 0, LID_ROWS - 1).astype(np.intp)
        cells = np.bincount((row * LID_COLUMNS + column).ravel(), foreign.ravel(), LID_ROWS * LID_COLUMNS)
        cut_off = cells.reshape(LID_ROWS, LID_COLUMNS).cumsum(axis=0)
        lid = PARABOLAS[cut_off[PARABOLAS, np.arange(LID_COLUMNS)].sum(axis=1).argmax()]
        between &= row > lid[column] + 1
    return between
