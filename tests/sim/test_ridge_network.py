"""The examples that the ridge network learns from. The fitting itself needs PyTorch, and is not run here."""

import numpy as np

from device.traits.base import Sample
from device.traits.finger.enhancement import enhance
from sim.ridge_network import labels
from sim.ridge_network.examples import Examples
from sim.synthetic.prints import Finger


def share_wrong(found, clean, weight):
    return np.average((found > 0) != (clean > 0), weights=weight * (np.abs(clean) > 0.4))


def test_the_shipped_network_mends_most_of_what_is_spoilt_in_new_examples():
    examples = Examples([labels.generated(seed) for seed in (1, 2)], seed=0)
    signal, clean, weight = np.array([examples.draw() for _ in range(30)]).swapaxes(0, 1)
    before, after = share_wrong(signal, clean, weight), share_wrong(np.array([*map(enhance, signal)]), clean, weight)
    assert before > 0.08 and after < before / 4


def test_other_touches_show_the_ridges_under_a_smudge():
    images = [Finger(3).impression(n) for n in range(4)]
    spot, smudged = np.s_[220:256, 180:216], images[0].copy()
    smudged[spot] = 60
    unspoilt = labels.Touch(Sample(images[0])).ridges[spot]
    voted = labels.recorded([Sample(image) for image in (smudged, *images[1:])])[0].planes[..., 1][spot]
    assert share_wrong(voted, unspoilt, 1) < 0.05 and np.abs(voted).mean() > 0.4
