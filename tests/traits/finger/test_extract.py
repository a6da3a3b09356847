import cv2
import numpy as np
import pytest

from device.traits.base import Sample, Unusable
from device.traits.finger.extract import extract
from device.traits.finger.matcher import match, prepare
from device.traits.finger.skeleton import find_marks, thin
from device.traits.finger.trait import FingerTrait
from sim.synthetic.prints import Finger

FINGER = Finger(7)
FLOOR = FingerTrait.floor


def score(a, b):
    return match(prepare(extract(a)), prepare(extract(b))).score


def waves(period, angle, spirals=()):
    y, x = np.mgrid[:240, :240]
    phase = 2 * np.pi * (y * np.cos(angle) - x * np.sin(angle)) / period
    phase = phase + sum(sign * np.arctan2(y - at_y, x - at_x) for at_x, at_y, sign in spirals)
    return Sample((128 + 100 * np.cos(phase)).astype(np.uint8))


@pytest.mark.parametrize(("period", "angle"), [(7, 0.3), (9.5, 1.2), (12, 2.5)])
def test_plain_ridges_give_their_flow_and_period_and_no_minutiae(period, angle):
    found = extract(waves(period, angle))
    assert np.median(found.flow) == pytest.approx(angle, abs=0.03)
    assert np.median(found.period) == pytest.approx(period, rel=0.06)
    assert len(found.minutiae) == 0


def test_planted_minutiae_are_found_where_they_are_and_face_opposite_ways():
    planted = [(70, 80, 1), (160, 150, -1)]
    found = extract(waves(9, 0, planted))
    first, second = found.minutiae[np.argsort(found.minutiae[:, 0])]
    for minutia, (x, y, _) in zip((first, second), planted, strict=True):
        assert abs(complex(*minutia[:2]) + found.origin - complex(x, y)) < 2.5
    assert np.cos(first[2] - second[2]) < -0.95


def test_a_crease_and_dry_skin_make_no_minutiae_and_hide_none():
    image = waves(9, 0, [(70, 80, 1)]).pixels.copy()
    cv2.line(image, (150, 10), (175, 230), 228, 7)
    dry = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 1, image.shape), (0, 0), 1.5) > 0.05
    image[150:][dry[150:]] = 228
    found = extract(Sample(image))
    (minutia,) = found.minutiae
    assert abs(complex(*minutia[:2]) + found.origin - (70 + 80j)) < 2.5


def test_thinning_keeps_a_fork_and_drops_a_spur():
    image = np.zeros((80, 120), np.uint8)
    for start, end in [((10, 40), (60, 40)), ((60, 40), (110, 20)), ((60, 40), (110, 60)), ((30, 40), (30, 44))]:
        cv2.line(image, start, end, 1, 3)
    marks = find_marks(thin(image.astype(bool)))
    assert sorted(marks[:, 3]) == [-1, 1, 1, 1]
    ((x, y, direction, _),) = marks[marks[:, 3] < 0]
    assert abs(x - 63) < 6 and abs(y - 40) < 2 and abs(direction) < 0.2


@pytest.mark.parametrize("dpi", [300, 400, 750, 1000])
def test_any_resolution_matches_500_dpi(dpi):
    scaled = cv2.resize(FINGER.impression(1), None, fx=dpi / 500, fy=dpi / 500, interpolation=cv2.INTER_AREA)
    assert score(Sample(scaled, dpi), Sample(FINGER.impression(0))) > 3 * FLOOR


@pytest.mark.parametrize(
    "change",
    [
        lambda image: (image >> 4) * 17,
        lambda image: image // 6 + 60,
        lambda image: np.dstack([image] * 3),
        lambda image: cv2.warpAffine(image, cv2.getRotationMatrix2D((200, 240), 35, 1), (400, 480), borderValue=240),
        lambda image: cv2.warpAffine(image, np.array([[1.08, 0.1, -30], [0, 0.93, 10]]), (400, 480), borderValue=240),
        lambda image: image[140:332, 100:292],
    ],
    ids=["4-bit", "faint", "colour", "turned", "stretched", "small"],
)
def test_a_touch_still_matches_when(change):
    assert score(Sample(change(FINGER.impression(1))), Sample(FINGER.impression(0))) > FLOOR


def test_different_fingers_score_below_the_floor():
    prints = [prepare(extract(Sample(Finger(seed).impression(0)))) for seed in range(12)]
    assert max(match(a, b).score for a in prints for b in prints if a is not b) < FLOOR


@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        (Sample(np.full((300, 300), 255, np.uint8)), "blank"),
        (Sample(np.zeros((300, 300), np.uint8)), "blank"),
        (Sample(np.zeros((20, 300), np.uint8)), "too small"),
        (Sample(np.zeros((3000, 3000), np.uint8)), "too large"),
        (Sample(FINGER.impression(0), 72), "300 to 1000 dpi"),
        (waves(9, 1), "too few ridges"),
    ],
)
def test_an_unusable_image_names_its_cause(sample, cause):
    with pytest.raises(Unusable, match=cause):
        FingerTrait().extract(sample)
