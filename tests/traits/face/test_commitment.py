import numpy as np
import pytest

from device.traits.face.commitment import CHUNK, CODEBOOK, POINTS, ROTATION, commit, coordinates, recover
from device.traits.face.trait import MEAN, VERSION


def test_a_record_from_the_first_release_still_opens():
    assert VERSION == "dlib-55533b28/signs-1-670475fb"
    embedding = MEAN + np.sin(np.arange(128, dtype=np.float32) ** 2) / 25
    helper = bytes.fromhex("13b74fa1b844eae7001301286d5e3a5533444db1fbe05023eac2498514ff99c0")
    masks, odds = recover(coordinates(embedding, MEAN), helper)
    assert masks.tolist() == [64859, 60639, 62898]
    assert odds.min() > 0.9999


def test_the_rotation_is_orthonormal():
    np.testing.assert_allclose(ROTATION @ ROTATION.T, np.eye(POINTS * CHUNK), atol=1e-6)


def test_codewords_differ_in_at_least_16_places():
    assert (CODEBOOK[1:] < 0).sum(axis=1).min() == 16


def test_seven_wrong_signs_in_each_chunk_are_corrected():
    random = np.random.default_rng(0)
    for _ in range(50):
        signs = random.choice(np.float32([-1, 1]), (POINTS, CHUNK))
        helper, masks = commit(signs)
        errors = random.permuted(np.tile(np.float32([-1] * 7 + [1] * (CHUNK - 7)), (POINTS, 1)), axis=1)
        assert np.array_equal(recover(signs * errors, helper)[0], masks)


def test_odds_match_how_often_noisy_probes_are_right():
    random = np.random.default_rng(0)
    right, odds = [], []
    for _ in range(600):
        face, noise = random.standard_normal((2, POINTS, CHUNK), dtype=np.float32)
        helper, masks = commit(face)
        guesses, chances = recover(0.75 * face + 0.66 * noise, helper)
        right.append(guesses == masks)
        odds.append(chances)
    right, odds = np.array(right), np.array(odds)
    assert right[odds >= 0.9].mean() > 0.97
    assert right[odds < 0.9].mean() == pytest.approx(odds[odds < 0.9].mean(), abs=0.12)


def test_each_commitment_draws_new_symbols_and_salt():
    helpers = [commit(np.ones((POINTS, CHUNK), np.float32))[0] for _ in range(20)]
    assert len({helper[:16] for helper in helpers}) == 20
    assert len({helper[16:] for helper in helpers}) > 17
