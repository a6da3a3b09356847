"""Fits the networks of `device/traits/finger/plausibility.py`: python -m sim.bench.vault.fitting DATA

They learn from every set of fingers but the held-out one: from mosaics and from single touches, whole and through each
small sensor's window. That is few fingers, so generated ones are added, and the networks are kept small.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from device.schema.samples import Sample
from device.traits.finger import chaff, plausibility
from sim.bench.common import sets
from sim.bench.vault import sorting, targets
from sim.bench.vault.sorting import PAIR_ODDS, POINT_ODDS, Examples, fit_ensemble
from sim.bench.vault.targets import Vault
from sim.synthetic.prints import Finger

EPOCHS = 9
GENERATED, FIRST_SEED = 200, 50_000


def fit(data: Path) -> dict[str, list[plausibility.Network]]:
    random, points, pairs = np.random.default_rng(0), [], []
    for vault in _vaults(data):
        points.append(sorting.point_examples(vault, lambda p, rows: plausibility.point_features(p)[rows], random))
        pairs.append(sorting.pair_examples(vault, _pair_features, plausibility.NEAR, random))
    return {
        "single": fit_ensemble(Examples.joined(points), (16,), EPOCHS, POINT_ODDS),
        "paired": fit_ensemble(Examples.joined(pairs), (32, 16), EPOCHS, PAIR_ODDS),
    }


def _vaults(data: Path) -> Iterator[Vault]:
    fingers = [finger for name, found in sets.finger_sets(data).items() if name != sets.HELD_OUT for finger in found]
    fingers += [finger for shape in sets.WINDOWS.values() for finger in sets.through_window(fingers, shape)]
    singles = targets.extract([Sample(Finger(FIRST_SEED + n).impression(0)) for n in range(GENERATED)]) * 2
    for samples in sets.progress(fingers, "making vaults"):
        touches = targets.extract(samples)
        singles += touches
        yield from list(targets.practice_vaults(0, touches))[::2]
    for helper, real in (chaff.hide(touch.print) for touch in singles if touch):
        if real.sum() > 2:
            yield Vault.of(helper, real, 0)


def _pair_features(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> plausibility.Table:
    return plausibility.pair_features(points, plausibility.point_features(points), first, second)


def as_json(networks: dict[str, list[plausibility.Network]]) -> str:
    rounded = {
        name: [[[part.astype(float).round(3).tolist() for part in layer] for layer in one.layers] for one in ensemble]
        for name, ensemble in networks.items()
    }
    return json.dumps(rounded, separators=(",", ":")) + "\n"


if __name__ == "__main__":
    plausibility.NETWORKS.write_text(as_json(fit(Path(sys.argv[1]))))
