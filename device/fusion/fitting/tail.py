"""Fits the tail of the strangers' scores, from which rare false accepts are extrapolated."""

import numpy as np

from device.fusion.density import Floats, Tail

TAIL_SHARE = 0.01
TAIL_MARGIN = 1.25


def fit_tail(scores: Floats) -> Tail:
    """Fits an exponential to the top 1% of scores, with its scale raised to a 95% upper bound and then by a margin."""
    start = float(np.quantile(scores, 1 - TAIL_SHARE))
    excess = scores[scores > start] - start
    scale = float(excess.mean() * (1 + 1.645 / np.sqrt(len(excess)))) * TAIL_MARGIN
    return Tail(start=round(start, 4), mass=TAIL_SHARE, scale=round(scale, 5))
