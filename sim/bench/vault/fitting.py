"""Fits the networks in `device/traits/finger/plausibility.json`: python -m sim.bench.vault.fitting DATA

They learn from every set of fingers but the held-out one, whole and through each small sensor's window. That is few
fingers, so each is used again mirrored and enlarged, and in many mosaics. Generated fingers are left out, because their
minutiae lie more regularly than real ones.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from device.schema.samples import Sample
from device.traits.finger import chaff, likeness, matcher, plausibility
from device.traits.finger.mosaic import mosaic
from device.traits.finger.trait import TOUCHES, Touch, real_points
from device.traits.finger.warp import DRAGGED, Warp
from sim.bench.common import sets
from sim.bench.vault import sorting, targets
from sim.bench.vault.sorting import PAIR_ODDS, POINT_ODDS, Examples, fit_ensemble
from sim.bench.vault.targets import Vault

Touches = list[Touch]

EPOCHS = 9
COPIES = 3  # of each finger, besides the finger as recorded
MOSAICS = 8, 3, 3  # of each, on the whole sensor and through each window
SAME_MINUTIA, RIVAL = 8.0, 14.0  # pixels from a minutia, within which a real point and a decoy are learnt from


def fit(data: Path) -> dict[str, list[plausibility.Network]]:
    random, points, pairs, textures = np.random.default_rng(0), [], [], list[Examples]()
    for enrolled, others in sets.progress(_enrolments(data, random), "making vaults"):
        whole = mosaic([touch.prepared for touch in enrolled]).whole
        made = [chaff.hide(whole, real_points(whole, enrolled)) for _ in range(2)]
        for vault in (Vault.of(helper, real, 0) for helper, real in made if real.sum() > 2):
            points.append(sorting.point_examples(vault, lambda p, rows: plausibility.point_features(p)[rows], random))
            pairs.append(sorting.pair_examples(vault, _pair_features, plausibility.NEAR, random))
        textures += _textures(matcher.prepare(whole), *made[0], others[0])
    texture = Examples.joined(textures)
    return {
        "single": fit_ensemble(Examples.joined(points), (32, 16), EPOCHS, POINT_ODDS),
        "paired": fit_ensemble(Examples.joined(pairs), (48, 24), EPOCHS, PAIR_ODDS),
        "texture": fit_ensemble(texture, (32, 16), EPOCHS, -np.log(texture.real.sum() / (~texture.real).sum())),
    }


def _enrolments(data: Path, random: np.random.Generator) -> Iterator[tuple[Touches, Touches]]:
    """Touches to enrol from, which are more on a smaller sensor, and the finger's other touches."""
    recorded = [finger for name, found in sets.finger_sets(data).items() if name != sets.HELD_OUT for finger in found]
    for copy in range(COPIES + 1):
        fingers = [_varied(finger, copy % 2 == 1, random.uniform(0.8, 1)) if copy else finger for finger in recorded]
        sensors = [fingers, *(sets.through_window(fingers, shape, seed=copy) for shape in sets.WINDOWS.values())]
        for smaller, (sensor, mosaics) in enumerate(zip(sensors, MOSAICS, strict=True)):
            for samples in sensor:
                # The networks also judge the vaults that the first extractor made, so one copy is read by that.
                touches = [t.by_gabor if copy == COPIES else t for t in sets.usable(targets.FINGER.extract, samples)]
                for _ in range(mosaics if len(touches) > TOUCHES + smaller else 0):
                    shuffled = [touches[n] for n in random.permutation(len(touches))]
                    yield shuffled[: TOUCHES + smaller], shuffled[TOUCHES + smaller :]


def _varied(finger: Sequence[Sample], mirrored: bool, shrunk_dpi: float) -> list[Sample]:
    """A print that is read at a lower resolution than its own comes out larger."""
    return [Sample(np.fliplr(one.pixels).copy() if mirrored else one.pixels, one.dpi * shrunk_dpi) for one in finger]


def _textures(whole: matcher.Prepared, helper: bytes, real: np.ndarray, touch: Touch) -> Iterator[Examples]:
    """The touch is laid on a vault of other touches by the matcher, and its minutiae meet the points near them."""
    if real.any() and (found := matcher.match(touch.prepared, whole)).score >= targets.FINGER.floor:
        ours, theirs = touch.print.minutiae[found.pairs[:, 0]], whole.print.minutiae[found.pairs[:, 1]]
        laid, points = Warp.through(ours, theirs, DRAGGED)(touch.minutiae), chaff.unpack(helper)
        apart = np.linalg.norm(laid[:, None, :2] - points[:, :2], axis=2)
        near = (apart < np.where(real, SAME_MINUTIA, RIVAL)) & (np.cos(laid[:, 2:3] - points[:, 2]) > 0.6)
        for minutia, nearby in zip(touch.minutiae, near, strict=True):
            if nearby.any():
                yield Examples(likeness.features(minutia[None], points[nearby])[0], real[nearby])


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
