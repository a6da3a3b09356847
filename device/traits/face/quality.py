"""Whether a face is large, bright and sharp enough to embed."""

import cv2
import numpy as np

from device.traits.common.pictures import worst_quality
from device.traits.face.finder import DARKEST, Face

FEATURES = np.s_[35:125, 35:115]
"""The part of a chip from the brows to the mouth."""


def assess(face: Face) -> float:
    """From 0 to 1, set by the worst fault. Raises Unusable, with advice, for a fault that is past its limit."""
    grey = cv2.cvtColor(face.chip, cv2.COLOR_RGB2GRAY)[FEATURES].astype(np.float32)
    fine, middle, coarse = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1, 2, 4))
    # Sharpness is a ratio of two octaves, and brightness is taken from the highlights, so that skin tone affects
    # neither much.
    sharpness = np.std(fine - middle) / (np.std(middle - coarse) + 1e-6)
    highlights = np.percentile(grey, 95)

    checks = (  # measured, limit, ample, advice
        (face.eye_span, 24, 48, "the face is too small: come nearer to the camera"),
        (highlights, DARKEST, 60, "the face is too dark: light it from the front"),
        (np.mean(grey >= 250), 0.6, 0.1, "the face is overexposed: step out of direct light"),
        (sharpness, 0.42, 0.55, "the face is blurred: hold still, and check that the lens is clean and in focus"),
        (face.clarity, 0, 1, "the face is unclear: uncover it and look straight at the camera"),
    )
    return worst_quality(checks)
