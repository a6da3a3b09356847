"""Reading a poor touch against a vault."""

import numpy as np
import pytest

from device.traits.base import Sample
from device.traits.finger import chaff
from device.traits.finger.stretch import ElasticTouch
from device.traits.finger.trait import FingerTrait
from sim.synthetic.prints import Finger

TRAIT = FingerTrait()
FINGERS = [Finger(seed) for seed in range(3)]


def touch(finger, take, condition="good"):
    return TRAIT.extract(Sample(finger.impression(take, condition)))


@pytest.fixture(scope="module")
def enrolled():
    return [TRAIT.enrol([touch(finger, take) for take in range(3)]) for finger in FINGERS]


def nats_known(reading, one):
    """How much likelier the reading makes the true word than chance does."""
    word, chances = TRAIT.word(one), reading.beliefs - np.logaddexp.reduce(reading.beliefs, axis=1, keepdims=True)
    return (chances[np.arange(len(word)), word] + np.log(chaff.GROUP)).sum()


def test_a_close_reading_learns_more_from_poor_touches_than_a_quick_one(enrolled):
    gains = []
    for finger, one in zip(FINGERS, enrolled, strict=True):
        for probe in (touch(finger, 5, condition) for condition in ("dry", "wet", "poor")):
            quick, close = (nats_known(read(probe, one.helper), one) for read in (TRAIT.read, TRAIT.read_closely))
            gains.append(close - quick)
    assert np.mean(gains) > 3


def test_a_stranger_learns_nothing_and_has_little_evidence(enrolled):
    for owner, one in enumerate(enrolled):
        for number, finger in enumerate(FINGERS):
            reading = TRAIT.read_closely(touch(finger, 5), one.helper)
            if number == owner:
                assert reading.evidence > 30 and nats_known(reading, one) > 30
            else:
                assert reading.evidence < 22 and nats_known(reading, one) < 5


def test_the_flow_alone_shows_how_ridges_were_bent():
    probe = touch(FINGERS[0], 0)
    points = chaff.unpack(chaff.hide(probe.print)[0])
    middle, bend = points[:, 0].mean(), 8e-4

    def bent(rows):
        x, y, direction = rows[:, 0] - middle, rows[:, 1], rows[:, 2]
        turned = np.arctan2(np.sin(direction) + 2 * bend * x * np.cos(direction), np.cos(direction))
        return np.column_stack([rows[:, 0], y + bend * x**2, turned])

    count = len(probe.minutiae)
    guess = np.where(np.abs(probe.minutiae[:, 0] - middle) < 30, np.arange(count), -1)
    stretch = probe.elastic.onto(np.vstack([bent(probe.minutiae), bent(points)]), guess)
    moved, missed = bend * (probe.minutiae[:, 0] - middle) ** 2, np.abs(np.diag(stretch.offsets))
    assert missed[moved > 5].mean() < 0.6 * moved[moved > 5].mean()


def test_a_touch_with_no_clear_ridges_is_stretched_without_a_fault(enrolled):
    probe, points = touch(FINGERS[0], 5), chaff.unpack(enrolled[0].helper)
    unclear = ElasticTouch(probe.minutiae, probe.flow, np.zeros_like(probe.print.trust))
    stretch = unclear.onto(points, np.append(0, np.full(len(probe.minutiae) - 1, -1)))
    assert np.isfinite(stretch.covariance).all() and not stretch.trust.any()
