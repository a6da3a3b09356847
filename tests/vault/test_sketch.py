import dataclasses
import math

import galois
import numpy as np
import pytest

from device.vault.decoder import likeliest
from device.vault.guessing import Opinion
from device.vault.pin import Pin
from device.vault.sketch import TIMES, Sketch
from device.vault.sketch_lock import SketchLock

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def same_draws_whichever_tests_ran_before():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


def word_of(length):
    return RANDOM.integers(16, size=length).astype(np.uint8)


def all_words(sketch):
    words = likeliest(sketch, np.zeros((len(sketch.offset), 16)), 16**sketch.k, 2 * 16**sketch.k)
    return {word.tobytes() for word in words}


def test_the_field_is_gf16():
    elements = galois.GF(16, irreducible_poly="x^4 + x + 1", compile="python-calculate").elements
    assert np.array_equal(TIMES, np.multiply.outer(elements, elements))


def test_every_choice_of_k_symbols_gives_a_word_that_fits_as_well_as_the_true_one():
    word = word_of(12)
    sketch = Sketch.of(word, 3, b"salt")
    words = likeliest(sketch, np.zeros((12, 16)), 5000, 5000)
    assert len(np.unique(words, axis=0)) == 16**3 and word.tobytes() in all_words(sketch)
    assert sketch.evidence(np.zeros((12, 16)), words) == pytest.approx(-3 * math.log(16))


def test_two_sketches_of_a_word_leave_as_many_words_as_the_weaker_unless_their_salts_differ():
    word = word_of(12)
    weaker = all_words(Sketch.of(word, 2, b"salt"))
    assert weaker & all_words(Sketch.of(word, 3, b"salt")) == weaker
    assert weaker & all_words(Sketch.of(word, 3, b"other")) == {word.tobytes()}


def test_the_decoder_finds_the_likeliest_word_as_trying_them_all_does():
    for _ in range(20):
        sketch, beliefs = Sketch.of(word_of(10), 3, RANDOM.bytes(8)), RANDOM.normal(0, 2, (10, 16))
        best = max(all_words(sketch), key=lambda word: beliefs[np.arange(10), list(word)].sum())
        assert likeliest(sketch, beliefs, 1, 5000)[0].tobytes() == best


def test_a_word_is_recovered_through_erasures_and_confident_errors():
    word, beliefs = word_of(32), np.zeros((32, 16))
    beliefs[np.arange(16), word[:16]] = 5
    beliefs[[16, 17], word[16:18] ^ 1] = 6
    words = likeliest(sketch := Sketch.of(word, 10, b"salt"), beliefs, 2, 100_000)
    assert np.array_equal(words[0], word) and sketch.evidence(beliefs, words).argmax() == 0


@pytest.mark.parametrize("rank", [20, 2000])
def test_the_estimate_of_a_leak_agrees_with_counting(rank):
    paired = np.triu(RANDOM.normal(0, 0.25, (192, 192))) * np.kron(1 - np.eye(12), np.ones((16, 16)))
    opinion = Opinion(RANDOM.normal(0, 0.7, 192).astype(np.float32), (paired + paired.T).astype(np.float32))
    words = RANDOM.integers(16, size=(400_000, 12)).astype(np.uint8)
    word = words[np.argsort(-opinion.score(words))[rank]]
    assert opinion.leak(word) == pytest.approx(math.log2(len(words) / rank), abs=1)


def test_what_two_symbols_tell_each_other_agrees_with_listing_every_word():
    paired = np.triu(RANDOM.normal(0, 1, (32, 32))) * np.kron(1 - np.eye(2), np.ones((16, 16)))
    opinion = Opinion(RANDOM.normal(0, 1, 32).astype(np.float32), (paired + paired.T).astype(np.float32))
    beliefs, words = RANDOM.normal(0, 1, (2, 16)), np.indices((16, 16), np.uint8).reshape(2, -1).T.copy()
    joint = np.exp(opinion.score(words).reshape(16, 16) + beliefs[0, :, None] + beliefs[1])
    told = np.exp(opinion.inform(beliefs))
    expected = np.array([joint.sum(axis=1), joint.sum(axis=0)]) / joint.sum()
    assert told / told.sum(axis=1, keepdims=True) == pytest.approx(expected, rel=1e-3)


def locked(together, pin=None):
    words = {"a": word_of(20), "b": word_of(20)}
    sketches = {slot: Sketch.of(word, 8, b"salt") for slot, word in words.items()}
    return words, *SketchLock.of(words, sketches, together, pin, 50)


def test_either_word_unlocks_the_same_key_but_only_with_the_pin():
    words, lock, key = locked(together=False, pin=Pin("1234"))
    lock, sealed = SketchLock.from_fields(dataclasses.asdict(lock)), key.seal(b"plain", "label")
    for wrapped, word in zip(lock.wrapped, words.values(), strict=True):
        assert lock.unlock(wrapped, [word], Pin("1234")).unseal(sealed, "label") == b"plain"
    for word, pin in [(words["a"], None), (words["a"], Pin("1235")), (words["b"], Pin("1234"))]:
        assert lock.unlock(lock.wrapped[0], [word], pin) is None
    assert [wrapped.slots for wrapped in lock.without("b").wrapped] == [["a"]]


def test_a_strict_lock_has_one_key_under_both_words():
    words, lock, _ = locked(together=True)
    (wrapped,) = lock.wrapped
    assert lock.unlock(wrapped, list(words.values()), None) and not lock.unlock(wrapped, [words["a"]], None)


@pytest.mark.parametrize("damage", [{"memory_kib": 2**30}, {"passes": 0}, {"sketches": {}}])
def test_a_damaged_lock_is_refused(damage):
    with pytest.raises(ValueError, match="damaged"):
        SketchLock.from_fields(dataclasses.asdict(locked(together=False)[1]) | damage)
