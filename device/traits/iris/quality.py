"""How good one picture of an iris is, and how alike in quality two are."""

from __future__ import annotations

import cv2
import numpy as np

from device.traits.common.eye import ROUND, Eye, Plane, read_at
from device.traits.common.pictures import blur, worst_quality
from device.traits.iris.sheet import Sheet, sheet_places

HAT_SCALES = (0.5, 1.0, 2.0)


def assess(eye: Eye, sheet: Sheet) -> float:
    """From 0 to 1, set by the worst fault. Raises Unusable, with advice, for a fault that is past its limit."""
    checks = (  # measured, limit, ample, advice
        (eye.limbus.radius / eye.zoom, 20, 50, "the iris is too small: come nearer to the camera"),
        (sheet.clear.mean(), 0.15, 0.65, "too little of the iris shows: open the eye wide, and take off any glasses"),
        (_focus(eye), 0.3, 0.55, "the eye is blurred: hold still, at the distance where the camera is in focus"),
    )
    return worst_quality(checks)


def detail(eye: Eye, sheet: Sheet) -> Plane:
    """For each ring, the mean size of the product of three Mexican hats' responses."""
    hats = [scale**2 * cv2.Laplacian(blur(eye.matte, scale), cv2.CV_32F) for scale in HAT_SCALES]
    product = read_at(np.abs(np.prod(hats, axis=0)), sheet_places(eye))
    return (product * sheet.clear).sum(axis=1) / np.maximum(sheet.clear.sum(axis=1), 1)


def pairwise_quality(first: Plane, second: Plane) -> float:
    """From −1 to 1: the correlation of two pictures' `detail` (Nandakumar, 2008, section 3.3.2)."""
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))


def _focus(eye: Eye) -> float:
    """The share of the rise from pupil to iris that comes within a quarter of its span, whatever the iris's texture."""
    radii = eye.pupil.radius + eye.limbus.radius * np.array([-0.1, -0.025, 0.025, 0.1])
    rings = read_at(eye.matte.astype(np.float32), np.array([eye.pupil._replace(radius=r).at(ROUND) for r in radii]))
    return float(np.median(rings[2] - rings[1]) / max(np.median(rings[3] - rings[0]), 1))
