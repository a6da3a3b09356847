"""Rates how good a picture of an iris is."""

import numpy as np

from device.traits.common.eye import ROUND, Eye, read_at
from device.traits.common.pictures import worst_quality
from device.traits.iris.sheet import Sheet


def assess(eye: Eye, sheet: Sheet) -> float:
    """From 0 to 1, set by the worst fault. Raises Unusable, with advice, for a fault that is past its limit."""
    checks = (  # measured, limit, ample, advice
        (eye.limbus.radius / eye.zoom, 20, 50, "the iris is too small: come nearer to the camera"),
        (sheet.clear.mean(), 0.15, 0.65, "too little of the iris shows: open the eye wide, and take off any glasses"),
        (_focus(eye), 0.3, 0.55, "the eye is blurred: hold still, at the distance where the camera is in focus"),
    )
    return worst_quality(checks)


def _focus(eye: Eye) -> float:
    """The pupil edge's sharpness: the share of its rise in brightness that falls in its middle quarter."""
    radii = eye.pupil.radius + eye.limbus.radius * np.array([-0.1, -0.025, 0.025, 0.1])
    rings = read_at(eye.matte.astype(np.float32), np.array([eye.pupil._replace(radius=r).at(ROUND) for r in radii]))
    return float(np.median(rings[2] - rings[1]) / max(np.median(rings[3] - rings[0]), 1))
