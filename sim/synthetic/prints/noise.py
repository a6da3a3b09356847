"""Smooth random fields and coordinate grids, for generating prints."""

import cv2
import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float32]


def smooth_noise(random: np.random.Generator, shape: tuple[int, ...], grain: float) -> Field:
    """Noise of about unit variance that changes over `grain` cells."""
    rows, columns = shape
    knots = random.standard_normal((int(rows / grain) + 2, int(columns / grain) + 2), dtype=np.float32)
    return enlarge(knots, shape)


def enlarge(field: Field, shape: tuple[int, ...], interpolation: int = cv2.INTER_CUBIC) -> Field:
    return np.asarray(cv2.resize(field, shape[::-1], interpolation=interpolation), np.float32)


def centred_grid(shape: tuple[int, int], step: int) -> tuple[Field, Field]:
    """x and y, in pixels from the middle of an image, at the middle of each of its cells of `step` pixels."""
    y, x = (np.arange((step - size) / 2, size / 2, step, dtype=np.float32) for size in shape)
    across, down = np.meshgrid(x, y)
    return across, down
