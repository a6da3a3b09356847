"""Dynamic time warping, weighted by how far the path strays from the diagonal."""

from __future__ import annotations

import numpy as np
from numba import njit

from device.traits.common.syndrome import Floats


@njit(cache=True)
def dissimilarity(probe: Floats, reference: Floats, area_power: float) -> float:
    """The least cost of a path, times the nodes between it and the diagonal, the diagonal's own included.

    Both have one length. Each factor is divided by that, so without warping this is the mean distance. The area is
    raised to `area_power`, which is 1 in the published measure.
    """
    length = len(probe)
    cost = np.full((length + 1, length + 1), np.inf)
    cost[0, 0] = 0
    for i in range(length):
        for j in range(length):
            square = 0.0
            for axis in range(probe.shape[1]):
                square += (probe[i, axis] - reference[j, axis]) ** 2
            cost[i + 1, j + 1] = np.sqrt(square) + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    first, last = np.arange(length + 1), np.arange(length + 1)  # each row's nodes, from the diagonal out to the path
    i = j = length
    while i > 0:
        first[i], last[i] = min(first[i], j), max(last[i], j)
        if cost[i - 1, j - 1] <= min(cost[i - 1, j], cost[i, j - 1]):
            i, j = i - 1, j - 1
        elif cost[i - 1, j] <= cost[i, j - 1]:
            i -= 1
        else:
            j -= 1
    return ((last - first + 1)[1:].sum() / length) ** area_power * cost[length, length] / length
