"""Reads a poor touch against a vault by weighing many pairings of minutiae and points, instead of trusting one.

The single best pairing of a poor touch is about half chaff: each wrong pair bends the stretch towards further wrong
ones. So pairings are drawn in proportion to their likelihood, by Gibbs sampling, and a point is believed as often as
it is paired. The stretch is integrated out, and no pairing uses two points of one group.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.base import Reading
from device.traits.finger import likeness
from device.traits.finger.chaff import GROUP
from device.traits.finger.stretch import ElasticTouch, Stretch
from device.traits.finger.warp import Floats

Numbers = NDArray[np.intp]
Table = NDArray[np.float32]

ALONG, ACROSS = 2.2, 2.0  # pixels that the same minutia moves between touches, once the stretch is known
USUAL_QUALITY = 0.8  # A minutia of lower quality moves further.
TWIST, MOST_TWIST = 0.3, 0.8  # radians
DENSITY = 1.4e-4  # minutiae that face one way and are no real point, to a square pixel
FOUND = 0.93  # the chance that a clear touch shows a real point that it covers
REACH = 7.0  # the squared standard deviations within which a point may be a minutia's partner
POSES, CHAINS, SWEEPS = 4, 8, 20
SAME_POSE = 0.7  # the share of a first guess's pairs that must be within reach
TEMPERATURE = 3.0  # nats. A chain's likelihood is only a rough measure of how much it should count.
DOUBT = 0.01  # the chance that a pair is wrong although every pairing has it
MISFIT_WEIGHT = 0.5
DISCOUNT = 0.75  # The model is surer than it should be. With this, strangers' evidence is about as high as in align.py.


class Candidates(NamedTuple):
    """The pairs of a minutia and a point that are within reach, sorted by minutia."""

    starts: Numbers
    """Where each minutia's pairs begin, and where the last one's end."""
    points: Numbers
    offsets: Floats
    """Along and across."""
    odds: Floats
    """The log odds of each pair against no pair, apart from the density of its offset."""


def read(touch: ElasticTouch, points: Floats, guesses: Sequence[Numbers]) -> Reading:
    """The points are in the order of `chaff.groups`. Each guess gives each minutia a point or -1; the best is first."""
    alike, chains = likeness.texture_evidence(touch.minutiae, points[::GROUP]), list[tuple[float, Floats]]()
    for _ in range(POSES):
        if guesses:
            pose = Pose(touch, touch.onto(points, guesses[0]), alike)
            near = [n == 0 or pose.allows(guess) for n, guess in enumerate(guesses)]
            chains += pose.sample([guess for guess, mine in zip(guesses, near, strict=True) if mine])
            guesses = [guess for guess, mine in zip(guesses, near, strict=True) if not mine]
    evidence, chances = (np.array(column) for column in zip(*chains, strict=True))
    weights = np.exp((evidence - evidence.max()) / TEMPERATURE)
    return Reading(np.log(np.tensordot(weights / weights.sum(), chances, 1)), DISCOUNT * float(evidence.max()))


class Pose:
    """The pairings that are possible with the touch laid on the vault in about one way."""

    def __init__(self, touch: ElasticTouch, stretch: Stretch, alike: Table) -> None:
        unpaired = np.log(1 - FOUND * stretch.trust).reshape(-1, GROUP)
        total = np.logaddexp.reduce(unpaired, axis=1)
        self._unpaired, self._misfit = np.exp(unpaired - total[:, None]), stretch.misfit

        quality = touch.minutiae[:, 3]
        jitter = np.outer(1 + USUAL_QUALITY - quality, [ALONG, ACROSS]) ** 2
        variance = np.diag(stretch.covariance).reshape(-1, 2) + jitter
        distance = stretch.offsets.real**2 / variance[:, :1] + stretch.offsets.imag**2 / variance[:, 1:]
        i, j = np.nonzero((distance < REACH) & (np.abs(stretch.twists) < MOST_TWIST))
        odds = np.log(quality[i] / DENSITY) + alike[i, j // GROUP] - total[j // GROUP]
        odds -= 2.5 * np.log1p((stretch.twists[i, j] / TWIST) ** 2 / 4)  # Student's t

        self._minutiae, counts = np.unique(i, return_counts=True)
        offsets = np.column_stack([stretch.offsets[i, j].real, stretch.offsets[i, j].imag])
        self._candidates = Candidates(np.append(0, np.cumsum(counts)), j.copy(), offsets, odds)
        self._numbers = np.full(distance.shape, -1)
        self._numbers[i, j] = np.arange(len(i))
        rows = np.arange(2 * len(quality)).reshape(-1, 2)[self._minutiae].ravel()
        self._covariance = stretch.covariance[np.ix_(rows, rows)].astype(np.float32)
        self._jitter = jitter[self._minutiae]

    def allows(self, guess: Numbers) -> bool:
        return bool((self._pairs(guess) >= 0).sum() > SAME_POSE * (guess >= 0).sum())

    def sample(self, guesses: Sequence[Numbers]) -> Iterator[tuple[float, Floats]]:
        """For each chain: its evidence, and the chance of each point within its group."""
        for n in range(CHAINS):
            paired, start = np.zeros(self._unpaired.size), self._pairs(guesses[n % len(guesses)])
            evidence = _run_chain(self._candidates, self._covariance, self._jitter, start, paired, SWEEPS, n)
            chances = paired.reshape(-1, GROUP)
            chances *= (1 - DOUBT) / np.maximum(chances.sum(axis=1, keepdims=True), 1)
            chances += (1 - chances.sum(axis=1, keepdims=True)) * self._unpaired
            yield evidence - MISFIT_WEIGHT * self._misfit, chances

    def _pairs(self, guess: Numbers) -> Numbers:
        """For each minutia that has candidates, the number of the one that the guess names, or -1."""
        points = guess[self._minutiae]
        return np.where(points >= 0, self._numbers[self._minutiae, points], -1)


@njit(cache=True, fastmath=True)
def _run_chain(
    candidates: Candidates, prior: Table, jitter: Floats, start: Numbers, paired: Floats, sweeps: int, seed: int
) -> float:
    """Draws each minutia's partner anew in each sweep, given all the other pairs.

    Adds to `paired` the share of the time that each point is paired, and returns the mean log likelihood ratio of the
    pairings. The first quarter of the sweeps is left out of both.
    """
    np.random.seed(seed)  # This randomness protects nothing. It is fixed, so that a touch always reads the same.
    starts, points, offsets, odds = candidates
    mean, covariance = np.zeros(len(prior), np.float32), prior.copy()
    chosen, taken = np.full(len(start), -1), np.zeros(len(paired) // GROUP, np.bool_)
    gains, weights = np.zeros(len(points)), np.zeros(len(points))
    first_counted, likelihood, total = sweeps // 4 + 1, 0.0, 0.0
    for sweep in range(sweeps + 1):
        counted = (sweep >= first_counted) / (sweeps + 1 - first_counted)
        for i in range(len(start)):
            old, new, all_weights = chosen[i], -1, 1.0
            if old >= 0:
                taken[points[old] // GROUP] = False
            x, y, xx, xy, yy = _predict(mean, covariance, jitter, offsets, i, old)
            determinant = max(xx * yy - xy * xy, 1.0)
            peak = -np.log(2 * np.pi * np.sqrt(determinant))
            for c in range(starts[i], starts[i + 1]):
                dx, dy = offsets[c, 0] - x, offsets[c, 1] - y
                gains[c] = odds[c] + peak - (yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy) / (2 * determinant)
                weights[c] = np.exp(gains[c]) if gains[c] > -7 and not taken[points[c] // GROUP] else 0.0
                all_weights += weights[c]
            drawn = np.random.random() * all_weights
            for c in range(starts[i], starts[i + 1]):
                paired[points[c]] += counted * weights[c] / all_weights
                # The first sweep only takes up the pairs that the chain starts from.
                if (0 <= drawn < weights[c]) if sweep else (c == start[i] and weights[c] > 0):
                    new = c
                drawn -= weights[c]
            chosen[i] = new
            if new >= 0:
                taken[points[new] // GROUP] = True
            for pair, sign in ((old, -1), (new, 1)):
                if pair >= 0 and new != old:
                    likelihood += sign * gains[pair]
                    for axis in range(2):
                        _observe(mean, covariance, 2 * i + axis, offsets[pair, axis], sign * jitter[i, axis])
        total += counted * likelihood
    return total


@njit(cache=True, fastmath=True, inline="always")
def _predict(
    mean: Table, covariance: Table, jitter: Floats, offsets: Floats, i: int, pair: int
) -> tuple[float, float, float, float, float]:
    """The mean and covariance of the offset of minutia i's partner, leaving out its own pair if it has one."""
    x, y, along, across = mean[2 * i], mean[2 * i + 1], jitter[i, 0], jitter[i, 1]
    xx, xy, yy = covariance[2 * i, 2 * i], covariance[2 * i, 2 * i + 1], covariance[2 * i + 1, 2 * i + 1]
    if pair < 0:
        return float(x), float(y), xx + along, float(xy), yy + across
    # With J the jitter and C the covariance, the covariance without the pair is J (J − C)⁻¹ J.
    scale = 1 / max((along - xx) * (across - yy) - xy * xy, 1e-6)
    a, b, d = (across - yy) * scale, xy * scale, (along - xx) * scale
    dx, dy = offsets[pair, 0] - x, offsets[pair, 1] - y
    left_x, left_y = offsets[pair, 0] - along * (a * dx + b * dy), offsets[pair, 1] - across * (b * dx + d * dy)
    return left_x, left_y, along * along * a, along * across * b, across * across * d


@njit(cache=True, fastmath=True)
def _observe(mean: Table, covariance: Table, row: int, value: float, noise: float) -> None:
    """A Kalman update, in place. The same observation with its noise negated takes it back."""
    column, scale = covariance[row].copy(), np.float32(1 / (covariance[row, row] + noise))
    surprise = np.float32(value - mean[row]) * scale
    for a in range(len(mean)):
        mean[a] += column[a] * surprise
        factor, line = column[a] * scale, covariance[a]
        for b in range(len(mean)):
            line[b] -= factor * column[b]
