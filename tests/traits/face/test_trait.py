from dataclasses import replace

import cv2
import numpy as np
import pytest

from device.traits.base import Sample, Unusable
from device.traits.face.commitment import POINTS
from sim.synthetic.portraits import portrait

FRAME = portrait(0, 1)
with_each_detector = pytest.mark.parametrize("finder", ["trait", "best_trait"], ids=["HOG", "YuNet"])


def scaled(image, factor):
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("pictures", [1, 3])
@pytest.mark.parametrize("person", [0, 1])
def test_only_the_owner_gets_the_points_and_a_high_score(trait, faces, person, pictures):
    enrolment = trait.enrol(faces[person][:pictures])
    assert enrolment.real.tolist() == [True] * POINTS
    assert (len(enrolment.template), len(enrolment.helper)) == (256, 32)
    for probe in faces[person][3:]:
        selection = trait.select(probe, enrolment.helper)
        assert np.array_equal(enrolment.masks[selection.points], selection.masks)
        assert selection.odds.min() > 0.9
        assert trait.score(probe, enrolment.template) > 0.7
    for probe in faces[1 - person]:
        assert not np.array_equal(trait.select(probe, enrolment.helper).masks, enrolment.masks)
        assert trait.score(probe, enrolment.template) < 0.4


def test_enrolment_names_the_pictures_of_different_people(trait, faces):
    with pytest.raises(Unusable, match=r"pictures [12] and 3 do not show the same person"):
        trait.enrol([faces[0][0], faces[0][1], faces[1][0]])


def test_enrolment_needs_one_clear_picture(trait, faces):
    for pictures in ([], [replace(faces[0][0], quality=0.1)]):
        with pytest.raises(Unusable, match="one clear picture"):
            trait.enrol(pictures)


@pytest.mark.parametrize(
    "pixels",
    [
        cv2.cvtColor(FRAME, cv2.COLOR_RGB2GRAY),
        scaled(FRAME, 5),
        scaled(FRAME[110:380, 210:440], 0.4),
        np.pad(scaled(FRAME, 0.4), ((144, 144), (192, 192), (0, 0))),
        FRAME[:, ::-1],
    ],
    ids=["grey", "large", "small crop", "far", "mirrored view"],
)
@with_each_detector
def test_the_face_is_recognised_in_any_framing(request, finder, faces, pixels):
    """The enrolled faces were found by the HOG detector, as those in older records were."""
    trait = request.getfixturevalue(finder)
    assert trait.score(trait.extract(Sample(pixels)), trait.enrol(faces[0]).template) > 0.6


@pytest.mark.parametrize("near", [0, 1])
@with_each_detector
def test_the_nearest_face_is_taken(request, finder, faces, near):
    trait = request.getfixturevalue(finder)
    behind = np.pad(scaled(portrait(1 - near, 1), 0.7), ((72, 72), (0, 0), (0, 0)))
    assert trait.score(trait.extract(Sample(behind)), trait.enrol(faces[1 - near]).template) > 0.6
    both = np.hstack([behind[:, 100:-100], portrait(near, 1)[:, 120:-120]])
    assert trait.score(trait.extract(Sample(both)), trait.enrol(faces[near]).template) > 0.6


@pytest.mark.parametrize(
    ("pixels", "advice"),
    [
        (np.full((480, 640), 128, np.uint8), "no face was found: look"),
        (np.random.default_rng(0).integers(256, size=(480, 640, 3), dtype=np.uint8), "no face"),
        (np.zeros((1, 1), np.uint8), "too small or too narrow"),
        (np.zeros((40, 9000), np.uint8), "too small or too narrow"),
        (scaled(FRAME, 0.17), "come nearer"),
        (FRAME // 11, "too dark"),
        (FRAME // 100, "picture is too dark"),
        (cv2.convertScaleAbs(FRAME, alpha=1.7), "overexposed"),
        (cv2.GaussianBlur(FRAME, (0, 0), 7), "blurred"),
    ],
    ids=["blank", "noise", "dot", "strip", "tiny", "dark", "night", "bright", "blurred"],
)
@with_each_detector
def test_a_poor_picture_gets_advice(request, finder, pixels, advice):
    trait = request.getfixturevalue(finder)
    if finder == "best_trait":  # YuNet finds the face even at night, so the advice is about the face.
        advice = advice.replace("picture is", "face is")
    with pytest.raises(Unusable, match=advice):
        trait.extract(Sample(pixels))


def test_features_do_not_print_their_numbers(faces):
    assert "embedding" not in repr(faces[0][0])


def test_a_portrait_depends_only_on_its_arguments():
    assert (FRAME.shape, FRAME.dtype) == ((480, 640, 3), np.uint8)
    assert np.array_equal(FRAME, portrait(0, 1))
    assert not np.array_equal(FRAME, portrait(0, 2))


def test_screening_many_records_gives_the_evidence_of_each(trait, faces):
    helpers, probe = [trait.enrol([faces[n % 2][n % 3]]).helper for n in range(20)], faces[1][4]
    screened = np.array(trait.screen(probe, helpers))
    assert screened[::2] == pytest.approx([trait.select(probe, helper).evidence for helper in helpers[::2]], abs=0.01)
    assert screened[1::2].min() > screened[::2].max() and trait.screen(probe, []) == []
