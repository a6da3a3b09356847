import cv2
import numpy as np
import pytest
from PIL import Image

from device.cli.samples import read_files
from device.errors import DoorvaultError
from device.traits.base import Sample, Unusable
from device.traits.finger.spacing import resolution_fault, ridge_spacing
from device.traits.finger.trait import FingerTrait
from sim.synthetic.prints import CONDITIONS, Finger

TRAIT, FINGER = FingerTrait(), Finger(7)


def scanned(dpi, stated, touch=0):
    return Sample(cv2.resize(FINGER.impression(touch), None, fx=dpi / 500, fy=dpi / 500), stated)


@pytest.mark.parametrize("period", [4, 6, 9, 15, 20])
def test_the_spacing_of_plain_ridges_is_measured(period):
    y, x = np.mgrid[:240, :240]
    grey = 128 + 100 * np.cos(2 * np.pi * (0.6 * x + 0.8 * y) / period)
    assert ridge_spacing(grey.astype(np.uint8)) == pytest.approx(period, rel=0.07)


@pytest.mark.parametrize(("dpi", "stated"), [(500, 300), (1000, 500), (500, 1000)])
def test_a_wrong_resolution_is_refused_for_enrolment(dpi, stated):
    with pytest.raises(Unusable, match=rf"at {stated} dpi the ridges.*--dpi.*\[reader\]"):
        TRAIT.appraise(TRAIT.extract(scanned(dpi, stated)))


@pytest.mark.parametrize(("dpi", "stated"), [(300, 300), (1000, 1000), (569, 500), (330, 500)])
def test_a_true_resolution_a_near_one_and_ridges_as_fine_as_a_childs_are_accepted(dpi, stated):
    assert TRAIT.appraise(TRAIT.extract(scanned(dpi, stated)))["quality"] > 0


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_poor_touch_is_not_blamed_on_the_resolution(condition):
    assert resolution_fault(Sample(FINGER.impression(0, condition)), 300) is None


def test_a_doubtful_tag_must_be_confirmed_with_the_flag(tmp_path):
    def files(dpi):
        for touch in range(3):
            Image.fromarray(scanned(dpi, 300, touch).pixels).save(tmp_path / f"{touch}.png", dpi=(300, 300))
        return {"finger": sorted(tmp_path.iterdir())}

    assert read_files(files(300), None)["finger"][0].dpi == 300
    with pytest.raises(DoorvaultError, match=r"tagged 300 dpi.*--dpi"):
        read_files(files(420), None)
    assert read_files(files(420), 420)["finger"][0].dpi == 420


def test_a_template_made_at_a_wrong_resolution_still_matches_at_that_resolution():
    enrolled, probe = (TRAIT.extract(scanned(500, 300, touch)) for touch in (0, 1))
    assert TRAIT.score(probe, TRAIT.template(enrolled)) > TRAIT.floor
