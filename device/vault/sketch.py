"""A secure sketch (Dodis, Reyzin and Smith, 2004) of a word of symbols.

    offset = word + a random codeword

The code is linear over GF(16), with a generator matrix of k rows that is drawn from the sketch's salt. So 16^k
words fit the offset: about any k symbols determine the rest, and nothing in the sketch says which word is the true
one. The code is random, so it has no algebraic list decoder, as a Reed-Solomon code would.
"""

from __future__ import annotations

import hashlib
import math
import secrets

import numpy as np
from numpy.typing import NDArray

from device.vault.sketch_lock import StoredSketch

Word = NDArray[np.uint8]
Floats = NDArray[np.float64]

SYMBOLS = 16
SYMBOL_BITS = 4


def _products() -> Word:
    """The multiplication table of GF(16), modulo x⁴ + x + 1. Adding is XOR."""
    table, shifted = np.zeros((SYMBOLS, SYMBOLS), np.uint8), np.arange(SYMBOLS, dtype=np.uint8)
    for bit in range(SYMBOL_BITS):
        table[np.arange(SYMBOLS) >> bit & 1 == 1] ^= shifted
        shifted = shifted << 1 ^ (shifted >> 3) * np.uint8(0b10011)
    return table


TIMES = _products()


class Sketch(StoredSketch):
    """A sketch, with the code that its salt stands for."""

    @classmethod
    def of(cls, word: Word, k: int, salt: bytes) -> Sketch:
        """Every sketch of one word must have the same salt.

        Two different codes would have only the true word in common. With one salt, the code for a smaller k is part
        of the code for a larger one, so two sketches give away no more than the weaker of them.
        """
        if not 0 < k <= len(word):
            raise ValueError(f"cannot hide {k} of {len(word)} symbols")
        message = np.frombuffer(secrets.token_bytes(k), np.uint8) % SYMBOLS
        codeword = np.bitwise_xor.reduce(cls(k, salt, bytes(len(word))).multiples()[np.arange(k), message])
        return cls(k, salt, (word ^ codeword).tobytes())

    def generator(self) -> Word:
        stream = hashlib.shake_128(b"doorvault sketch 1" + self.salt).digest(self.k * len(self.offset))
        return np.frombuffer(stream, np.uint8).reshape(self.k, -1) % SYMBOLS

    def multiples(self) -> Word:
        """[row, factor]: that multiple of that row of the generator. A codeword is a sum of one for each row."""
        return TIMES[np.arange(SYMBOLS)[:, None], self.generator()[:, None]]

    def evidence(self, beliefs: Floats, words: Word) -> Floats:
        """For each word, the log of its likelihood over the total that all 16^k words would have by chance.

        Beliefs that know nothing of the true word reach evidence x at most once in e^x tries.
        """
        over_mean = beliefs - np.logaddexp.reduce(beliefs, axis=1, keepdims=True) + math.log(SYMBOLS)
        return over_mean[np.arange(len(beliefs)), words].sum(axis=1) - self.k * math.log(SYMBOLS)
