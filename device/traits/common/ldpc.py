"""Slepian-Wolf coding of 4-bit symbols with a low-density parity-check code, decoded by belief propagation.

The code is quasi-cyclic and (3, 4)-regular, for any number of symbols from 24 up. Each check takes one bit from each
plane of the symbols' Gray codes, so a syndrome has three bits for every symbol. The planes are decoded jointly: what
the checks say of one bit of a symbol changes the odds of its other three.
"""

import numpy as np
from numpy.typing import NDArray

Bits = NDArray[np.uint8]
Symbols = NDArray[np.int64]

PLANES, LEVELS = 4, 16
SHIFTS = np.array([[0, 0, 0, 0], [0, 1, 7, 11], [0, 5, 3, 20]])
"""Check t of a row takes symbol t + shift from each plane.

The shifts are chosen so that there is no cycle of length 4.
"""
ITERATIONS = 30
GRAY = ((np.arange(LEVELS) ^ np.arange(LEVELS) >> 1) >> np.arange(PLANES)[:, None] & 1).astype(np.uint8)
"""(plane, symbol)"""
_PLANE = np.arange(PLANES)[:, None]
_OTHERS = np.array([np.delete(np.arange(PLANES), plane) for plane in range(PLANES)])


def syndrome(symbols: Symbols) -> Bits:
    return np.bitwise_xor.reduce(GRAY[:, symbols][_PLANE, _edges(len(symbols), 1)], axis=1)


def decode(log_odds: NDArray[np.float64], wanted: Bits) -> Symbols | None:
    """Symbols that have the wanted syndrome, from the side information's log likelihood of each (level, symbol)."""
    count = log_odds.shape[1]
    outward, back = _edges(count, 1), _edges(count, -1)
    signs, ones = 1.0 - 2 * wanted[:, None], GRAY.astype(np.float64)
    from_checks = np.zeros((len(SHIFTS), PLANES, count))  # log(P(0) / P(1)), in the symbols' order
    for _ in range(ITERATIONS):
        belief = log_odds - ones.T @ from_checks.sum(axis=0)
        if np.array_equal(syndrome(symbols := belief.argmax(axis=0)), wanted):
            return symbols
        odds = np.exp(belief - belief.max(axis=0)) + 1e-300
        to_checks = np.log((1 - ones) @ odds) - np.log(ones @ odds) - from_checks
        # tanh(out / 2) = ± ∏ tanh(in / 2), over the check's other bits
        halves = np.take_along_axis(np.tanh(to_checks / 2), outward, axis=2)
        products = np.clip(signs * halves[:, _OTHERS].prod(axis=2), -1 + 1e-12, 1 - 1e-12)
        from_checks = np.take_along_axis(2 * np.arctanh(products), back, axis=2)
    return None


def _edges(count: int, way: int) -> NDArray[np.intp]:
    return (np.arange(count) + way * SHIFTS[..., None]) % count
