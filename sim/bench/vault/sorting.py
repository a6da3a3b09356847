"""The attack that sorts a vault's chaff from its real points, with classifiers trained on other people's vaults.

One classifier judges pairs of near points: two real minutiae share their ridges, and show in each other's texture. Its
verdicts join what can be seen of each point alone, for a second classifier.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier

from device.traits.finger.texture import PERIOD, PHASES, PLACES

Floats = NDArray[np.float64]

NEAR = 36.0  # pixels
FOLDS = 3


@dataclass(frozen=True, repr=False)
class Vault:
    points: Floats
    real: NDArray[np.bool_]
    finger: int
    """Vaults of one finger are kept in one fold."""


@dataclass(frozen=True, repr=False)
class Seen:
    points: NDArray[np.float32]
    pairs: NDArray[np.float32]
    first: NDArray[np.intp]
    second: NDArray[np.intp]


def suspicion(vaults: Sequence[Vault]) -> list[Floats]:
    """For each vault, the log odds of each point being real, by classifiers that never saw its finger."""
    seen = [_look(vault.points) for vault in vaults]
    both_real = [vault.real[s.first] & vault.real[s.second] for vault, s in zip(vaults, seen, strict=True)]
    folds = np.array([vault.finger % FOLDS for vault in vaults])
    verdicts = _cross_fit([s.pairs for s in seen], both_real, folds)
    features = [np.column_stack([s.points, *_gather(s, verdict)]) for s, verdict in zip(seen, verdicts, strict=True)]
    return _cross_fit(features, [vault.real for vault in vaults], folds)


def _cross_fit(features: Sequence[NDArray], truth: Sequence[NDArray], folds: NDArray) -> list[Floats]:
    found: dict[int, Floats] = {}
    for fold in np.unique(folds):
        x, y = (np.concatenate([rows[v] for v in np.flatnonzero(folds != fold).tolist()]) for rows in (features, truth))
        kept = y | (np.arange(len(y)) % max(1, len(y) // 200_000) == 0)
        classifier = HistGradientBoostingClassifier(learning_rate=0.07, min_samples_leaf=150, random_state=0)
        classifier.fit(x[kept], y[kept])
        shift = np.log(y[kept].mean() / (1 - y[kept].mean()))
        found |= {v: classifier.decision_function(features[v]) - shift for v in np.flatnonzero(folds == fold).tolist()}
    return [found[v] for v in range(len(features))]


def _gather(seen: Seen, log_ratios: Floats) -> list[Floats]:
    count, best = len(seen.points), np.full(len(seen.points), -3.0)
    np.maximum.at(best, seen.first, log_ratios)
    return [best, np.bincount(seen.first, np.log1p(0.08 * np.expm1(log_ratios)), count)]


def _look(points: Floats) -> Seen:
    place, facing = points[:, 0] + 1j * points[:, 1], np.exp(1j * points[:, 2])
    local = ((place - place[:, None]) * facing.conj()[:, None]).astype(np.complex64)
    relative = (facing * facing.conj()[:, None]).astype(np.complex64)
    apart = np.abs(local) + np.float32(1e3) * np.eye(len(place), dtype=np.float32)
    first, second = np.nonzero(apart < NEAR)
    alone = np.column_stack([*_placed(place, facing), *_surrounded(local, apart, relative), *_textured(points[PHASES])])
    paired = _paired(local[first, second], relative[first, second], points[first][PHASES], points[second][PHASES])
    return Seen(alone.astype(np.float32), np.column_stack(paired).astype(np.float32), first, second)


def _placed(place: NDArray, facing: NDArray) -> list[Floats]:
    middle = place - place.mean()
    return [middle.real, middle.imag, np.abs(middle), facing.real, facing.imag, (middle * facing.conj()).real]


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


def _textured(phases: Floats) -> list[Floats]:
    """How the phase steps from each place to the next, which the flow round a real point might foretell."""
    steps = np.exp(1j * (phases - np.roll(phases, 1, axis=1)))
    return list(np.angle(steps * steps.mean(axis=0).conj()).T)


def _paired(offset: NDArray, turn: NDArray, ours: Floats, theirs: Floats) -> list[Floats]:
    """The second point as seen from the first: whether its spiral shows there, and whether their waves agree."""
    side = np.sign(turn.real)[:, None]
    own = ours - np.angle(PLACES) * _spin(ours)
    bare = np.abs(np.exp(1j * own).sum(1))
    spiral = side * np.angle(PLACES - offset[:, None]) * _spin(ours)
    explained = np.abs(np.exp(1j * (own - spiral)).sum(1)) - bare

    others = offset[:, None] + turn[:, None] * PLACES
    a, b = np.divmod(np.abs(PLACES[:, None] - others[:, None]).reshape(len(offset), -1).argmin(1), len(PLACES))
    rows = np.arange(len(offset))
    between = (PLACES[a] + others[rows, b]) / 2
    travel = 2 * np.pi / PERIOD * (between.imag - side[:, 0] * ((between - offset) * turn.conj()).imag)
    clash = np.cos(travel + ours[rows, a] - side[:, 0] * theirs[rows, b])
    return [offset.real, np.abs(offset.imag), np.abs(offset), turn.real, bare, explained, clash]


def _spin(phases: Floats) -> int:
    """Which way the phase winds round a minutia."""
    return max((1, -1), key=lambda spin: np.abs(np.exp(1j * (phases - spin * np.angle(PLACES))).sum(1)).mean())
