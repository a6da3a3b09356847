"""Measures the ridges of a grey image at 500 dpi: where they are, their orientation, their period and their clarity.

Fields that vary slowly are held on a grid of CELL pixels. Angles are in image axes (y points down), and an
orientation is the direction along the ridge, in [0, π).
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Plane = NDArray[Any]  # float32; OpenCV's stubs do not say so
Mask = NDArray[np.bool_]

CELL = 4
SHORTEST_PERIOD, LONGEST_PERIOD = 5.5, 15.0
"""Pixels from ridge to ridge. Children's are near 6, and broad fingertips' 13."""


def blur(plane: NDArray, sigma: float) -> Plane:
    return cv2.GaussianBlur(plane, (0, 0), sigma)


def to_cells(plane: NDArray) -> Plane:
    return cv2.resize(plane, (plane.shape[1] // CELL, plane.shape[0] // CELL), interpolation=cv2.INTER_AREA)


def to_pixels(cells: NDArray) -> Plane:
    return cv2.resize(cells, (cells.shape[1] * CELL, cells.shape[0] * CELL), interpolation=cv2.INTER_LINEAR)


def at(cells: NDArray, points: NDArray) -> NDArray:
    """A field's value at each row of x, y; zero beyond its edge."""
    row, column = (points[..., 1] // CELL).astype(np.intp), (points[..., 0] // CELL).astype(np.intp)
    inside = (row >= 0) & (row < cells.shape[0]) & (column >= 0) & (column < cells.shape[1])
    return cells[row * inside, column * inside] * inside


def depth(mask: Mask) -> Plane:
    """How many pixels each cell lies inside the mask's edge."""
    return cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1] * CELL


def band_pass(grey: NDArray[np.uint8]) -> tuple[Plane, Plane]:
    """The ridge signal, positive on ridges, and its RMS contrast in each cell."""
    image = grey.astype(np.float32)
    signal = to_pixels(blur(to_cells(image), 1.1)) - blur(image, 0.8)
    return signal, np.sqrt(blur(to_cells(signal * signal), 1.3))


def segment(contrast: Plane) -> Mask:
    """Cells with contrast comparable to the print's best. Two grey levels is the floor that sensor noise reaches."""
    return tidy(contrast > max(2.0, 0.2 * float(np.percentile(contrast, 97))))


def tidy(mask: Mask) -> Mask:
    """Closes creases and drops specks."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7))
    closed = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, disc)
    return cv2.morphologyEx(closed, cv2.MORPH_OPEN, disc).view(np.bool_)


def normalise(signal: Plane, contrast: Plane) -> Plane:
    """Evens out the contrast, without raising faint noise to the level of ridges."""
    return signal * to_pixels(1 / (contrast + np.float32(0.1) * contrast.max()))


def flow_vectors(signal: Plane) -> Plane:
    """The structure tensor of each cell as (cos 2θ, sin 2θ) × strength, and its trace."""
    gx, gy = cv2.Scharr(signal, cv2.CV_32F, 1, 0), cv2.Scharr(signal, cv2.CV_32F, 0, 1)
    xx, yy, xy = to_cells(gx * gx), to_cells(gy * gy), to_cells(gx * gy)
    return np.dstack([yy - xx, -2 * xy, xx + yy])


def orientation(tensor: Plane, fine: float = 1.5, coarse: float = 4.0) -> Plane:
    """The fine estimate where ridges are coherent, as round a core; the coarse one across creases and smudges."""
    near = blur(tensor, fine)
    coherence = np.hypot(near[..., 0], near[..., 1]) / (near[..., 2] + 1e-6)
    unit = near[..., :2] * (coherence / (near[..., 2] + 0.2 * near[..., 2].mean() + 1e-6))[..., None]
    flow = unit + blur(unit, coarse)
    return np.arctan2(flow[..., 1], flow[..., 0]) / 2 % np.float32(np.pi)


def ridge_period(wave: Plane, mask: Mask) -> Plane:
    """A wave of angular frequency ω has mean |∇f|² = ω² × mean f²; Sobel's kernel reads ω as 8 sin ω."""
    soft = blur(wave, 1.0)
    gx, gy = cv2.Sobel(soft, cv2.CV_32F, 1, 0), cv2.Sobel(soft, cv2.CV_32F, 0, 1)
    slope, power = blur(to_cells(gx * gx + gy * gy) * mask, 3.5), blur(to_cells(soft * soft) * mask, 3.5)
    omega = np.arcsin(np.clip(np.sqrt(slope / (power + 1e-9)) / 7.7, 0.3, 0.95))
    return np.clip(2 * np.pi / omega, SHORTEST_PERIOD, LONGEST_PERIOD).astype(np.float32)


def agreement(signal: Plane, enhanced: Plane) -> Plane:
    """The squared correlation, cell by cell, between the image and the ridges found in it: 1 is a clean print."""
    both, found, seen = (blur(to_cells(p), 1.8) for p in (signal * enhanced, enhanced * enhanced, signal * signal))
    return np.maximum(both, 0) ** 2 / ((found + 0.02) * (seen + 0.02))


def strength(enhanced: Plane) -> Plane:
    """The squared amplitude of the ridge wave in each cell, up to 1."""
    return np.minimum(2 * blur(to_cells(enhanced * enhanced), 1.8), 1)
