import math
from functools import cache
from importlib.resources import files

import numpy as np
import pytest

from device.fusion.density import Matcher
from device.recognition.setup import load_recogniser
from device.traits.base import Unusable
from device.traits.palm import commitment
from device.traits.palm.grain import DIMENSIONS, flatten
from device.traits.palm.trait import PalmTrait
from sim.bench.traits.hand import attacks as hand_attacks
from sim.synthetic.bodies import palm
from tests.recognition.helpers import attend, begin
from tests.seeding import seeded

PALM = PalmTrait()


@cache
def read(subject, take):
    return PALM.extract(palm.sample(subject, take))


@cache
@seeded("palms")
def enrolled(subject):
    return PALM.enrol([read(subject, take) for take in range(3)])


def test_only_the_owner_finds_the_masks():
    own = PALM.select(read(0, 3), enrolled(0).helper)
    assert np.array_equal(own.masks, enrolled(0).masks)
    assert own.evidence > 25
    for other in (1, 2):
        theirs = PALM.select(read(other, 0), enrolled(0).helper)
        assert (theirs.masks == enrolled(0).masks).sum() <= 1
        assert theirs.evidence < 15


def test_a_palm_alone_opens_the_door_and_a_stranger_does_not():
    recogniser = load_recogniser(None)
    recogniser.add("ada", recogniser.enrol("ada", {"palm": [palm.sample(0, take) for take in range(3)]}))
    people = [attend(begin(recogniser, primary="palm"), {"palm": [palm.sample(n, 3)]}).person for n in (0, 1)]
    assert people == ["ada", None]


@pytest.mark.parametrize(("correlation", "recovered"), [(0.65, 10), (0.2, 0)])
def test_the_commitment_corrects_an_owners_noise_and_no_more(correlation, recovered):
    count = 0
    for reading, noise in np.random.default_rng(1).standard_normal((10, 2, DIMENSIONS), np.float32):
        helper, masks = commitment.commit(reading)
        probe = correlation * reading + math.sqrt(1 - correlation**2) * noise
        count += np.array_equal(commitment.recover(probe, commitment.Helper.unpack(helper.pack())), masks)
    assert count == recovered


def test_each_enrolment_has_masks_of_its_own():
    assert not np.array_equal(PALM.enrol([read(0, take) for take in range(3)]).masks, enrolled(0).masks)


def test_the_index_ranks_the_owner_first_until_they_are_dropped():
    index = PALM.index()
    assert index.rank(read(1, 3), 2) == []
    for subject in range(3):
        index.put(subject, enrolled(subject).helper)
    assert index.rank(read(1, 3), 1) == [1]
    index.drop(1)
    assert sorted(index.rank(read(1, 3), 5)) == [0, 2]


def test_a_copy_is_known_again_and_cannot_be_enrolled_twice():
    assert PALM.repeats(PALM.extract(palm.sample(0, 0)), PALM.digest(read(0, 0)))
    assert not PALM.repeats(read(0, 1), PALM.digest(read(0, 0)))
    with pytest.raises(Unusable, match="1 and 3 are the same"):
        PALM.enrol([read(0, 0), read(0, 1), read(0, 0)])
    with pytest.raises(Unusable, match="3 to 12 pictures"):
        PALM.enrol([read(0, 0), read(0, 1)])
    assert PALM.coverage([read(0, 0), read(0, 1), read(1, 0)])["joined"] == 2


def test_the_floor_and_the_ratio_hold_under_the_shipped_tail():
    matcher = Matcher.model_validate_json(files("device.traits.palm").joinpath("matcher.json").read_text())
    tail = matcher.impostor.tail
    assert tail.mass * math.exp((tail.start - PALM.floor) / tail.scale) <= 5e-6
    assert matcher.log_ratio(0.35) > math.log(1e8)


def test_the_attack_breaks_correlated_readings_and_flattening_resists_it():
    noise = np.random.default_rng(0).standard_normal((500, 32, 32))
    streaked = (sum(np.roll(noise, n, axis=2) for n in range(3)) / math.sqrt(3)).reshape(500, -1).astype(np.float32)

    def bits(readings):
        target = hand_attacks.Target(commitment.commit(readings[0])[0], readings[0])
        return hand_attacks.correlation_bits(target, hand_attacks.Population.learn(readings[1:]))[0]

    assert bits(streaked) + 10 < bits(np.array([flatten(reading) for reading in streaked]))
    assert hand_attacks.stranger_bits(np.random.default_rng(0).binomial(72, 0.5, 5000)) == pytest.approx(72, abs=2)
