"""Uniform local binary patterns (Ojala, Pietikäinen and Mäenpää, 2002), counted in a grid of blocks."""

import cv2
import numpy as np

from device.traits.common.eye import Eye, Image, Plane, read_at
from device.traits.periocular.region import places

SIDE = 150
GRID, BINS = 6, 59
REACH = 2  # pixels to a neighbour
NEIGHBOURS = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
UNIFORM = np.array([(code ^ (code >> 1 | code << 7 & 0xFF)).bit_count() <= 2 for code in range(256)])
BIN = np.where(UNIFORM, np.cumsum(UNIFORM) - 1, BINS - 1)
"""Each of the 58 patterns that change at most twice round the circle has a bin. The others share the last."""


def region(eye: Eye) -> Image:
    """The region round the eye at SIDE × SIDE, median-filtered and equalised by CLAHE."""
    cut = read_at(cv2.medianBlur(eye.grey, 3), places(eye, SIDE, SIDE), cv2.BORDER_REPLICATE)
    return np.asarray(cv2.createCLAHE(2.0, (6, 6)).apply(cut), np.uint8)


def lbp_histograms(image: Image) -> Plane:
    """36 blocks × 59 bins = 2,124 numbers. Each block's add up to 1."""
    rows, columns = image.shape
    padded, codes = np.pad(image, REACH, mode="edge"), np.zeros(image.shape, np.intp)
    for bit, (down, right) in enumerate(NEIGHBOURS):
        codes += (padded[REACH * (1 + down) :, REACH * (1 + right) :][:rows, :columns] >= image) * (1 << bit)
    block = (np.arange(rows) * GRID // rows)[:, None] * GRID + np.arange(columns) * GRID // columns
    counts = np.bincount((block * BINS + BIN[codes]).ravel(), minlength=GRID * GRID * BINS).reshape(-1, BINS)
    return (counts / counts.sum(axis=1, keepdims=True)).astype(np.float32).ravel()
