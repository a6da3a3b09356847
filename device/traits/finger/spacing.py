"""Checks a print's stated resolution against the distance between its ridges.

The extractor's own estimate of that distance is limited to what a real finger can have, so it cannot show that the
resolution is wrong. This one comes from the image's spectrum, and covers half to three times the usual distance.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from device.traits.base import Sample
from device.traits.finger.extract import DPI, at_500_dpi

BLOCK = 96  # pixels
MOST_BLOCKS = 24
SHORTEST, LONGEST = 3.0, 30.0  # pixels: the periods that are searched
FINEST, USUAL, WIDEST = 5.0, 9.0, 14.2
"""Ridge spacing in pixels at 500 dpi. Adults' prints measure 6.6 to 13.6, and children's are finer."""
WIDE, LARGEST_AREA = 11.5, 500.0
"""Enlarged fine ridges look like a broad finger's, but then the print covers more mm² than a fingertip does."""
FINE = 6.5
"""A resolution tag is doubted if it puts the spacing below this or above WIDE."""


def resolution_fault(sample: Sample, area: float) -> str | None:
    """Why the sample's resolution cannot be right, or None. `area` is the print's, in mm² at that resolution."""
    spacing = ridge_spacing(at_500_dpi(sample))
    if spacing is None or FINEST <= spacing <= (WIDE if area > LARGEST_AREA else WIDEST):
        return None
    apart, likely = spacing * 25.4 / DPI, round(sample.dpi * spacing / USUAL, -2)
    return (
        f"at {sample.dpi:g} dpi the ridges would be {apart:.2f} mm apart, and a finger's are about 0.45 mm, "
        f"so the resolution is wrong (it looks nearer {likely:g} dpi): "
        "give the true one with --dpi, or for the door's sensor as dpi under [reader] in settings.toml"
    )


def tag_is_doubtful(samples: Sequence[Sample]) -> bool:
    """Whether touches of one finger look more like 500 dpi than like the resolution that their files are tagged with.

    This is stricter than `resolution_fault`, because a user whose tag is right can confirm it with --dpi.
    """
    greys = [one.pixels if one.pixels.ndim == 2 else cv2.cvtColor(one.pixels, cv2.COLOR_RGB2GRAY) for one in samples]
    measured = [
        (spacing, one.dpi) for one, grey in zip(samples, greys, strict=True) if (spacing := ridge_spacing(grey))
    ]
    if not measured:
        return False
    at_500 = np.median([spacing for spacing, _ in measured])
    at_tag = np.median([spacing * DPI / dpi for spacing, dpi in measured])
    return bool(FINE <= at_500 <= WIDEST and not FINE <= at_tag <= WIDE)


def ridge_spacing(grey: NDArray) -> float | None:
    """Pixels from ridge to ridge: the median, over the blocks with most contrast, of each one's strongest wave.

    None if the image is too small to tell, or the blocks disagree, as they do where there are no clear ridges.
    """
    if min(grey.shape) < BLOCK:
        return None
    image = grey.astype(np.float32)
    detail = image - cv2.GaussianBlur(image, (0, 0), 6)
    step = max(BLOCK // 3, max(grey.shape) // 24)
    blocks = sliding_window_view(detail, (BLOCK, BLOCK))[::step, ::step].reshape(-1, BLOCK, BLOCK)
    contrast = np.abs(blocks).mean((1, 2))
    best = np.argsort(-contrast)[: np.count_nonzero(contrast >= 0.7 * contrast.max())]
    chosen = blocks[best[:: -(-len(best) // MOST_BLOCKS)]]
    power = np.abs(np.fft.rfft2(chosen * np.outer(np.hanning(BLOCK), np.hanning(BLOCK)))) ** 2
    frequency = np.hypot(np.fft.fftfreq(BLOCK)[:, None], np.fft.rfftfreq(BLOCK))
    searched = (frequency >= 1 / LONGEST) & (frequency <= 1 / SHORTEST)
    periods = 1 / frequency[searched][power[:, searched].argmax(1)]
    spacing = float(np.median(periods))
    return spacing if np.mean(np.abs(periods / spacing - 1) < 0.25) >= 0.6 else None
