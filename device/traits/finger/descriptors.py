"""What the skin looks like round each minutia, seen from the minutia: ridge flow, ridge spacing and its neighbours."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.finger.extract import Print
from device.traits.finger.ridges import at

RINGS = ((16, 8), (32, 14), (50, 18), (70, 22))  # radius in pixels, and samples
PLACES = np.concatenate([radius * np.exp(2j * np.pi * np.arange(count) / count) for radius, count in RINGS])
SPREAD = 10.0  # pixels over which a neighbour is smeared, as in a minutia cylinder code
REACH, FURTHEST = 3.5 * SPREAD, RINGS[-1][0]  # pixels: of a smeared neighbour, and of the places


@dataclass(frozen=True, repr=False)
class Descriptors:
    """A row a minutia, a column for each of PLACES, zero where the place is off the finger."""

    seen: NDArray[np.float32]
    flow: NDArray[np.complex64]
    log_period: NDArray[np.float32]
    neighbours: NDArray[np.complex64]


@dataclass(frozen=True, repr=False)
class Likeness:
    """How alike the surroundings are, for each minutia of one print and each of another, over the places both see."""

    flow: NDArray[np.floating]
    period: NDArray[np.floating]
    neighbours: NDArray[np.floating]

    def log_odds(self, flow: float, period: float, neighbours: float) -> NDArray[np.float64]:
        """Roughly the log odds that two minutiae are the same one, given a weight for each of the three measures."""
        return np.maximum(flow * self.flow + period * self.period + neighbours * self.neighbours, -6, dtype=np.float64)


def describe(finger: Print) -> Descriptors:
    minutiae = finger.minutiae
    centre, facing = minutiae[:, 0] + 1j * minutiae[:, 1], np.exp(1j * minutiae[:, 2])
    places = centre[:, None] + facing[:, None] * PLACES
    points = np.dstack([places.real, places.imag])
    seen = (at(finger.clarity, points) > 0).astype(np.float32)
    return Descriptors(
        seen,
        (seen * np.exp(2j * (at(finger.flow, points) - minutiae[:, 2:3]))).astype(np.complex64),
        seen * at(np.log(finger.period / np.float32(9)), points),
        (seen * _neighbours(places, centre, facing * minutiae[:, 3]) * facing.conj()[:, None]).astype(np.complex64),
    )


@njit(cache=True, fastmath=True)
def _neighbours(places: NDArray, centres: NDArray, weights: NDArray) -> NDArray[np.complex128]:
    """At each place round each minutia, the sum of the other minutiae's weights, each smeared over SPREAD."""
    sums = np.zeros_like(places)
    for i in range(len(centres)):
        for j in range(len(centres)):
            if j != i and abs(centres[j] - centres[i]) < FURTHEST + REACH:
                for k in range(places.shape[1]):
                    offset = places[i, k] - centres[j]
                    squared = offset.real**2 + offset.imag**2
                    if squared < REACH**2:
                        sums[i, k] += weights[j] * np.exp(-squared / (2 * SPREAD**2))
    return sums


def compare(a: Descriptors, b: Descriptors) -> Likeness:
    shared = a.seen @ b.seen.T
    flow = (a.flow @ b.flow.conj().T).real - shared
    period = 2 * a.log_period @ b.log_period.T - a.log_period**2 @ b.seen.T - a.seen @ (b.log_period**2).T
    energy = np.abs(a.neighbours) ** 2 @ b.seen.T + a.seen @ (np.abs(b.neighbours) ** 2).T
    neighbours = 2 * (a.neighbours @ b.neighbours.conj().T).real / (energy + 1)
    return Likeness((flow - 0.5) / (shared + 4), (period - 0.1) / (shared + 4), neighbours)
