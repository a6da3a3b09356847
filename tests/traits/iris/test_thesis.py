import numpy as np
import pytest

from device.traits.common.eye import find_eye
from device.traits.iris.sheet import unroll
from sim.bench.papers import bch as iris_bch
from sim.bench.papers import iris_cryptosystem as iris_thesis
from sim.bench.papers.iris_cryptosystem import BITS, MASKED, SHAPE, THESIS, K
from sim.bench.traits.iris.guessing import Blocks, guessing_bits
from sim.synthetic.bodies.iris import sample


@pytest.fixture(scope="module")
def codes():
    return [iris_thesis.fine_code(unroll(find_eye(sample(*which)))) for which in ((0, 0), (0, 1), (1, 0))]


def test_the_code_has_bchs_distance_and_corrects_247_errors():
    random = np.random.default_rng(0)
    fits = iris_bch.walsh(np.bincount(iris_bch.COLUMNS, minlength=iris_bch.COMPLEMENT))
    assert (1023 - np.abs(fits[1:]).max()) / 2 == 495
    messages = random.integers(0, 1 << 16, 20)
    for message, word in zip(messages, iris_bch.encode(messages), strict=True):
        assert iris_bch.decode(np.roll(word, 1))[1] == 1023
        word[random.choice(1023, 247, replace=False)] *= -1
        assert iris_bch.decode(word) == (message, 1023 - 2 * 247)


@pytest.mark.parametrize("scheme", [THESIS, MASKED])
def test_the_owner_opens_and_a_stranger_does_not(codes, scheme):
    salted = scheme.salt(codes[:1], [0], np.random.default_rng(0))
    assert [iris_thesis.opens(salted, scheme.recover(scheme.query(c), salted)) for c in codes[1:]] == [True, False]


def test_the_thesiss_padding_alone_opens_its_vault(codes):
    salted = THESIS.salt(codes[:1], [0], np.random.default_rng(0))
    padding = salted.offsets * (np.arange(1023) >= BITS)
    assert iris_thesis.opens(salted, [{n: iris_bch.decode(block)[0] for n, block in enumerate(padding)}])


def test_guessing_is_free_on_an_iriscode_and_hopeless_on_random_bits(codes):
    def cost(plain):
        return guessing_bits(iris_bch.COLUMNS[:BITS], [Blocks(MASKED.places[:K], np.sign(code)) for code in plain])

    assert max(cost([code.responses for code in codes[1:]])) < 2
    assert min(cost(np.random.default_rng(0).normal(size=(2, *SHAPE)))) > 15 * K
