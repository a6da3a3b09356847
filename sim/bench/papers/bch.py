"""BCH(1023, 16), decoded by maximum likelihood. Words are signs, with −1 for a set bit.

A word is a constant, plus a shift of x¹⁰ + x³ + 1's sequence, plus a shift of every 33rd bit of that sequence, which
has period 31. So bit t is a parity of the message under COLUMNS[t], and one Walsh-Hadamard transform scores them all.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import hadamard

from device.traits.common.eye import Plane

Numbers = NDArray[np.intp]

LENGTH, CORRECTS = 1023, 247
COMPLEMENT = 1 << 15  # the message's bit that flips the whole word
HADAMARD = hadamard(32).astype(np.float32)


def _columns() -> Numbers:
    sequence = [0, 0, 0, 0, 0, 0, 0, 0, 1, 1]
    while len(sequence) < LENGTH:
        sequence.append(sequence[-7] ^ sequence[-10])
    short = np.array(sequence)[33 * np.arange(LENGTH) % LENGTH]
    basis = [np.roll(sequence, n) for n in range(10)] + [np.roll(short, n) for n in range(5)]
    return (1 << np.arange(15)) @ np.array(basis)


COLUMNS = _columns()


def encode(messages: Numbers) -> Plane:
    ones = (messages[:, None] & (COLUMNS | COMPLEMENT))[..., None] >> np.arange(16) & 1
    return (1 - 2 * (ones.sum(axis=2) % 2)).astype(np.float32)


def decode(received: Plane) -> tuple[int, float]:
    """The likeliest message, and how well its word correlates with what was received. 0 there is an erasure."""
    fit = walsh(np.bincount(COLUMNS, received, COMPLEMENT))
    best = int(np.abs(fit).argmax())
    return best + COMPLEMENT * bool(fit[best] < 0), abs(float(fit[best]))


def walsh(values: NDArray) -> Plane:
    """For each m, the sum of values[c] × (−1)^parity(m & c). The length is a power of 32."""
    spectrum = values.astype(np.float32)
    for _ in range(len(values).bit_length() // 5):
        spectrum = HADAMARD @ spectrum.reshape(-1, 32).T
    return spectrum.ravel()
