"""The rectangle round an eye: centred on the iris, and sized by it."""

import numpy as np
from numpy.typing import NDArray

from device.traits.common.eye import Eye

HALF_WIDTH, ABOVE, BELOW = 2.6, 2.0, 1.5  # in radii of the iris


def places(eye: Eye, rows: int, columns: int) -> NDArray[np.complexfloating]:
    grid = np.linspace(-HALF_WIDTH, HALF_WIDTH, columns) + 1j * np.linspace(-ABOVE, BELOW, rows)[:, None]
    return complex(eye.limbus.x, eye.limbus.y) + eye.limbus.radius * grid
