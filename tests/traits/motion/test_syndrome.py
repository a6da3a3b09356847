from dataclasses import replace

import numpy as np
import pytest

from device.traits.common import ldpc
from device.traits.common.syndrome import HEIGHT_STEP, Motion, protect, reveal


def body(count=96):
    return Motion(1.7, 0.7, np.random.default_rng(count).uniform(-30, 30, count), np.array([[0.5, 0.25], [1, 2]]), 1)


@pytest.mark.parametrize("count", [24, 96])
def test_the_code_is_linear_sparse_and_has_no_cycle_of_four(count):
    # Symbol 2^(p + 1) - 1 has the Gray code 2^p.
    units = [np.eye(count, dtype=int)[n] * (2 ** (plane + 1) - 1) for plane in range(4) for n in range(count)]
    matrix = np.array([ldpc.syndrome(unit).ravel() for unit in units], int).T
    assert (set(matrix.sum(axis=0)), set(matrix.sum(axis=1))) == ({3}, {4})
    assert np.triu(matrix @ matrix.T, 1).max() == 1
    symbols = np.random.default_rng(0).integers(0, 16, count)
    assert np.array_equal(matrix @ ldpc.GRAY[:, symbols].ravel() % 2, ldpc.syndrome(symbols).ravel())


@pytest.mark.parametrize("count", [24, 96])
@pytest.mark.parametrize(("noise", "reads"), [(0.7, 10), (3, 0)])
def test_only_near_measures_read_the_details(count, noise, reads):
    owner, offsets = body(count), np.random.default_rng(1).normal(0, noise, (10, count))
    found = [reveal(replace(owner, measures=owner.measures + offset), protect(owner)) for offset in offsets]
    assert sum(np.array_equal(details, owner.details) for details in found) == reads


def test_the_key_allows_a_neighbouring_cell_and_no_farther():
    owner = body()
    assert reveal(replace(owner, height=1.7 * np.exp(HEIGHT_STEP)), protect(owner)) is not None
    assert reveal(replace(owner, height=1.7 * np.exp(2 * HEIGHT_STEP)), protect(owner)) is None
    assert reveal(replace(owner, stride=0.5), protect(owner)) is None


def test_nothing_is_stored_in_the_clear_or_twice_alike():
    first, second = (np.frombuffer(protect(body()), np.uint8) for _ in range(2))
    assert (first == second).mean() < 0.1
