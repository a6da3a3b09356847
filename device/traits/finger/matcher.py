"""Scores two prints. Pairs of minutiae with similar surroundings are the seeds, and a pairing is grown from each.

There are two searches. The first allows for a finger that was dragged on the glass, and its best pairings are judged
by laying one print over the other (`overlay`). If that finds any evidence, the second assumes little stretch, under
which the same pairs prove more.

The score is close to a log likelihood ratio: strangers lie round -10, and above 0 they grow about e times rarer with
each unit. The constants were tuned on the FVC sets.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.finger import overlay, texture
from device.traits.finger.descriptors import Descriptors, compare, describe
from device.traits.finger.extract import Print
from device.traits.finger.ridges import CELL, Plane
from device.traits.finger.texture import PHASES
from device.traits.finger.warp import CONCLUSIVE, DRAGGED, SUPPLE, Floats, grow, grow_each, shortlists, wrap

LOWEST = -30.0
MOST_TURN = 1.3  # radians

DRAGGED_LIKENESS = 3.0, 4.0, 7.0  # weights of flow, period and neighbours; stretch disturbs the first two most
DRAGGED_SEEDS = 40
DRAGGED_SLACK = 1.4
OVERLAID = 3  # how many of the best pairings are judged by overlaying the prints

STRAIGHT_LIKENESS = 7.0, 20.0, 2.0
STRAIGHT_SEEDS = 24
TOLL = 0.6  # nats taken off each pair, because its descriptors and its place are partly the same evidence
MISSING = 0.25  # nats for each clear minutia that the other print should have shown
SECOND_CHANCE = 0.5  # nats taken off the second search, so that two searches pass no more strangers than it alone would


@dataclass(frozen=True, repr=False)
class Prepared:
    """A print, with what every comparison needs of it."""

    print: Print
    descriptors: Descriptors
    log_crowding: Floats
    """Round each minutia, the log density of others that face its way. A pair in a crowd is more often chance."""

    @cached_property
    def straight_prior(self) -> Floats:
        return SUPPLE.prior(self.print.minutiae)

    @cached_property
    def dragged_prior(self) -> Floats:
        return DRAGGED.prior(self.print.minutiae)

    @cached_property
    def surface(self) -> overlay.Surface:
        return overlay.surface(self.print, self.log_crowding)


@dataclass(frozen=True, repr=False)
class Match:
    """The score of two prints, and the minutiae that were paired to reach it."""

    score: float
    pairs: NDArray[np.intp]
    """Rows of a minutia of the first print, and its partner in the second."""


class Candidates:
    """What both searches know of each minutia of one print and each of the other, before any are paired."""

    def __init__(self, a: Prepared, b: Prepared) -> None:
        ours, theirs = a.print.minutiae, b.print.minutiae
        self.upright = np.cos(theirs[:, 2] - ours[:, None, 2]) > np.cos(MOST_TURN)
        self._likeness = compare(a.descriptors, b.descriptors)
        self._texture = np.maximum(texture.evidence(ours[PHASES], theirs[PHASES]), -2.5)
        self._quality = 0.2 * np.log(ours[:, None, 3] * theirs[:, 3])
        self._crowding = 0.5 * (a.log_crowding[:, None] + b.log_crowding)

    def weigh(self, weights: tuple[float, float, float], seeds: int) -> tuple[Floats, Floats, NDArray[np.intp]]:
        """The log odds from the surroundings, the affinity as `grow` takes it, and the flat indices of the seeds."""
        alike = self._likeness.log_odds(*weights) + self._texture
        best_first = np.argsort(np.where(self.upright, -alike - self._quality, np.inf), axis=None)
        return alike, 0.5 * alike + self._quality - self._crowding, best_first[: min(seeds, self.upright.sum())]


def prepare(finger: Print) -> Prepared:
    m = finger.minutiae
    near = np.exp(-((m[:, None, 0] - m[:, 0]) ** 2 + (m[:, None, 1] - m[:, 1]) ** 2) / (2 * 25**2))
    crowding = (near * (1 + np.cos(m[:, None, 2] - m[:, 2])) / 2).sum(1) / (2 * np.pi * 25**2)
    return Prepared(finger, describe(finger), np.log(2e-4 + 0.8 * crowding))


def match(a: Prepared, b: Prepared) -> Match:
    best = Match(LOWEST, np.zeros((0, 2), np.intp))
    if not len(a.print.minutiae) or not len(b.print.minutiae):
        return best
    candidates = Candidates(a, b)
    for pairs in dragged_pairings(a, b, candidates):
        if (score := overlay.measure(a.surface, b.surface, pairs).score()) > best.score:
            best = Match(score, pairs)
    if best.score <= 0:
        return best
    straight = _straight_match(a, b, candidates)
    # The overlay is the better guard against strangers, so the second search may at most double its score.
    score = min(straight.score - SECOND_CHANCE, 2 * best.score)
    return Match(score, straight.pairs) if score > best.score else best


def dragged_pairings(a: Prepared, b: Prepared, candidates: Candidates) -> list[NDArray[np.intp]]:
    """The few distinct pairings that grow best when much stretch is allowed."""
    alike, affinity, seeds = candidates.weigh(DRAGGED_LIKENESS, DRAGGED_SEEDS)
    ours, theirs, listed = a.print.minutiae, b.print.minutiae, shortlists(affinity, candidates.upright)
    partners, evidence = grow_each(ours, a.dragged_prior, theirs, affinity, listed, seeds, DRAGGED_SLACK)
    distinct = {row.tobytes(): row for row in partners[np.argsort(-evidence - 0.5 * alike.ravel()[seeds])]}
    return [_pairs(partner) for partner in list(distinct.values())[:OVERLAID]]


def _straight_match(a: Prepared, b: Prepared, candidates: Candidates) -> Match:
    alike, affinity, seeds = candidates.weigh(STRAIGHT_LIKENESS, STRAIGHT_SEEDS)
    ours, theirs, listed = a.print.minutiae, b.print.minutiae, shortlists(affinity, candidates.upright)
    score, partner = _best_pairing(
        ours, theirs, a.straight_prior, affinity - TOLL, listed, alike, seeds, a.print.trust, b.print.trust
    )
    return Match(score, _pairs(partner))


def _pairs(partner: NDArray[np.intp]) -> NDArray[np.intp]:
    paired = np.flatnonzero(partner >= 0)
    return np.column_stack([paired, partner[paired]])


@njit(cache=True)
def _best_pairing(
    a: Floats,
    b: Floats,
    prior: Floats,
    affinity: Floats,
    listed: NDArray,
    alike: Floats,
    seeds: NDArray,
    trust_a: Plane,
    trust_b: Plane,
) -> tuple[float, NDArray[np.intp]]:
    best, best_partner = LOWEST, np.full(len(a), -1, np.intp)
    for seed in seeds:
        i, j = seed // len(b), seed % len(b)
        if best > CONCLUSIVE and best_partner[i] == j:
            continue
        turn = wrap(b[j, 2] - a[i, 2])
        partner, score = grow(a, prior, b, affinity, listed, i, j)
        score += 0.5 * alike[i, j]
        if score > best:
            paired = np.flatnonzero(partner >= 0)
            score -= MISSING * _unexplained(a, b, paired, partner[paired], turn, trust_b)
            score -= MISSING * _unexplained(b, a, partner[paired], paired, -turn, trust_a)
            if score > best:
                best, best_partner = score, partner
    return best, best_partner


@njit(cache=True)
def _unexplained(a: Floats, b: Floats, in_a: NDArray, in_b: NDArray, turn: float, trust_b: Plane) -> float:
    """How many of a's unpaired minutiae b should have shown. Each is carried over by the pair nearest to it."""
    left = np.ones(len(a), np.bool_)
    left[in_a] = False
    cos, sin, total = np.cos(turn), np.sin(turn), 0.0
    for i in np.flatnonzero(left):
        least, nearest = np.inf, 0
        for pair in range(len(in_a)):
            squared = (a[i, 0] - a[in_a[pair], 0]) ** 2 + (a[i, 1] - a[in_a[pair], 1]) ** 2
            if squared < least:
                least, nearest = squared, pair
        dx, dy = a[i, 0] - a[in_a[nearest], 0], a[i, 1] - a[in_a[nearest], 1]
        column = int((b[in_b[nearest], 0] + cos * dx - sin * dy) // CELL)
        row = int((b[in_b[nearest], 1] + sin * dx + cos * dy) // CELL)
        if 0 <= row < trust_b.shape[0] and 0 <= column < trust_b.shape[1]:
            total += a[i, 3] * trust_b[row, column]
    return total
