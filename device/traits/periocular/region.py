"""The rectangle round an eye: centred on the iris, and sized by it."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.common.eye import Eye, Image, read_at

SIDE = 150
HALF_WIDTH, ABOVE, BELOW = 2.6, 2.0, 1.5  # in radii of the iris


def region(eye: Eye) -> Image:
    """SIDE × SIDE, median-filtered and equalised by CLAHE. Where the picture ends, its edge is repeated."""
    cut = read_at(cv2.medianBlur(eye.grey, 3), places(eye, SIDE, SIDE), cv2.BORDER_REPLICATE)
    return np.asarray(cv2.createCLAHE(2.0, (6, 6)).apply(cut), np.uint8)


def places(eye: Eye, rows: int, columns: int) -> NDArray[np.complexfloating]:
    grid = np.linspace(-HALF_WIDTH, HALF_WIDTH, columns) + 1j * np.linspace(-ABOVE, BELOW, rows)[:, None]
    return complex(eye.limbus.x, eye.limbus.y) + eye.limbus.radius * grid
