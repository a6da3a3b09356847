"""How alike in quality two pictures of an iris are. It predicts errors, but the door does not use it."""

import cv2
import numpy as np

from device.traits.common.eye import Eye, Plane, read_at
from device.traits.common.pictures import blur
from device.traits.iris.sheet import Sheet, sheet_places

HAT_SCALES = (0.5, 1.0, 2.0)


def detail(eye: Eye, sheet: Sheet) -> Plane:
    """For each ring, the mean size of the product of three Mexican hats' responses."""
    hats = [scale**2 * cv2.Laplacian(blur(eye.matte, scale), cv2.CV_32F) for scale in HAT_SCALES]
    product = read_at(np.abs(np.prod(hats, axis=0)), sheet_places(eye))
    return (product * sheet.clear).sum(axis=1) / np.maximum(sheet.clear.sum(axis=1), 1)


def pairwise_quality(first: Plane, second: Plane) -> float:
    """From −1 to 1: the correlation of two pictures' `detail` (Nandakumar, 2008, section 3.3.2)."""
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-12))
