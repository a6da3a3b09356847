import numpy as np
import pytest

from device.traits.base import Sample
from device.traits.finger import index, pose, sweep
from device.traits.finger.trait import FingerTrait
from sim.synthetic.prints import Finger

TRAIT = FingerTrait()
FINGERS = [Finger(seed) for seed in range(400, 410)]


def flow(finger, take):
    touch = TRAIT.extract(Sample(finger.impression(take)))
    return (touch.flow * (touch.print.depth > 8))[1::2, 1::2].astype(np.complex64)


@pytest.fixture(scope="module")
def crowded():
    """Ten fingers, and more mirrored and upturned copies of them than are fitted closely or swept in one call."""
    flows = [flow(finger, 0) for finger in FINGERS]
    others = [changed for one in flows for changed in (one[::-1].conj(), one[::-1, ::-1], 1j * one)]
    maps = others * 10 + flows
    assert len(maps) > index.BATCH > index.FITTED
    found = index.FlowIndex(lambda helper: maps[int(helper)])
    for number in range(len(maps)):
        found.put(number - 10 * len(others), b"%d" % number)
    return found


@pytest.mark.parametrize(
    "part", [np.s_[:, :], np.s_[:288], np.s_[150:342, 90:282]], ids=["whole", "top 60%", "192×192"]
)
def test_the_owner_is_shortlisted_from_a_crowd(crowded, part):
    probes = [TRAIT.extract(Sample(finger.impression(1)[part])) for finger in FINGERS]
    assert sum(owner in crowded.rank(probe, 4) for owner, probe in enumerate(probes)) >= 9


def test_an_empty_index_names_nobody():
    assert TRAIT.index().rank(TRAIT.extract(Sample(FINGERS[0].impression(0))), 16) == []


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (55, 41), (200, 200)])
def test_the_sweep_agrees_with_a_plain_sum_over_every_place(shape):
    touch, random = TRAIT.extract(Sample(FINGERS[0].impression(0))), np.random.default_rng(0)
    stencil = sweep.stencil(pose.TouchFlow(touch.print, touch.flow))
    levels = pose.flow_map(np.exp(1j * random.normal(0, 0.5, shape)) * (random.random(shape) < 0.9))
    coarse = np.pad(levels[::2, ::2].astype(int), sweep.REACH, constant_values=pose.OFF)
    rows, columns = levels[::2, ::2].shape
    for turn, (best, x, y, _) in enumerate(sweep.best_poses(levels, stencil, sweep.workspace())):
        sums = -sweep.TURN_COSTS[turn]
        for row, column, orientation in zip(*(part[turn] for part in stencil), strict=True):
            under = coarse[sweep.REACH + row :, sweep.REACH + column :][:rows, :columns]
            apart = np.abs((under - 4 * orientation + 64) % 128 - 64)
            sums = sums + np.where(under == pose.OFF, sweep.NEUTRAL, np.maximum(sweep.BEST - apart // 2, 0))
        assert best >= sums.max() - 1e-9
        if 0 <= y < rows * sweep.GRID and 0 <= x < columns * sweep.GRID:
            assert best == pytest.approx(sums[int(y // sweep.GRID), int(x // sweep.GRID)])
