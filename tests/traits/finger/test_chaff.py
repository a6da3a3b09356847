import numpy as np
import pytest

from device.traits.base import Sample
from device.traits.finger import chaff, template
from device.traits.finger.ridges import at
from device.traits.finger.texture import PHASES
from device.traits.finger.trait import FingerTrait
from sim.synthetic.prints import Finger

TRAIT = FingerTrait()


def touches(seed, takes=range(3)):
    finger = Finger(seed)
    return [TRAIT.extract(Sample(finger.impression(n))) for n in takes]


@pytest.fixture(scope="module")
def enrolled():
    return [TRAIT.enrol(touches(seed)) for seed in range(8)]


def test_points_are_stored_by_place_and_each_texture_has_one_real_owner(enrolled):
    for one in enrolled:
        points = chaff.unpack(one.helper)
        assert np.all(np.diff(points[:, 1] * 1e4 + points[:, 0]) >= 0)
        groups = np.unique(points[PHASES], axis=0, return_inverse=True)[1].ravel()
        assert set(np.bincount(groups)) == {chaff.GROUP}
        assert set(np.bincount(groups, one.real)) == {1}


def test_real_points_follow_the_flow_no_better_than_chaff_and_stand_no_further_apart(enrolled):
    off, apart, real = [], [], np.concatenate([one.real for one in enrolled])
    for one in enrolled:
        points, flow = chaff.unpack(one.helper), chaff.smooth_flow(template.unpack(one.template))
        off += list(np.abs(np.angle(at(flow, points) * np.exp(-2j * points[:, 2]))))
        place = points[:, 0] + 1j * points[:, 1]
        apart += list(np.sort(np.abs(place - place[:, None]))[:, 1])
    for measure in map(np.array, (off, apart)):
        assert np.median(measure[real]) == pytest.approx(np.median(measure[~real]), rel=0.3)


def test_seeding_numpy_does_not_repeat_the_chaff(enrolled):
    whole = template.unpack(enrolled[0].template)
    np.random.seed(0)
    first = chaff.hide(whole)[0]
    np.random.seed(0)
    assert chaff.hide(whole)[0] != first


def test_the_owner_picks_real_points_and_a_stranger_does_no_better_than_chance(enrolled):
    probes = [touches(seed, [5])[0] for seed in range(len(enrolled))]

    def right(probe, one):
        beliefs = TRAIT.read(probe, one.helper).beliefs
        return (beliefs.argmax(axis=1) == TRAIT.word(one))[np.argsort(-beliefs.max(axis=1))[:15]].mean()

    hits = np.array([[right(probe, one) for probe in probes] for one in enrolled])
    own = np.eye(len(hits), dtype=bool)
    assert np.median(hits[own]) > 0.85 and hits[~own].mean() < 0.16


def test_the_index_ranks_the_owner_first_and_forgets(enrolled):
    index = TRAIT.index()
    for seed, one in enumerate(enrolled):
        index.put(seed, one.helper)
    probes = [touches(seed, [5])[0] for seed in range(len(enrolled))]
    assert sum(index.rank(probe, 1) == [seed] for seed, probe in enumerate(probes)) >= 6
    index.drop(0)
    assert 0 not in index.rank(probes[0], 99)


def test_shifted_touches_on_a_small_window_cover_more():
    image = Finger(3).impression(0)
    seen = [
        TRAIT.extract(Sample(image[y : y + 192, x : x + 192]))
        for x, y in [(100, 150), (100, 90), (100, 210), (50, 150)]
    ]
    assert TRAIT.coverage(seen)["joined"] == 4
    assert TRAIT.coverage(seen)["area"] > 1.6 * TRAIT.coverage(seen[:1])["area"]
