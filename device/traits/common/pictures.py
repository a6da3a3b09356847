"""Image helpers that the camera-based traits share."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Unusable


def blur(plane: NDArray[Any], sigma: float) -> NDArray[np.float32]:
    return np.asarray(cv2.GaussianBlur(plane.astype(np.float32), (0, 0), sigma), np.float32)


def worst_quality(checks: Iterable[tuple[Any, float, float, str]]) -> float:
    """The lowest quality among the checks.

    Each check is (measured, limit, ample, advice), and scores from 0 at its limit to 1 when ample. Raises Unusable,
    with the advice, for a check that is past its limit.
    """
    quality = 1.0
    for measured, limit, ample, advice in checks:
        quality = min(quality, float((measured - limit) / (ample - limit)))
        if quality < 0:
            raise Unusable(advice)
    return quality
