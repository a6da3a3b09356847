"""What the camera's traits share in reading a picture."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from device.traits.base import Unusable


def blur(plane: NDArray[Any], sigma: float) -> NDArray[np.float32]:
    return np.asarray(cv2.GaussianBlur(plane.astype(np.float32), (0, 0), sigma), np.float32)


def worst_quality(checks: Iterable[tuple[Any, float, float, str]]) -> float:
    """Each check is (measured, limit, ample, advice): 0 at the limit, 1 when ample. Raises Unusable past a limit."""
    quality = 1.0
    for measured, limit, ample, advice in checks:
        quality = min(quality, float((measured - limit) / (ample - limit)))
        if quality < 0:
            raise Unusable(advice)
    return quality
