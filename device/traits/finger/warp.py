"""Pairs two sets of minutiae while learning how the skin was stretched between them.

The stretch is a Gaussian process: an affine part and a smooth local part. Pairing starts from one seed pair and
always takes next the pair with the most evidence, which narrows where the remaining points can lie. The evidence of
a pair is the log likelihood ratio of "the same minutia" against "whichever point happened to be near".
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

Floats = NDArray[np.float64]

TWIST = 0.16  # radians: how far the same minutia turns between touches
SHORTLIST = 48
CONCLUSIVE = 45.0  # nats of evidence for a pairing
FREE = 1e4  # the variance of the shift, which is as good as unknown


class Skin(NamedTuple):
    """How much stretch to expect, as standard deviations."""

    jitter: float
    """Pixels that the same minutia moves between touches, once the stretch is known."""
    strain: float
    """Of the affine part, which also absorbs the error in the seed's rotation."""
    bulge: float
    """Pixels of the local part."""
    width: float
    """Pixels over which the local part changes."""

    def covariance(self, a: Floats, b: Floats) -> Floats:
        """The covariance of the displacement along either axis, between each place in a and each in b."""
        squared = (a[:, None, 0] - b[:, 0]) ** 2 + (a[:, None, 1] - b[:, 1]) ** 2
        return FREE + self.strain**2 * (a[:, :2] @ b[:, :2].T) + self.bulge**2 * np.exp(-squared / (2 * self.width**2))

    def prior(self, points: Floats) -> Floats:
        """The covariance of where the points are seen in another touch, jitter included."""
        return self.covariance(points, points) + self.jitter**2 * np.eye(len(points))


SUPPLE = Skin(jitter=2.5, strain=0.09, bulge=5.0, width=50.0)
"""A finger that was put straight down."""
DRAGGED = Skin(jitter=2.5, strain=0.13, bulge=11.0, width=62.0)
"""A finger that was pushed, twisted or pressed hard after it met the glass."""


@njit(cache=True, inline="always")
def wrap(angle: float) -> float:
    return angle - 2 * np.pi * np.floor(angle / (2 * np.pi) + 0.5)


def shortlists(affinity: Floats, upright: NDArray[np.bool_]) -> NDArray[np.intp]:
    """For each source point, the target points that are worth considering."""
    most = min(SHORTLIST, affinity.shape[1])
    return np.argpartition(np.where(upright, -affinity, np.inf), most - 1, axis=1)[:, :most].copy()


@njit(cache=True)
def grow_each(
    source: Floats, prior: Floats, target: Floats, affinity: Floats, listed: NDArray, seeds: NDArray, slack: float
) -> tuple[NDArray[np.intp], Floats]:
    """Calls `grow` for each seed, which is a flat index into `affinity`. Returns a row of partners for each.

    A seed that is part of a conclusive pairing would only grow that again, and so is given a copy of it.
    """
    partners, evidence, best = np.empty((len(seeds), len(source)), np.intp), np.empty(len(seeds)), 0
    for n, seed in enumerate(seeds):
        i, j = divmod(seed, len(target))
        if n and evidence[best] > CONCLUSIVE and partners[best, i] == j:
            partner, evidence[n] = partners[best], evidence[best]
        else:
            partner, evidence[n] = grow(source, prior, target, affinity, listed, i, j, slack)
        for point in range(len(source)):
            partners[n, point] = partner[point]
        best = n if evidence[n] > evidence[best] else best
    return partners, evidence


@njit(cache=True, fastmath=True)
def grow(
    source: Floats,
    prior: Floats,
    target: Floats,
    affinity: Floats,
    listed: NDArray,
    first: int,
    second: int,
    slack: float = 1.0,
) -> tuple[NDArray[np.intp], float]:
    """Grows a pairing from source[first] = target[second]. Returns each source's partner or -1, and the evidence.

    `prior` is the Skin's, for the source. `affinity[i, j]` is the log of the chance that source i recurs as target j,
    over the density per square pixel of rival points. `listed` comes from `shortlists`. A `slack` over 1 lets a
    partner lie further from where the seed puts it, and turn further.
    """
    turn = wrap(target[second, 2] - source[first, 2])
    n = len(source)
    cos, sin = np.cos(turn), np.sin(turn)
    dx, dy = source[:, 0] - source[first, 0], source[:, 1] - source[first, 1]
    x, y = target[second, 0] + cos * dx - sin * dy, target[second, 1] + sin * dx + cos * dy
    rivals, odds, count = _candidates(
        source, target, affinity, listed, x, y, 16 + 0.3 * slack * np.hypot(dx, dy), turn, slack
    )
    variance = np.diag(prior).copy()
    factor = np.empty((n, n))  # the rows of an incremental Cholesky factor
    partner = np.full(n, -1, np.intp)
    taken = np.zeros(len(target), np.bool_)
    i, j, best, total = first, second, 0.0, 0.0
    for step in range(n):
        partner[i], taken[j] = j, True
        total += best
        row = factor[step]
        row[:] = prior[i]
        for earlier in range(step):
            weight = factor[earlier, i]
            for p in range(n):
                row[p] -= weight * factor[earlier, p]
        scale = 1 / np.sqrt(variance[i])
        miss_x, miss_y = (target[j, 0] - x[i]) * scale, (target[j, 1] - y[i]) * scale
        best, i = -0.5, -1
        for p in range(n):
            row[p] *= scale
            x[p] += row[p] * miss_x
            y[p] += row[p] * miss_y
            variance[p] -= row[p] ** 2
            if partner[p] >= 0 or count[p] == 0:
                continue
            top, choice, precision = -1e9, -1, 0.5 / variance[p]
            for c in range(count[p]):
                r = rivals[p, c]
                gain = odds[p, c] - ((target[r, 0] - x[p]) ** 2 + (target[r, 1] - y[p]) ** 2) * precision
                if gain > top and not taken[r]:
                    top, choice = gain, r
            if top - 3 > best:  # the term below is over 3
                top -= np.log(2 * np.pi * variance[p])
                if top > best:
                    best, i, j = top, p, choice
        if i < 0:
            break
    return partner, total


@njit(cache=True, fastmath=True)
def _candidates(
    source: Floats,
    target: Floats,
    affinity: Floats,
    listed: NDArray,
    x: Floats,
    y: Floats,
    reach: Floats,
    turn: float,
    slack: float,
) -> tuple[NDArray[np.intp], Floats, NDArray[np.intp]]:
    """For each source point, the target points within its reach that face its way, and their odds apart from place."""
    rivals, odds = np.empty(listed.shape, np.intp), np.empty(listed.shape)
    count, peak = np.zeros(len(source), np.intp), 0.5 - np.log(slack)
    for i in range(len(source)):
        for j in listed[i]:
            if (target[j, 0] - x[i]) ** 2 + (target[j, 1] - y[i]) ** 2 < reach[i] ** 2:
                twist = wrap(target[j, 2] - source[i, 2] - turn) / (TWIST * slack)
                if abs(twist) < 4.5:
                    rivals[i, count[i]] = j
                    odds[i, count[i]] = affinity[i, j] + peak - 2.5 * np.log1p(twist * twist / 4)  # Student's t
                    count[i] += 1
    return rivals, odds, count


def rigid_turn(source: Floats, target: Floats) -> float:
    """The rotation that best takes each row of x, y, direction to its partner."""
    a, b = (p[:, 0] + 1j * p[:, 1] for p in (source, target))
    by_place = ((b - b.mean()) * (a - a.mean()).conj()).sum() / 30**2
    return float(np.angle(by_place + np.exp(1j * (target[:, 2] - source[:, 2])).sum()))


@dataclass(frozen=True, repr=False)
class Warp:
    """The most likely map from source to target, given paired points."""

    anchors: Floats
    weights: Floats
    rotation: Floats
    turn: float
    skin: Skin

    @classmethod
    def through(cls, source: Floats, target: Floats, skin: Skin = SUPPLE) -> Warp:
        """`source` and `target` are paired row by row."""
        turn = rigid_turn(source, target)
        rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        weights = np.linalg.solve(skin.prior(source), target[:, :2] - source[:, :2] @ rotation)
        return cls(source, weights, rotation, turn, skin)

    def log_likelihood(self) -> float:
        """The log density, per square pixel of each pair, of the targets' places. Both sets should be centred on 0."""
        prior = self.skin.prior(self.anchors)
        misfit = np.vdot(self.weights, prior @ self.weights) / 2
        return float(np.log(2 * np.pi * FREE) - np.linalg.slogdet(2 * np.pi * prior)[1] - misfit)

    def affine(self) -> tuple[Floats, Floats]:
        """The map without its bulges: a shift, and a matrix by which rows of x, y are multiplied."""
        return FREE * self.weights.sum(0), self.rotation + self.skin.strain**2 * self.anchors[:, :2].T @ self.weights

    def __call__(self, points: Floats) -> Floats:
        """Moves rows of x, y, direction, and keeps any further columns."""
        moved = points.copy()
        moved[:, :2] = points[:, :2] @ self.rotation + self.skin.covariance(points, self.anchors) @ self.weights
        moved[:, 2] += self.turn
        return moved

    def grid(self, xs: NDArray, ys: NDArray) -> NDArray[np.float32]:
        """Where each (x, y) of a grid goes, as an array of (rows, columns, 2). The bulge is separable."""
        across = np.exp(-((xs[:, None] - self.anchors[:, 0]) ** 2) / (2 * self.skin.width**2))
        down = np.exp(-((ys[:, None] - self.anchors[:, 1]) ** 2) / (2 * self.skin.width**2))
        weighted = (across.T[:, :, None] * self.weights[:, None]).reshape(len(self.anchors), -1)
        bulge = self.skin.bulge**2 * (down @ weighted)
        shift, linear = self.affine()
        affine = shift + xs[:, None] * linear[0] + ys[:, None, None] * linear[1]
        return (affine + bulge.reshape(len(ys), len(xs), 2)).astype(np.float32)
