"""GF(2¹⁶), modulo the Conway polynomial x¹⁶ + x⁵ + x³ + x² + 1, by tables of logarithms. Adding is XOR."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Elements = NDArray[np.uint16]

MODULUS = 0x1002D
ORDER = 0xFFFF  # of the multiplicative group, which x generates


def _tables() -> tuple[Elements, Elements]:
    powers = [1]
    for _ in range(ORDER - 1):
        doubled = powers[-1] << 1
        powers.append(doubled ^ MODULUS if doubled > 0xFFFF else doubled)
    log = np.zeros(ORDER + 1, np.uint16)
    log[powers] = np.arange(ORDER)
    return np.array(powers * 2, np.uint16), log  # twice over, so that a sum of two logarithms needs no reducing


EXP, LOG = _tables()


def multiply(a: ArrayLike, b: ArrayLike) -> Elements:
    left, right = np.asarray(a, np.uint16), np.asarray(b, np.uint16)
    return EXP[LOG[left].astype(np.intp) + LOG[right]] * ((left != 0) & (right != 0))


def inverse(a: ArrayLike) -> Elements:
    """Of elements other than zero."""
    return EXP[ORDER - LOG[np.asarray(a, np.uint16)].astype(np.intp)]


def evaluate(coefficients: Elements, xs: Elements) -> Elements:
    """Horner's rule. The highest power comes first."""
    values = np.zeros(len(xs), np.uint16)
    for coefficient in coefficients:
        values = multiply(values, xs) ^ coefficient
    return values


def interpolate(xs: Elements, ys: Elements) -> Elements:
    """The len(xs) coefficients of the polynomial through the points, by Newton's divided differences."""
    differences = ys.copy()
    for order in range(1, len(xs)):
        steps = differences[order:] ^ differences[order - 1]
        differences[order:] = multiply(steps, inverse(xs[order:] ^ xs[order - 1]))
    coefficients = differences[-1:]
    for x, difference in zip(xs[-2::-1], differences[-2::-1], strict=True):
        coefficients = np.bitwise_xor(np.append(coefficients, difference), np.insert(multiply(coefficients, x), 0, 0))
    return coefficients
