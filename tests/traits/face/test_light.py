"""Faces in side light, and cameras that are mounted sideways."""

import numpy as np
import pytest

from device.traits.base import Sample
from device.traits.face import models
from device.traits.face.finder import FaceFinder
from device.traits.face.light import SHADOW_GAMMA, lighten, shadow_gamma
from device.traits.face.rotation import detect_rotation
from device.traits.face.trait import FaceTrait
from sim.bench.traits.side_light import scores_by_lamp
from sim.synthetic.portraits import models_dir, portrait
from tests.face_models import SHARED


@pytest.fixture(scope="module")
def chip():
    return FaceFinder(models_dir()).nearest(portrait(0, 0)).chip


@pytest.mark.parametrize("brightness", [1, 0.2])
def test_an_evenly_lit_face_is_left_as_it_is_however_dark(chip, brightness):
    dimmed = (chip * brightness).astype(np.uint8)
    assert np.array_equal(lighten(dimmed, shadow_gamma(dimmed)), dimmed)


@pytest.mark.parametrize("side", [1, -1])
def test_a_face_that_is_half_in_shadow_is_lightened(chip, side):
    shaded = (chip * np.repeat([0.1, 1], 75)[::side, None]).astype(np.uint8)
    assert shadow_gamma(shaded) == SHADOW_GAMMA
    assert shadow_gamma(lighten(shaded, SHADOW_GAMMA)) > SHADOW_GAMMA


def test_damaged_optional_models_leave_the_door_working_with_the_others(tmp_path, faces):
    for model in models.MODELS:
        (tmp_path / model.name).symlink_to(models_dir() / model.name)
    for model in models.OPTIONAL:
        (tmp_path / model.name).write_bytes(b"cut short")
    features = FaceTrait(tmp_path).extract(Sample(portrait(0, 0), live=True))
    assert np.array_equal(features.embedding, faces[0][0].embedding)


def test_real_faces_are_matched_with_the_lamp_to_one_side(best_trait):
    by_lamp = scores_by_lamp(sorted((SHARED / "data/face-light/yaleb").iterdir()), best_trait)
    matched = {lamp: scores.matched for lamp, scores in by_lamp.items()}
    assert np.mean(matched[25]) == 1 and np.mean(matched[50]) >= 0.95 and np.mean(matched[70]) >= 0.85


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_the_rotation_of_a_frame_is_detected(degrees):
    assert detect_rotation(np.rot90(portrait(degrees // 180, 2), degrees // 90)) == degrees


def test_no_rotation_is_guessed_without_one_clear_face():
    assert detect_rotation(np.full((120, 160, 3), 110, np.uint8)) is None
    assert detect_rotation(np.hstack([portrait(0, 2), portrait(0, 2)[::-1]])) is None
