import cv2
import numpy as np
import pytest
from skimage import data

from device.traits.base import Sample, Unusable
from device.traits.common import elastic
from device.traits.palm.region import find_region
from sim.synthetic.bodies import palm, vein
from tests.traits.generated import DRAW, read, trait

NOISE = np.random.default_rng(0).integers(0, 256, (360, 480), dtype=np.uint8)
both = pytest.mark.parametrize("name", ["palm", "vein"])


def score(name, pixels):
    features = trait(name).extract(Sample(np.ascontiguousarray(pixels)))
    return trait(name).score(features, trait(name).template(read(name, 0, 0)))


@both
def test_the_owner_matches_and_strangers_do_not(name):
    enrolled = trait(name).enrol([read(name, 0, take) for take in range(3)], most_points=3)
    assert (enrolled.helper, len(enrolled.real)) == (b"", 0)
    assert trait(name).score(read(name, 0, 3), enrolled.template) > 0.4
    assert max(trait(name).score(read(name, other, 0), enrolled.template) for other in (1, 2, 3)) < 0.22


@both
def test_enrolment_names_the_picture_of_another_hand(name):
    with pytest.raises(Unusable, match="and 3 do not show the same hand"):
        trait(name).enrol([read(name, 0, 0), read(name, 0, 1), read(name, 1, 0)], most_points=0)


@both
@pytest.mark.parametrize(
    "change",
    [np.rot90, lambda p: p[::-1, ::-1], lambda p: cv2.resize(p, (1280, 960)), lambda p: np.dstack([p // 2] * 3)],
    ids=["sideways", "upside down", "large", "dim, in colour"],
)
def test_a_hand_is_found_however_the_camera_is_mounted(name, change):
    assert score(name, change(DRAW[name](0, 1).pixels)) > 0.4


def test_a_palm_is_found_against_a_bright_wall_and_by_its_colour():
    grey = palm.sample(0, 1).pixels
    hand = cv2.blur(grey, (3, 3)) > 70
    assert score("palm", np.where(hand, grey * 0.6, 230).astype(np.uint8)) > 0.4
    assert score("palm", np.where(hand[..., None], grey[..., None] * [1, 0.78, 0.68], 135).astype(np.uint8)) > 0.4


def test_a_region_that_is_already_cut_matches_the_whole_hand():
    assert score("palm", find_region(palm.sample(0, 1)).astype(np.uint8)) > 0.4


@both
@pytest.mark.parametrize(
    "pixels",
    [
        NOISE * 0,
        NOISE[:128, :128] * 0 + 90,
        NOISE,
        NOISE[:128, :128],
        NOISE // 32 + 90,
        NOISE[:1],
        data.coffee(),
        data.grass(),
    ],
    ids=["black", "blank square", "noise", "square noise", "empty scene", "one row", "a cup", "grass"],
)
def test_what_is_no_hand_is_refused(name, pixels):
    with pytest.raises(Unusable):
        trait(name).extract(Sample(pixels))


def test_advice():
    with pytest.raises(Unusable, match="fingers spread"):
        trait("palm").extract(vein.sample(0, 0))
    with pytest.raises(Unusable, match="nearer"):
        trait("palm").extract(Sample(cv2.resize(palm.sample(0, 0).pixels, (240, 180))))
    with pytest.raises(Unusable, match="not from a clip"):
        trait("vein").extract(Sample(np.stack([NOISE] * 8), fps=12))


def test_the_matcher_finds_a_known_pose():
    field = read("palm", 0, 0).field
    pose, shift = 1.06 * np.exp(0.12j), 3 - 4j
    found = elastic.find_pose(field, elastic.thin(elastic.undo(field, pose, shift)))
    assert found == (pytest.approx(pose, abs=0.03), pytest.approx(shift, abs=0.7))
