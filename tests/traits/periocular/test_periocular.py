from itertools import product

import cv2
import numpy as np
import pytest

from device.fusion.density import Matcher
from device.traits.base import Sample, Unusable
from device.traits.common.eye import find_eye
from device.traits.periocular import folds
from device.traits.periocular.trait import POPULATION, PeriocularTrait
from sim.bench.papers.lbp import BIN, lbp_histograms, region
from sim.synthetic.bodies.periocular import sample

TRAIT = PeriocularTrait()
PICTURE = sample(0, 0).pixels


@pytest.fixture(scope="module")
def surrounds():
    return [[TRAIT.extract(sample(eye, take)) for take in range(3)] for eye in range(3)]


def test_the_shipped_densities_favour_the_owner_alone(surrounds):
    matcher = Matcher.model_validate_json(POPULATION.with_name("matcher.json").read_text())
    templates = [TRAIT.enrol(takes[:2]).template for takes in surrounds]
    for (eye, takes), (owner, template) in product(enumerate(surrounds), enumerate(templates)):
        evidence = matcher.log_ratio(TRAIT.score(takes[2], template))
        assert 4 < evidence <= 4.5 if eye == owner else evidence < 0


@pytest.mark.parametrize("allowed", [None, 0, 5])
def test_it_never_has_points(surrounds, allowed):
    enrolled = TRAIT.enrol(surrounds[0], allowed)
    assert (enrolled.helper, len(enrolled.real), len(TRAIT.select(surrounds[0][0], b"").points)) == (b"", 0, 0)


def test_enrolment_refuses_two_eyes(surrounds):
    for first, second in ((0, 1), (0, 2), (1, 2)):
        with pytest.raises(Unusable, match="do not show the same eye"):
            TRAIT.enrol([surrounds[first][0], surrounds[second][0]])


def test_a_cropped_picture_matches_on_what_it_shows_and_a_close_one_cannot_enrol(surrounds):
    assert TRAIT.score(TRAIT.extract(Sample(PICTURE[40:, 60:])), TRAIT.template(surrounds[0][1])) > 0.8
    with pytest.raises(Unusable, match="move back"):
        TRAIT.enrol([TRAIT.extract(Sample(PICTURE[65:200, 80:240]))])


def test_a_mirrored_map_is_the_map_of_the_mirrored_picture():
    seen, flipped = (folds.fold_map(find_eye(Sample(pixels))) for pixels in (PICTURE, PICTURE[:, ::-1]))
    assert np.corrcoef(folds.mirrored(seen).ravel(), flipped.ravel())[0, 1] > 0.97


def test_the_region_follows_the_iris():
    moved = cv2.warpAffine(PICTURE, np.array([[0.85, 0, 35], [0, 0.85, 10]]), (320, 240))
    first, second = (region(find_eye(Sample(pixels))) for pixels in (PICTURE, moved))
    assert first.shape == (150, 150)
    assert np.corrcoef(first.ravel(), second.ravel())[0, 1] > 0.9


def test_patterns_are_counted_in_their_own_block_whatever_the_brightness():
    image = np.full((150, 150), 50, np.uint8)
    image[37, 62] = 90
    counts = lbp_histograms(image).reshape(6, 6, 59) * 625
    assert (counts[1, 2, BIN[0]], counts[..., BIN[255]].sum()) == pytest.approx((1, 150 * 150 - 1))
    assert (lbp_histograms(2 * image + 9) == lbp_histograms(image)).all()
    assert (len(set(BIN)), BIN[0b01010101]) == (59, 58)
