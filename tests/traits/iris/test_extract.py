import cv2
import numpy as np
import pytest

from device.traits.base import Sample, Unusable
from device.traits.common.eye import find_eye
from device.traits.iris import code
from device.traits.iris.sheet import sheet_places, unroll
from sim.bench.traits.iris.pairwise_quality import detail, pairwise_quality
from sim.synthetic.bodies.iris import sample
from sim.synthetic.portraits import portrait
from sim.synthetic.prints import Finger

PICTURE = sample(0, 0).pixels


def drawn_eye():
    """A pupil of 20 × 18 at (150, 110), in a limbus of 55 × 50 at (153, 110), under a lid that ends at row 80."""
    picture = np.full((240, 320), 180, np.uint8)
    cv2.ellipse(picture, (153, 110), (55, 50), 0, 0, 360, 80, -1)
    cv2.ellipse(picture, (150, 110), (20, 18), 0, 0, 360, 15, -1)
    cv2.circle(picture, (180, 130), 3, 255, -1)
    picture[:80] = 200
    return Sample((picture + np.random.default_rng(0).normal(0, 2, picture.shape)).clip(0, 255).astype(np.uint8))


def test_the_outlines_are_found_to_a_pixel():
    eye = find_eye(drawn_eye())
    assert eye.pupil[:3] == pytest.approx((150, 110, 20), abs=1)
    assert eye.pupil.aspect == pytest.approx(0.9, abs=0.04)
    assert eye.limbus[:3] == pytest.approx((153, 110, 55), abs=1.5)


def test_the_lid_and_the_highlight_are_masked_and_little_else():
    eye = find_eye(drawn_eye())
    clear, places = unroll(eye).clear, sheet_places(eye)
    highlight = np.abs(places - (180 + 130j))
    assert not clear[(places.imag < 80) | (highlight < 3)].any()
    assert clear[(places.imag > 90) & (highlight > 10)].mean() > 0.9


@pytest.mark.parametrize(
    "changed",
    [
        cv2.resize(PICTURE, (1280, 960)),
        cv2.resize(PICTURE, (200, 150), interpolation=cv2.INTER_AREA),
        cv2.resize(PICTURE, (320, 210)),
        PICTURE[50:210, 70:250],
        np.dstack([PICTURE, PICTURE // 2, PICTURE // 4]),
        np.pad(PICTURE // 2 + 60, 16),
    ],
    ids=["large", "small", "oblong pixels", "tight", "colour", "flat in a black frame"],
)
def test_another_camera_sees_the_same_iris(trait, irises, changed):
    probe = trait.extract(Sample(changed))
    assert trait.score(probe, trait.template(irises[0][1])) > 30 > trait.score(probe, trait.template(irises[1][1]))


def test_a_tilted_head_is_turned_back(trait, irises):
    tilted = cv2.warpAffine(PICTURE, cv2.getRotationMatrix2D((160, 132), 14, 1), (320, 240), borderValue=170)
    score, turn = code.compare(trait.extract(Sample(tilted)).turned, code.unpack(trait.template(irises[0][0])))
    assert score > 40
    assert turn * 360 / 256 == pytest.approx(14, abs=1.5)


@pytest.mark.parametrize(
    "pixels",
    [
        np.zeros((240, 320), np.uint8),
        np.full((240, 320, 3), 255, np.uint8),
        np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8),
        np.zeros((1, 1), np.uint8),
        np.zeros((70, 2000), np.uint8),
        cv2.circle(np.full((240, 320), 200, np.uint8), (160, 120), 25, 0, -1),
        cv2.GaussianBlur(PICTURE, (0, 0), 6),
        portrait(0, 0),
        Finger(1).impression(0, "good"),
    ],
    ids=["black", "white", "noise", "a pixel", "a strip", "a dot", "blurred", "a face", "a finger"],
)
def test_what_is_no_usable_eye_is_refused_with_advice(trait, pixels):
    with pytest.raises(Unusable, match=": "):
        trait.extract(Sample(pixels))


def test_pairwise_quality_falls_when_one_picture_is_spoilt():
    def profile(pixels):
        eye = find_eye(Sample(pixels))
        return detail(eye, unroll(eye))

    grainy = (PICTURE + np.random.default_rng(0).normal(0, 8, PICTURE.shape)).clip(0, 255).astype(np.uint8)
    first = profile(PICTURE)
    assert pairwise_quality(first, first) == pytest.approx(1, abs=1e-4)
    assert pairwise_quality(first, profile(sample(0, 1).pixels)) > pairwise_quality(first, profile(grainy))
