"""Finds a probe's minutiae among a vault's points, with no helper data but the points themselves."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.base import Selection
from device.traits.finger import pose
from device.traits.finger.ridges import CELL, Plane, at
from device.traits.finger.texture import PHASES
from device.traits.finger.warp import Floats, Skin, Warp, grow_each, shortlists

SKIN = Skin(jitter=2.1, strain=0.055, bulge=6.0, width=75.0)
SEEDS = 32
SAME_PAIRING = 0.75  # the share of their pairs that two pairings have in common
TWIST = 0.15  # radians between the directions of a minutia and of its vault point
DENSITY = 2e-4  # minutiae that face one way, to a square pixel
FOUND = 0.9  # the chance that a clear touch shows a real point that it covers
MOST_MINUTIAE = 64
MOST_POINTS = 32
MOST_TURN = 1.0  # radians
IN_VAULT = 0.8  # the chance that a true minutia is one of the real points
RINGS = ((24, 8), (48, 14), (76, 18))  # radius in pixels, and samples
PLACES = np.concatenate([radius * np.exp(2j * np.pi * np.arange(count) / count) for radius, count in RINGS])


@dataclass(frozen=True, repr=False)
class Query:
    """A probe, with what is worked out once for its alignment with any vault."""

    minutiae: Floats
    prior: Floats
    surroundings: NDArray[np.complex64]
    trust: Plane


def query(minutiae: Floats, flow: Plane, trust: Plane) -> Query:
    """`flow` is smoothed as a vault's is, and zero off the finger."""
    minutiae = minutiae[:MOST_MINUTIAE]
    surroundings = _surroundings(minutiae, flow.astype(np.complex64), CELL)
    return Query(minutiae, SKIN.prior(minutiae), surroundings, trust)


@dataclass(frozen=True, repr=False)
class Pairing:
    """One way to lay a probe on a vault's points."""

    partner: NDArray[np.intp]
    """For each of the probe's minutiae, the vault point that it is taken for, or -1."""
    evidence: float


class Alignment:
    """The search for a probe among one vault's points. Each pairing is grown from one likely pair, its seed."""

    def __init__(self, probe: Query, points: Floats) -> None:
        self._probe, self._points = probe, points
        minutiae = probe.minutiae
        flow_alike = _flow_evidence(probe.surroundings, _surroundings(points, pose.flow_of(points), pose.SQUARE))
        self._texture = _texture_evidence(minutiae[PHASES], points[PHASES])
        plain = np.log(IN_VAULT * minutiae[:, 3:4]) - _log_crowding(points) + self._texture
        self._affinity = plain + 0.3 * np.minimum(flow_alike, 1)
        facing = np.exp(1j * minutiae[:, 2:3]) * np.exp(-1j * points[:, 2])
        self._merit = np.where(facing.real > np.cos(MOST_TURN), plain + 3 * flow_alike, -np.inf).ravel()
        self._listed = shortlists(plain + flow_alike, facing.real > np.cos(MOST_TURN + 0.3))

    @cached_property
    def best(self) -> Pairing:
        """The best pairing that a quick search finds."""
        return self.pairings(SEEDS, 1)[0]

    def pairings(self, seeds: int, most: int) -> list[Pairing]:
        """The best pairings that differ from each other in a good part of their pairs, best first."""
        chosen = np.argpartition(-self._merit, min(seeds, len(self._merit)) - 1)[:seeds]
        chosen, minutiae, prior = chosen[np.argsort(-self._merit[chosen])], self._probe.minutiae, self._probe.prior
        partners, evidence = grow_each(minutiae, prior, self._points, self._affinity, self._listed, chosen, 1.0)
        found, left = list[Pairing](), np.argsort(-evidence)
        while len(left) and len(found) < most:
            partner = partners[left[0]]
            found.append(Pairing(partner, float(evidence[left[0]])))
            paired = partner >= 0
            left = left[(partners[left][:, paired] == partner[paired]).mean(axis=1) < SAME_PAIRING]
        return found

    def selection(self, pairing: Pairing) -> Selection:
        """The likeliest real points, for a vault of format 1. Each minutia shares its chance among those near it."""
        minutiae = self._probe.minutiae
        i, j, density, twist = self._neighbours(pairing)
        ratio = density * np.exp(self._affinity[i, j] - (twist / 0.3) ** 2 / 2)
        share = ratio / (np.bincount(i, ratio, len(minutiae)) + 1 - IN_VAULT * minutiae[:, 3])[i]
        odds = np.zeros(len(self._points))
        np.maximum.at(odds, j, share)
        chosen = np.argsort(-odds)[: min(MOST_POINTS, np.count_nonzero(odds))]
        return Selection(chosen, np.zeros(len(chosen), np.uint16), odds[chosen], pairing.evidence)

    def beliefs(self, pairing: Pairing) -> Floats:
        """For each vault point, the log likelihood ratio that it is real.

        A point gains if a minutia with its texture lies there, and loses if the probe shows that place clearly and
        has no minutia there. So a touch says something even about a group whose real point it does not cover.
        """
        minutiae, paired = self._probe.minutiae, pairing.partner >= 0
        i, j, density, twist = self._neighbours(pairing)
        aligned = (1 + (twist / TWIST) ** 2 / 4) ** -2.5  # Student's t
        ratio = minutiae[i, 3] * density / DENSITY * np.exp(self._texture[i, j]) * aligned
        on_probe = Warp.through(self._points[pairing.partner[paired]], minutiae[paired])(self._points[:, :3])
        return np.log(1 - FOUND * at(self._probe.trust, on_probe) + np.bincount(j, ratio, len(self._points)))

    def _neighbours(self, pairing: Pairing) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats, Floats]:
        """Places each minutia by all the other pairs, and lists the vault points near that place.

        Returns the numbers of the minutiae and of the points, the probability density of each minutia at its point,
        and the angle between their directions.
        """
        minutiae, prior, points, partner = self._probe.minutiae, self._probe.prior, self._points, pairing.partner
        paired = np.flatnonzero(partner >= 0)
        source, target = minutiae[:, 0] + 1j * minutiae[:, 1], points[:, 0] + 1j * points[:, 1]
        turn = np.angle(np.exp(1j * (points[partner[paired], 2] - minutiae[paired, 2])).sum())
        precision, cross = np.linalg.inv(prior[np.ix_(paired, paired)]), prior[:, paired]
        weights = precision @ (target[partner[paired]] - source[paired] * np.exp(1j * turn))
        expected = source * np.exp(1j * turn) + cross @ weights
        variance = np.diag(prior) - ((cross @ precision) * cross).sum(1)
        # A paired minutia is left out of its own prediction: with K the prior, variance 1 / K⁻¹ᵢᵢ.
        variance[paired] = 1 / np.diag(precision)
        expected[paired] = target[partner[paired]] - weights * variance[paired]

        i, j = np.nonzero(
            (abs(expected.real[:, None] - target.real) < 16) & (abs(expected.imag[:, None] - target.imag) < 16)
        )
        density = np.exp(-(np.abs(expected[i] - target[j]) ** 2) / (2 * variance[i])) / (2 * np.pi * variance[i])
        return i, j, density, np.angle(np.exp(1j * (points[j, 2] - minutiae[i, 2] - turn)))


@njit(cache=True, fastmath=True)
def _surroundings(points: Floats, flow: NDArray[np.complex64], square: int) -> NDArray[np.complex64]:
    """The flow at PLACES round each point, as seen from the point; zero off the finger."""
    seen = np.zeros((len(points), len(PLACES)), np.complex64)
    for i in range(len(points)):
        facing = np.exp(1j * points[i, 2])
        for k in range(len(PLACES)):
            place = (complex(points[i, 0], points[i, 1]) + facing * PLACES[k]) * (1 / square)
            if 0 <= place.imag < flow.shape[0] and 0 <= place.real < flow.shape[1]:
                seen[i, k] = flow[int(place.imag), int(place.real)] * (facing * facing).conjugate()
    return seen


def _texture_evidence(a: Floats, b: Floats) -> Floats:
    """The log likelihood ratio that two rows of phases are one minutia's, whatever shift the vault has given them."""
    agreement = np.exp(1j * a) @ np.exp(-1j * b).T
    return np.maximum(0.15 * (agreement.real**2 + agreement.imag**2) - 2.9, -2.5)


def _flow_evidence(a: NDArray[np.complex64], b: NDArray[np.complex64]) -> NDArray[np.float32]:
    """Minus the log of the flows' circular variance, over what the same skin usually shows."""
    shared = np.abs(a) @ np.abs(b).T
    return -np.log((shared - np.abs(a.conj() @ b.T) + 0.18) / (shared + 6) / 0.05)


@njit(cache=True, fastmath=True)
def _log_crowding(points: Floats) -> Floats:
    """Round each point, the density of others that face its way. The points are sorted by y."""
    crowd, reach = np.full(len(points), 0.5), 30.0
    cos, sin = np.cos(points[:, 2]), np.sin(points[:, 2])
    for i in range(len(points)):
        for j in range(i + 1, len(points)):
            if points[j, 1] - points[i, 1] > reach:
                break
            near = 1 - ((points[i, 0] - points[j, 0]) ** 2 + (points[i, 1] - points[j, 1]) ** 2) / reach**2
            if near > 0 and cos[i] * cos[j] + sin[i] * sin[j] > 0:
                crowd[i] += near
                crowd[j] += near
    return np.log(crowd / (np.pi * reach**2 / 2))
