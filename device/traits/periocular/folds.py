"""Matches the directions of lid folds, lashes and brow in each small cell, after subtracting the average eye's.

A map's axes are the channel, the row and the column, and it is 0 outside the picture. Directions are doubled and
quadrupled, so that an edge counts the same whichever side is lit.
"""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from device.traits.common.eye import Eye, Plane, read_at
from device.traits.common.pictures import blur
from device.traits.periocular.region import places

CHANNELS, ROWS, COLUMNS = 4, 28, 40
CELL = 3  # pixels, at about 24 to the iris's radius
BLOCK = (7, 10)  # cells that slip together
SLIP = 2
BORDER = 6  # pixels at a picture's edge, where some cameras leave a black line


def fold_map(eye: Eye) -> Plane:
    grid = places(eye, ROWS * CELL, COLUMNS * CELL)
    light = blur(np.log(eye.matte + np.float32(10)), 0.03 * eye.limbus.radius)
    down, across = np.gradient(read_at(light, grid, cv2.BORDER_REPLICATE))
    in_view = read_at(np.pad(np.ones_like(eye.grey[BORDER:-BORDER, BORDER:-BORDER]), BORDER), grid)
    weight, angle = np.sqrt(np.hypot(across, down)) * in_view, np.arctan2(down, across)
    waves = [gain * wave(n * angle) for n, gain in ((2, 1), (4, 0.4)) for wave in (np.cos, np.sin)]
    pooled, strength = np.array([_pool(weight * wave) for wave in waves]), _pool(weight)
    return (pooled / (strength + 0.3 * strength.mean() + 1e-6) * (_pool(in_view) > 0.7)).astype(np.float32)


def mean_map(maps: Plane) -> Plane:
    """Each cell's mean over the maps that saw it."""
    return (maps.sum(axis=0) / np.maximum(_seen(maps).sum(axis=0), 1)).astype(np.float32)


def mirrored(folds: Plane) -> Plane:
    return folds[..., ::-1] * np.array([1, -1, 1, -1], np.float32)[:, None, None]


def peculiar(folds: Plane, average: Plane) -> Plane:
    return (folds - average) * _seen(folds)


def slipped(folds: Plane) -> Plane:
    """A probe's map under each small shift, as (block, shift, channel, cell)."""
    padded = np.pad(folds, ((0, 0), (SLIP, SLIP), (SLIP, SLIP)))
    return _by_block(sliding_window_view(padded, folds.shape).reshape(-1, *folds.shape))


def compare(probe: Plane, stored: Plane) -> float:
    """The mean correlation of the blocks, each at its best shift, over the cells that both pictures hold."""
    theirs = _by_block(stored[None])[:, 0]
    power, their_power = np.einsum("bscn,bscn->bsn", probe, probe), (theirs**2).sum(axis=1)[..., None]
    product = np.einsum("bscn,bcn->bs", probe, theirs)
    norms = (power @ (their_power > 0)) * ((power > 0) @ their_power)
    shared = ((power[:, power.shape[1] // 2] > 0) & (their_power[..., 0] > 0)).sum(axis=1)
    return float((product / np.sqrt(norms[..., 0] + 1e-3)).max(axis=1) @ shared / max(shared.sum(), ROWS * COLUMNS / 2))


def _pool(plane: Plane) -> Plane:
    return blur(plane, 0.6 * CELL)[CELL // 2 :: CELL, CELL // 2 :: CELL]


def _seen(folds: Plane) -> Plane:
    return np.asarray(folds.any(axis=-3, keepdims=True), np.float32)


def _by_block(maps: Plane) -> Plane:
    cut = maps.reshape(len(maps), CHANNELS, ROWS // BLOCK[0], BLOCK[0], COLUMNS // BLOCK[1], BLOCK[1])
    return cut.transpose(2, 4, 0, 1, 3, 5).reshape(-1, len(maps), CHANNELS, BLOCK[0] * BLOCK[1])
