"""The thief's classifiers, which tell real points from chaff. They learn from other people's vaults.

One judges each point, and the other each two points that are near. They see all that the door's own networks see
(`traits/finger/plausibility.py`), and more: further features, pairs that are further apart, and the same sensor.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from device.traits.finger import plausibility
from device.traits.finger.plausibility import Network, Table, mean_score
from device.vault.guessing import Opinion
from device.vault.sketch import SYMBOLS, Floats
from sim.bench.vault.targets import Vault

Numbers = NDArray[np.intp]

NEAR = 72.0  # pixels
FOLDS = 3
CHAFF_POINTS, CHAFF_PAIRS = 1 / 5, 1 / 100  # the shares of them that are learnt from
POINT_ODDS, PAIR_ODDS = np.log((SYMBOLS - 1) * CHAFF_POINTS), np.log((SYMBOLS**2 - 1) * CHAFF_PAIRS)
"""These turn a classifier's log odds into a log likelihood ratio, by undoing the shares of its examples."""
EPOCHS, ENSEMBLE = 9, 3


@dataclass(frozen=True, repr=False)
class Examples:
    """Rows of features, and whether each is of a real point or of two."""

    features: Table
    real: NDArray[np.bool_]

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        return cls(np.concatenate([p.features for p in parts]), np.concatenate([p.real for p in parts]))


@dataclass(frozen=True, repr=False)
class Lesson:
    """What one practice vault teaches."""

    subject: int
    points: Examples
    pairs: Examples

    @classmethod
    def of(cls, vault: Vault, random: np.random.Generator) -> Lesson:
        points = point_examples(vault, point_features, random)
        return cls(vault.subject, points, pair_examples(vault, pair_features, NEAR, random))


class Classifiers:
    """A thief's two classifiers, trained on some lessons."""

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        points = Examples.joined([lesson.points for lesson in lessons])
        self._points = HistGradientBoostingClassifier(max_iter=80, max_leaf_nodes=16, min_samples_leaf=200)
        self._points.set_params(early_stopping=False, random_state=0).fit(points.features, points.real)
        self._pairs = fit_ensemble(Examples.joined([lesson.pairs for lesson in lessons]), (56, 24), EPOCHS, PAIR_ODDS)

    def opinion(self, points: Floats) -> Opinion:
        single = self._points.decision_function(point_features(points, np.arange(len(points)))) + POINT_ODDS
        first, second = plausibility.near_pairs(points, NEAR)
        paired = np.zeros((len(points), len(points)), np.float32)
        paired[first, second] = mean_score(self._pairs, pair_features(points, first, second))
        paired[second, first] = mean_score(self._pairs, pair_features(points, second, first))
        return Opinion(single.astype(np.float32), (paired + paired.T) / 2)


def by_fold(lessons: Sequence[Lesson]) -> Callable[[Vault], Opinion]:
    """Judges each vault by classifiers that never saw its finger."""
    folds = [Classifiers([one for one in lessons if one.subject % FOLDS != fold]) for fold in range(FOLDS)]
    return lambda vault: folds[vault.subject % FOLDS].opinion(vault.points)


def fit_ensemble(examples: Examples, hidden: tuple[int, ...], epochs: int, shift: float) -> list[Network]:
    return [_fit_network(examples, hidden, epochs, shift, seed) for seed in range(ENSEMBLE)]


def _fit_network(examples: Examples, hidden: tuple[int, ...], epochs: int, shift: float, seed: int) -> Network:
    """The step is made small for the last third of the epochs, so that the weights settle."""
    batch = min(512, max(len(examples.real) // 50, 1))
    model = MLPClassifier(hidden, alpha=0.04, batch_size=batch, warm_start=True, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for step, count in ((0.005, epochs - epochs // 3), (0.0007, epochs // 3)):
            model.set_params(learning_rate_init=step, max_iter=count).fit(examples.features, examples.real)
    model.intercepts_[-1] += shift
    return Network(list(zip(model.coefs_, model.intercepts_, strict=True)))


def point_examples(vault: Vault, features: Callable[[Floats, Numbers], Table], random: np.random.Generator) -> Examples:
    rows = np.flatnonzero(vault.real | (random.random(len(vault.real)) < CHAFF_POINTS))
    return Examples(features(vault.points, rows), vault.real[rows])


def pair_examples(
    vault: Vault, features: Callable[[Floats, Numbers, Numbers], Table], reach: float, random: np.random.Generator
) -> Examples:
    """Each pair comes in one of its two orders, at random."""
    pairs = np.column_stack(plausibility.near_pairs(vault.points, reach))
    pairs = pairs[vault.real[pairs].all(axis=1) | (random.random(len(pairs)) < CHAFF_PAIRS)]
    first, second = random.permuted(pairs, axis=1).T.copy()
    return Examples(features(vault.points, first, second), vault.real[first] & vault.real[second])


def point_features(points: Floats, rows: Numbers) -> Table:
    place, facing = points[:, 0] + 1j * points[:, 1], np.exp(1j * points[:, 2])
    local = ((place - place[rows, None]) * facing[rows, None].conj()).astype(np.complex64)
    relative = (facing * facing[rows, None].conj()).astype(np.complex64)
    apart = np.abs(local)
    apart[np.arange(len(rows)), rows] = 1e3
    alone = np.column_stack([plausibility.point_features(points), plausibility.shape(points), facing.real, facing.imag])
    return np.column_stack([alone[rows], *_surrounded(local, apart, relative)]).astype(np.float32)


def pair_features(points: Floats, first: Numbers, second: Numbers) -> Table:
    """The door's features; and of each point, its place and the one ripple of its texture that those leave out."""
    ripple, alone = plausibility.ripple(points), plausibility.point_features(points)
    zigzag = np.angle(ripple[:, ::2].sum(axis=1) * ripple[:, 1::2].sum(axis=1).conj())
    own = np.column_stack([zigzag, alone[:, :3]]).astype(np.float32)
    return np.column_stack([plausibility.pair_features(points, alone, first, second), own[first], own[second]])


def _surrounded(local: NDArray, apart: NDArray, relative: NDArray) -> list[Floats]:
    """The nearest points either way, and at four scales the crowd and a plane fitted to the flow."""
    same, tilt = relative.real > 0, np.angle(relative**2) / 2
    columns = [near for side in (same, ~same) for near in np.sort(np.where(side, apart, 1e3), axis=1)[:, :2].T]
    basis = np.stack([np.ones_like(tilt), local.real, local.imag], axis=-1)
    for scale in (8, 13, 20, 35):
        weight = np.exp(-0.5 * np.minimum(apart / scale, 8) ** 2)
        weighted = (basis * weight[..., None]).transpose(0, 2, 1)
        plane = np.linalg.solve(weighted @ basis + np.diag([0.1, 20, 20]), weighted @ tilt[..., None])[..., 0]
        off, bending, fanning = plane.T
        lopsided = np.abs((weight * local).sum(1)) / (weight.sum(1) + 0.1)
        columns += [np.abs(off), np.abs(bending), fanning, lopsided, (weight * same).sum(1), (weight * ~same).sum(1)]
    return columns
