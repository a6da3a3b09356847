"""Judges, from a vault's points alone, which of them look like one finger's minutiae.

Chaff hides single points well, and pairs less well. Two real minutiae are never very close, and two that are near lie
on the same ridges, so each shows in the other's texture. Small neural networks score each point and each near
pair, as log likelihood ratios of real against chaff.

A thief can do this too, so enrolment uses the scores to estimate a vault's strength. The door uses them to complete a
word of which a touch shows too little. Records do not depend on the networks, which may be fitted again at any time
by `sim/bench/vault/fitting.py`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.traits.finger import pose
from device.traits.finger.chaff import GROUP
from device.traits.finger.ridges import CELL, at, blur, depth
from device.traits.finger.texture import PHASES, PLACES
from device.traits.finger.warp import Floats

Table = NDArray[np.float32]

NETWORKS = Path(__file__).with_name("plausibility.json")
NEAR = 56.0  # pixels
FLOW_COLUMNS = slice(3, 11)  # of a point's features
SPIN = 1
"""Which way the ridge wave's phase winds round a minutia."""


@dataclass(frozen=True, repr=False)
class Network:
    """A multilayer perceptron with rectified hidden layers and one output."""

    layers: list[tuple[Table, Table]]
    """The weights and biases of each."""

    def __call__(self, features: Table) -> Table:
        for weights, biases in self.layers[:-1]:
            features = features @ weights
            features += biases
            np.maximum(features, 0, out=features)
        weights, biases = self.layers[-1]
        return (features @ weights + biases)[..., 0]


@cache
def networks() -> dict[str, list[Network]]:
    """Several of each kind, fitted apart. The mean of their scores is less noisy than any one."""
    return {
        name: [Network([(np.array(w, np.float32), np.array(b, np.float32)) for w, b in layers]) for layers in fitted]
        for name, fitted in json.loads(NETWORKS.read_text()).items()
    }


def mean_score(ensemble: Sequence[Network], features: Table) -> Table:
    return np.mean([network(features) for network in ensemble], axis=0)


def scores(points: Floats) -> tuple[Table, Table]:
    """The score of each point, and of each two. The points are in the order of `chaff.groups`."""
    alone, (first, second) = point_features(points), near_pairs(points, NEAR)
    pairs = mean_score(networks()["paired"], pair_features(points, alone, first, second))
    paired = np.zeros((len(points), len(points)), np.float32)
    paired[first, second] = paired[second, first] = pairs
    return mean_score(networks()["single"], alone), paired


def point_features(points: Floats) -> Table:
    """Where each point lies on the finger, how the ridges bend and fan out there, and whether its texture agrees."""
    flow, on_map = pose.flow_of(points), points[:, :2] * CELL / pose.SQUARE
    facing, place = np.exp(1j * points[:, 2]), points[:, 0] + 1j * points[:, 1]
    from_middle = (place - place.mean()) / np.std(place)
    columns = [np.abs(from_middle), from_middle.imag, at(depth(flow != 0), on_map) / 20]
    _, fanned, _, bent = shape(points).T
    for smoothing in (0.5, 2.0):
        smooth = blur(flow.real.copy(), smoothing) + 1j * blur(flow.imag.copy(), smoothing)
        down, across = (at((np.gradient(smooth, axis=axis) * smooth.conj()).imag, on_map) for axis in (0, 1))
        turning = 6 * (across + 1j * down) * facing.conj()
        columns += [turning.imag, np.abs(turning.real), bent * np.sign(turning.real), np.abs(at(smooth, on_map))]
    features = np.column_stack([*columns, fanned]).reshape(-1, GROUP, len(columns) + 1)
    # A point competes only with its own group, so what counts most is how it differs from them.
    differences = features - features.mean(axis=1, keepdims=True)
    return np.concatenate([features, 2 * differences[..., :-1]], axis=2).reshape(len(points), -1).astype(np.float32)


@njit(cache=True)
def near_pairs(points: Floats, reach: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each two points of different groups that lie within reach of each other, once."""
    x, y = points[:, 0].copy(), points[:, 1].copy()
    near = np.zeros((len(points), len(points)), np.bool_)
    for a in range(len(points)):
        for b in range(a - a % GROUP):
            near[a, b] = (x[a] - x[b]) ** 2 + (y[a] - y[b]) ** 2 < reach**2
    first, second = np.nonzero(near)
    return first, second


def pair_features(points: Floats, alone: Table, first: NDArray[np.intp], second: NDArray[np.intp]) -> Table:
    """How two points lie to each other, whether each shows in the other's texture, and the flow at each.

    `alone` holds the points' own features. The size of the finger is given too, as it sets how near real points lie.
    """
    place, facing = points[:, 0] + 1j * points[:, 1], np.exp(1j * points[:, 2])
    together = _pair_features(place, facing, ripple(points), shape(points), first, second)
    flow, size = np.ascontiguousarray(alone[:, FLOW_COLUMNS]), np.full((len(first), 1), np.std(place) / 30 - 3)
    return np.concatenate([together, flow[first], flow[second], size], axis=1, dtype=np.float32)


def shape(points: Floats) -> Floats:
    """How each texture's wave is squeezed, fanned out, tilted and bent. A mirror turns the last two round."""
    phases, unit = ripple(points), PLACES / np.abs(PLACES)
    wave = np.angle(phases * phases.sum(axis=1, keepdims=True).conj())
    return wave @ np.column_stack([unit.imag, (unit**2).imag, unit.real, (unit**2).real]) / 2


def ripple(points: Floats) -> NDArray[np.complex128]:
    """The texture's phases as unit vectors, less the spiral that every minutia has."""
    return np.exp(1j * (points[PHASES] - SPIN * np.angle(PLACES)))


@njit(cache=True, fastmath=True)
def _pair_features(
    place: NDArray, facing: NDArray, ripple: NDArray, shapes: Floats, first: NDArray, second: NDArray
) -> Table:
    features, alone = np.empty((len(first), 21), np.float32), np.abs(ripple.sum(axis=1)) / len(PLACES)
    for n in range(len(first)):
        a, b = first[n], second[n]
        b_from_a, a_from_b = (place[b] - place[a]) * np.conj(facing[a]), (place[a] - place[b]) * np.conj(facing[b])
        turn = facing[b] * np.conj(facing[a])
        side = 1.0 if turn.real > 0 else -1.0
        even_a, even_b = _evenness(ripple[a], b_from_a, side), _evenness(ripple[b], a_from_b, side)
        across = (b_from_a.imag - side * a_from_b.imag) / 2
        mirror = np.sign(across)
        row = features[n]
        row[0], row[1], row[2], row[3] = _length(b_from_a) / 10 - 2, b_from_a.real / 15, a_from_b.real / 15, side
        row[4], row[5], row[6], row[7] = abs(across) / 10, 2 * side * mirror * turn.imag, alone[a], alone[b]
        row[8], row[9], row[10] = 4 * (even_a - alone[a]), 4 * (even_b - alone[b]), 2 * abs(turn.imag)
        for start, one, beside in ((11, a, b_from_a.imag), (16, b, a_from_b.imag)):
            row[start], row[start + 1], row[start + 2] = abs(beside) / 15, shapes[one, 0], shapes[one, 1]
            row[start + 3], row[start + 4] = np.sign(beside) * shapes[one, 2], np.sign(beside) * shapes[one, 3]
    return features


@njit(cache=True, fastmath=True, inline="always")
def _evenness(ripple: NDArray, neighbour: complex, side: float) -> float:
    """How even a ripple is, from 0 to 1, once a neighbour's spiral is taken out. A real neighbour makes it more so."""
    total = 0j
    for n in range(len(PLACES)):
        away = PLACES[n] - neighbour
        total += ripple[n] * complex(away.real, -SPIN * side * away.imag) * (1 / (_length(away) + 1.0))
    return _length(total) / len(PLACES)


@njit(cache=True, fastmath=True, inline="always")
def _length(z: complex) -> float:
    return np.sqrt(z.real**2 + z.imag**2)
