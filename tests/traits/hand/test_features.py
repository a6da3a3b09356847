import numpy as np

from sim.bench.papers import feature_fusion as features


def test_a_gabor_filter_answers_to_its_own_wavelength_and_direction():
    stripes = np.tile(128 + 60 * np.cos(2 * np.pi * np.arange(150) / 16), (150, 1))
    answers = features.gabor_features(stripes.astype(np.float32))
    assert answers.shape == (4050,)
    assert answers.reshape(18, -1).mean(axis=1).argmax() == features.ORIENTATIONS


def test_three_weak_traits_fuse_into_a_better_one():
    random = np.random.default_rng(0)
    noisy = [random.normal(0, 1, (20, 1, 80)) + random.normal(0, 1.8, (20, 5, 80)) for _ in range(3)]
    vectors = {str(n): [list(pictures) for pictures in trait] for n, trait in enumerate(noisy)}
    vectors["0"][0][0] = None
    *alone, _, _, _, fused = features.recognition_rates(vectors, random, shuffled=True)[-1]
    assert fused > max(alone) + 0.1
