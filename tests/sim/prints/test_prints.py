from collections import Counter
from itertools import combinations

import cv2
import numpy as np
import pytest

from sim.synthetic.prints import CONDITIONS, Finger
from sim.synthetic.prints.flow import SHARES, draw_flow


@pytest.fixture(scope="module")
def fingers():
    return [Finger(seed) for seed in range(6)]


@pytest.fixture(scope="module")
def minutiae(fingers):
    """Two touches of each finger, as NIST's extractor sees them."""
    nbis = pytest.importorskip("nbis", reason="needs NBIS")
    settings = nbis.NbisExtractorSettings(
        min_quality=0.0, get_center=False, check_fingerprint=False, compute_nfiq2=False, ppi=None
    )
    extract = nbis.new_nbis_extractor(settings).extract_minutiae
    return [[extract(cv2.imencode(".png", finger.impression(n))[1].tobytes()) for n in (0, 1)] for finger in fingers]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_an_impression_depends_only_on_its_arguments(fingers, condition):
    image = fingers[3].impression(2, condition)
    assert (image.shape, image.dtype) == ((480, 400), np.uint8)
    assert np.array_equal(image, Finger(3).impression(2, condition))
    assert not np.array_equal(image, fingers[3].impression(1, condition))


def test_conditions_change_how_much_skin_shows(fingers):
    dark = {c: np.mean([finger.impression(0, c) < 160 for finger in fingers]) for c in CONDITIONS}
    assert dark["wet"] > dark["good"] > dark["dry"] > dark["poor"] > 0.01
    assert dark["partial"] < 0.6 * dark["good"]


def test_ridges_are_spaced_as_at_500_dpi(fingers):
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(192), np.fft.fftfreq(192)))
    band = frequency > 1 / 25
    for finger in fingers:
        power = np.abs(np.fft.fft2(finger.impression(0)[144:336, 104:296])) ** 4
        assert 7.5 < 1 / np.average(frequency[band], weights=power[band]) < 11.5


def test_patterns_come_in_their_shares():
    seen = Counter(draw_flow(np.random.default_rng(seed)).pattern for seed in range(150))
    assert {pattern: count / 150 for pattern, count in seen.items()} == pytest.approx(SHARES, abs=0.1)


def test_nbis_finds_a_natural_number_of_minutiae_of_both_kinds(minutiae):
    found = [touch.get() for touches in minutiae for touch in touches]
    assert 35 <= np.median([len(points) for points in found]) <= 65
    kinds = Counter(point.kind() for points in found for point in points)
    assert len(kinds) == 2
    assert min(kinds.values()) > 0.2 * kinds.total()


def test_nbis_matches_touches_of_one_finger_and_no_others(minutiae):
    assert min(first.compare(second) for first, second in minutiae) > 50
    assert max(one[0].compare(other[0]) for one, other in combinations(minutiae, 2)) < 35
