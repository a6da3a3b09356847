"""The phase of the ridge wave at six places round a minutia: a small descriptor that is unrelated to where it lies.

The places are scaled to the local ridge period, so the phases do not tell how broad the ridges are.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.finger.ridges import Plane

Floats = NDArray[np.float64]

PERIOD = 9.5
PLACES = 14 * np.exp(2j * np.pi * (np.arange(6) + 0.5) / 6)
PHASES = np.s_[..., 4 : 4 + len(PLACES)]  # their columns in a row of minutiae
_GRID = (np.arange(-22, 23, 2) + 1j * np.arange(-22, 23, 2)[:, None]).ravel()
_GABOR = np.exp(-(np.abs(_GRID[:, None] - PLACES) ** 2) / (2 * 4**2) - 2j * np.pi * _GRID.imag[:, None] / PERIOD)


def phases(enhanced: Plane, place: NDArray, facing: NDArray, period: Floats) -> Floats:
    grid = (place[:, None] + (facing * period / PERIOD)[:, None] * _GRID).astype(np.complex64)
    patches = cv2.remap(enhanced, grid.real.copy(), grid.imag.copy(), cv2.INTER_LINEAR)
    return np.angle(patches @ _GABOR)


def turned(angles: Floats, by: Floats) -> Floats:
    """The phases as they read when each minutia's direction is turned a little."""
    return angles + 2 * np.pi / PERIOD * by[:, None] * PLACES.real


def evidence(a: Floats, b: Floats) -> Floats:
    """The log likelihood ratio that each row of phases in a and each in b are one minutia's.

    A logistic regression on the FVC sets. Most of the weight is on the second term, which a common shift of phase
    leaves alone: a pixel's error across the ridges is 0.7 radians.
    """
    agreement = np.exp(1j * a) @ np.exp(-1j * b).T
    return 0.18 * agreement.real + 0.73 / len(PLACES) * (agreement.real**2 + agreement.imag**2) - 2.86
