from itertools import product
from pathlib import Path

import numpy as np
import pytest

import device.traits.iris
from device.fusion.density import Matcher
from device.traits.base import Unusable
from device.traits.iris import salting
from device.traits.iris.trait import Iris
from sim.bench.traits.iris.vault import opens

MATCHER = Matcher.model_validate_json(Path(device.traits.iris.__file__).with_name("matcher.json").read_text())


def test_the_shipped_densities_favour_the_owner_alone(trait, irises):
    templates = [trait.enrol(takes[:3], 0).template for takes in irises]
    for (eye, takes), (owner, template) in product(enumerate(irises), enumerate(templates)):
        evidence = MATCHER.log_ratio(trait.score(takes[3], template))
        assert 6 < evidence <= 7 if eye == owner else evidence < 0


@pytest.mark.parametrize("points", [1, 3, 5])
def test_the_owner_recovers_as_many_points_as_were_allowed(trait, irises, points):
    enrolled = trait.enrol(irises[0][:3], points)
    owner, stranger = (trait.select(irises[eye][3], enrolled.helper) for eye in (0, 1))
    assert enrolled.real.tolist() == [True] * points
    assert salting.read_helper(enrolled.helper)[0].shape == (points, salting.BLOCK)
    assert owner.masks.tolist() == enrolled.masks.tolist()
    assert owner.evidence > 8 * points > stranger.evidence


def test_no_points_means_no_helper_data(trait, irises):
    enrolled = trait.enrol(irises[0][:3], 0)
    assert (enrolled.helper, len(enrolled.real)) == (b"", 0)


def test_alone_it_opens_a_vault_for_the_owner_only(trait, irises):
    enrolled = trait.enrol(irises[0][:3])
    tries = [opens([enrolled], enrolled.strength, [trait.select(takes[3], enrolled.helper)]) for takes in irises]
    assert (enrolled.strength, tries) == (9, [True, False, False])


def test_every_block_survives_a_third_of_the_iris_being_hidden(trait, irises):
    enrolled, probe = trait.enrol(irises[0][:3], 5), irises[0][3]
    squinting = Iris(probe.responses * (np.arange(256) > 85), probe.quality)
    assert trait.select(squinting, enrolled.helper).masks.tolist() == enrolled.masks.tolist()


def test_each_enrolment_has_fresh_masks(trait, irises):
    assert trait.enrol(irises[0][:3], 5).masks.tolist() != trait.enrol(irises[0][:3], 5).masks.tolist()


def test_enrolment_refuses_two_eyes_poor_pictures_and_none(trait, irises):
    with pytest.raises(Unusable, match="and 3 do not show the same eye"):
        trait.enrol([*irises[0][:2], irises[1][0]], 3)
    with pytest.raises(Unusable, match="not clear enough"):
        trait.enrol([Iris(take.responses, 0.1) for take in irises[0]], 3)
    with pytest.raises(Unusable, match="needs a picture"):
        trait.enrol([], 3)


def test_the_words_are_a_cyclic_code_of_distance_15():
    words = {tuple(word) for word in salting.WORDS}
    assert len(words) == 64
    assert {tuple(np.roll(word, 1)) for word in salting.WORDS} == words
    assert {tuple(a * b) for a, b in product(salting.WORDS, repeat=2)} == words
    assert sorted(set((salting.WORDS < 0).sum(axis=1))) == [0, 15, 16, 31]
