"""Whether a frame is in colour, which the liveness check needs. The door process uses this, so it needs only numpy."""

import numpy as np
from numpy.typing import NDArray

ROUNDING = 2
"""The most that a grey pixel's channels differ by, after a camera's conversion from YUV."""
STRIDE = 4


def is_grey(frame: NDArray[np.uint8]) -> bool:
    """The test is strict, so that a colour camera's noise fails it even if a black and white print fills the view."""
    if frame.ndim == 2:
        return True
    pixels = frame[::STRIDE, ::STRIDE].astype(np.int16)
    return bool(np.abs(pixels[..., 1:] - pixels[..., :1]).max() <= ROUNDING)


def is_blank(frame: NDArray[np.uint8]) -> bool:
    """A frame of one shade, as in the dark, does not show whether its camera sees colour."""
    return bool(np.ptp(frame[::STRIDE, ::STRIDE]) <= ROUNDING)
