"""Tells how a camera is mounted, from a frame with a face in it."""

import numpy as np

from device.traits.face.detectors import HogDetector
from device.traits.face.finder import working_picture
from device.traits.face.light import SHADOW_GAMMA, Image, lighten

LEAST_CLARITY = 0.6
LEAST_LEAD = 0.3
"""How much clearer the face must be at one rotation than at any other."""


def detect_rotation(frame: Image) -> int | None:
    """The clockwise turn that makes the face upright: 0, 90, 180 or 270 degrees. None if no face shows which.

    For a frame that was taken with `rotation = 0`, this is the camera's `rotation` setting. It uses the HOG detector,
    which needs no model file and, unlike YuNet, finds only upright faces.
    """
    detector, picture = HogDetector(), lighten(working_picture(frame), SHADOW_GAMMA)
    clarity = {}
    for degrees in (0, 90, 180, 270):
        turned = np.ascontiguousarray(np.rot90(picture, -degrees // 90))
        clarity[degrees] = max((found.clarity for found in detector.detect(turned)), default=0.0)
    best, second, *_ = sorted(clarity, key=clarity.__getitem__, reverse=True)
    return best if clarity[best] >= max(LEAST_CLARITY, clarity[second] + LEAST_LEAD) else None
