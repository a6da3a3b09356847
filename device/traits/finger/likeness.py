"""Judges whether a touch's minutia has the texture of a vault's group, with a small neural network.

All minutiae have much the same spiral of phase, so plain agreement says little. The network knows which departures
from the spiral recur between touches, and which are rare. `sim/bench/vault/fitting.py` fits it.
"""

import numpy as np

from device.traits.finger import plausibility
from device.traits.finger.plausibility import Table
from device.traits.finger.texture import PHASES, PLACES
from device.traits.finger.warp import Floats

TWO_PLACES = np.triu_indices(len(PLACES), 1)


def texture_evidence(minutiae: Floats, points: Floats) -> Table:
    """[minutia, point]: the log likelihood ratio that they are one minutia, by their textures alone."""
    return plausibility.mean_score(plausibility.networks()["texture"], features(minutiae, points))


def features(minutiae: Floats, points: Floats) -> Table:
    """[minutia, point, feature]. None depends on the shift that the vault has given a texture's phases."""
    ours, theirs = (np.exp(1j * rows[PHASES]).astype(np.complex64) for rows in (minutiae, points))
    differences = ours[:, None] * theirs.conj()
    common = differences.mean(axis=2, keepdims=True)
    agreement = np.abs(common) ** 2
    own, other = _alone(minutiae)[:, None], _alone(points)[None]
    columns = [
        agreement,
        np.log(1.01 - agreement),
        (differences[..., TWO_PLACES[0]] * differences[..., TWO_PLACES[1]].conj()).real,
        np.abs(np.angle(differences * common.conj())),
        np.abs(own - other),
        *np.broadcast_arrays(own, other),
        np.broadcast_to(minutiae[:, None, 3:4], agreement.shape),
    ]
    return np.concatenate(columns, axis=2, dtype=np.float32)


def _alone(points: Floats) -> Floats:
    """The shape of each texture's wave, and how close it is to a plain spiral."""
    return np.column_stack([plausibility.shape(points), np.abs(plausibility.ripple(points).mean(axis=1))])
