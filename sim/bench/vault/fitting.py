"""Fits the networks in `device/traits/finger/plausibility.json`: python -m sim.bench.vault.fitting DATA

They learn from every set of fingers but the held-out one: from mosaics and from single touches, whole and through each
small sensor's window. That is few fingers, so generated ones are added, and the networks are kept small.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from device.schema.samples import Sample
from device.traits.finger import chaff, likeness, matcher, plausibility
from device.traits.finger.mosaic import mosaic
from device.traits.finger.warp import DRAGGED, Warp
from sim.bench.common import sets
from sim.bench.vault import sorting, targets
from sim.bench.vault.sorting import PAIR_ODDS, POINT_ODDS, Examples, fit_ensemble
from sim.bench.vault.targets import Vault
from sim.synthetic.prints import Finger

EPOCHS = 9
GENERATED, FIRST_SEED = 200, 50_000
SAME_MINUTIA, RIVAL = 8.0, 14.0  # pixels from a minutia, within which a real point and a decoy are learnt from


def fit(data: Path) -> dict[str, list[plausibility.Network]]:
    random, points, pairs, fingers = np.random.default_rng(0), [], [], _fingers(data)
    for vault in _vaults(fingers):
        points.append(sorting.point_examples(vault, lambda p, rows: plausibility.point_features(p)[rows], random))
        pairs.append(sorting.pair_examples(vault, _pair_features, plausibility.NEAR, random))
    return {
        "single": fit_ensemble(Examples.joined(points), (16,), EPOCHS, POINT_ODDS),
        "paired": fit_ensemble(Examples.joined(pairs), (32, 16), EPOCHS, PAIR_ODDS),
        "texture": fit_texture(fingers),
    }


def fit_texture(fingers: sets.Subjects) -> list[plausibility.Network]:
    examples = Examples.joined([e for samples in sets.progress(fingers, "textures") for e in _textures(samples)])
    return fit_ensemble(examples, (32, 16), EPOCHS, -np.log(examples.real.sum() / (~examples.real).sum()))


def _textures(samples: Sequence[Sample]) -> Iterator[Examples]:
    """Each touch is laid on a vault of other touches by the matcher, and its minutiae meet the points near them."""
    touches = targets.extract(samples)
    for impressions in targets.PRACTICE:
        if len(chosen := targets.pick(touches, impressions)) < len(impressions):
            continue
        whole = matcher.prepare(mosaic([touch.prepared for touch in chosen]).whole)
        helper, real = chaff.hide(whole.print)
        for touch in targets.pick(touches, [n for n in range(len(touches)) if n not in impressions]):
            if real.any() and (found := matcher.match(touch.prepared, whole)).score >= targets.FINGER.floor:
                ours, theirs = touch.print.minutiae[found.pairs[:, 0]], whole.print.minutiae[found.pairs[:, 1]]
                laid, points = Warp.through(ours, theirs, DRAGGED)(touch.minutiae), chaff.unpack(helper)
                apart = np.linalg.norm(laid[:, None, :2] - points[:, :2], axis=2)
                near = (apart < np.where(real, SAME_MINUTIA, RIVAL)) & (np.cos(laid[:, 2:3] - points[:, 2]) > 0.6)
                for minutia, nearby in zip(touch.minutiae, near, strict=True):
                    if nearby.any():
                        yield Examples(likeness.features(minutia[None], points[nearby])[0], real[nearby])


def _fingers(data: Path) -> sets.Subjects:
    fingers = [finger for name, found in sets.finger_sets(data).items() if name != sets.HELD_OUT for finger in found]
    return fingers + [finger for shape in sets.WINDOWS.values() for finger in sets.through_window(fingers, shape)]


def _vaults(fingers: sets.Subjects) -> Iterator[Vault]:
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
