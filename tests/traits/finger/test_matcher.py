import cv2
import numpy as np
import pytest

from device.recognition.setup import load_policy
from device.traits.base import Sample
from device.traits.finger.extract import Print, extract
from device.traits.finger.matcher import LOWEST, match, prepare
from device.traits.finger.trait import FingerTrait
from device.traits.finger.warp import DRAGGED, Warp
from sim.synthetic.prints import Finger

FLOOR = FingerTrait.floor


def dragged(image, seed):
    """The middle of the finger sticks to the glass while the skin round it slides by 2.5 mm and twists."""
    y, x = np.mgrid[: image.shape[0], : image.shape[1]]
    place = x + 1j * y
    from_middle = place - (200 + 240j)
    slide = 50 * np.exp(1j * seed) + 0.25j * (-1) ** seed * from_middle
    source = (place + (1 - np.exp(-(np.abs(from_middle / 100) ** 2))) * slide).astype(np.complex64)
    return cv2.remap(image, source.real.copy(), source.imag.copy(), cv2.INTER_CUBIC, borderValue=247)


@pytest.fixture(scope="module")
def prints():
    fingers = [Finger(seed) for seed in range(300, 316)]
    straight = [prepare(extract(Sample(finger.impression(0)))) for finger in fingers]
    return straight, [prepare(extract(Sample(dragged(finger.impression(1), finger.seed)))) for finger in fingers]


@pytest.fixture(scope="module")
def scores(prints):
    straight, distorted = prints
    every = np.array([[match(probe, reference).score for reference in straight] for probe in distorted])
    return every.diagonal(), every[~np.eye(len(every), dtype=bool)]


def test_a_dragged_finger_scores_above_the_floor(scores):
    owners, _ = scores
    assert owners.min() > FLOOR


def test_allowing_for_drag_leaves_strangers_under_the_tail_that_policies_assume(scores):
    _, strangers = scores
    assert strangers.max() < load_policy().matchers["finger"].impostor.tail.start


def test_a_crowd_of_random_minutiae_on_the_right_ridges_matches_nothing(prints):
    random = np.random.default_rng(0)
    for reference in prints[0]:
        finger = reference.print
        row, column = random.permutation(np.argwhere(finger.depth > 10))[:100].T
        direction = finger.flow[row, column] + np.pi * random.integers(2, size=100)
        minutiae = np.column_stack([4.0 * column, 4.0 * row, direction, np.full(100, 0.3), random.random((100, 6)) * 6])
        forged = prepare(Print(minutiae, finger.flow, finger.period, finger.clarity))
        assert match(forged, reference).score < FLOOR


@pytest.mark.parametrize("kept", [0, 1, 2])
def test_a_print_with_hardly_any_minutiae_scores_under_the_floor(prints, kept):
    whole = prints[0][0]
    finger = whole.print
    bare = prepare(Print(finger.minutiae[:kept], finger.flow, finger.period, finger.clarity))
    assert LOWEST <= match(bare, whole).score < FLOOR and LOWEST <= match(whole, bare).score < FLOOR


def test_a_warp_is_likelier_the_less_it_stretches():
    source = np.column_stack([np.random.default_rng(0).normal(0, 60, (12, 2)), np.zeros(12)])
    stretched = [Warp.through(source, source * [scale, 1, 1], DRAGGED).log_likelihood() for scale in (1, 1.2, 1.5)]
    assert stretched == sorted(stretched, reverse=True)
