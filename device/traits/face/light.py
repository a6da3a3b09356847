"""Evens out the light on a face that is lit from one side.

An evenly lit face is left exactly as it is, so its embedding still fits the records that were made without this step.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]

SHADOW_GAMMA = 0.5
LEFT, RIGHT = np.s_[35:125, 30:70], np.s_[35:125, 80:120]
"""The two halves of an aligned face, from the brows to the mouth."""
EVEN, ONE_SIDED = 2.0, 5.0
"""Ratios of the two halves' brightness. The correction begins at the first, and is full from the second."""
BLACK = 2  # grey levels that are added to each half, so that the ratio of two black halves is 1


def lighten(image: Image, gamma: float) -> Image:
    """A gamma below 1 lifts the shadows, and keeps black and white."""
    return np.asarray(cv2.LUT(image, np.round(255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)), np.uint8)


def shadow_gamma(chip: Image) -> float:
    """The gamma that an aligned RGB face needs. It depends on a ratio within the face, and so not on skin tone."""
    grey = cv2.cvtColor(chip, cv2.COLOR_RGB2GRAY)
    darker, brighter = sorted(float(np.median(grey[half])) + BLACK for half in (LEFT, RIGHT))
    return float(np.interp(brighter / darker, (EVEN, ONE_SIDED), (1, SHADOW_GAMMA)))
