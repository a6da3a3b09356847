"""How many guesses it takes a thief to find a sketch's true word, given his opinion of which words look real.

He lists the words that fit the sketch, the most plausible first, and hashes each. So he pays for every word that looks
better than the true one. Listing them is taken to cost him nothing.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from device.vault.sketch import SYMBOL_BITS, SYMBOLS, Floats, Word

SHARPENING, SHARPEST = 0.04, 4.0
SWEEPS = 12
PROPAGATIONS = 2


@dataclass(frozen=True, repr=False)
class Opinion:
    """A score for every word, higher for those that look real. Choice 16 i + s means that symbol i is s."""

    single: NDArray[np.float32]
    """What each choice adds to the score."""
    paired: NDArray[np.float32]
    """What each two choices add together. It is symmetric, and zero between the choices for one symbol."""

    def score(self, words: Word) -> Floats:
        """Of each row."""
        return _scores(self.single, self.paired, words)

    def inform(self, beliefs: Floats) -> Floats:
        """The beliefs in each symbol's values, with what the other symbols say of them, by belief propagation."""
        n = len(beliefs)
        own, agreement = beliefs + self.single.reshape(n, SYMBOLS), np.exp(self.paired).reshape(n, SYMBOLS, n, SYMBOLS)
        messages = np.zeros((n, n, SYMBOLS))  # [from, to, value]
        for _ in range(PROPAGATIONS):
            told = (own + messages.sum(axis=0))[:, None] - messages.swapaxes(0, 1)
            chances = np.exp(told - told.max(axis=2, keepdims=True))
            messages = np.log(np.einsum("ija,iajb->ijb", chances / chances.sum(axis=2, keepdims=True), agreement))
        return own + messages.sum(axis=0)

    def leak(self, word: Word) -> float:
        """The bits that the opinion gives away: -log2 of the share of all words that score higher than this one.

        The share can be far too small to count. So words are drawn in proportion to exp(β × score), for a rising β,
        until they score as the word does, and the saddlepoint formula gives the share from their mean and variance.
        """
        target = float(self.score(word[None])[0])
        means, variances = _anneal(self.single, self.paired, target)
        beta = SHARPENING * (len(means) - 1)
        log_partition = SHARPENING * (means.sum() - (means[0] + means[-1]) / 2)
        spread = beta * math.sqrt(variances[-5:].mean())
        # The last term is Mills's ratio, by an approximation that is exact at 0 and in the limit.
        tail = log_partition - beta * target - math.log(math.sqrt(math.pi / 2) * (spread + math.hypot(spread, 1.6)))
        return max(-tail / math.log(2), 0.0) if beta else 0.0


def guess_bits(k: int, leak: float) -> float:
    """log2 of the number of words that the thief hashes, the true one included."""
    return math.log2(1 + 2 ** (k * SYMBOL_BITS - leak))


@njit(cache=True, fastmath=True)
def _scores(single: NDArray[np.float32], paired: NDArray[np.float32], words: Word) -> Floats:
    scores = np.zeros(len(words))
    # The words are the inner loop, so that the 16 × 16 entries for two symbols stay in the processor's cache.
    columns = words.T.copy()
    for i in range(len(columns)):
        for row in range(len(words)):
            scores[row] += single[i * SYMBOLS + columns[i, row]]
        for j in range(i):
            block = paired[i * SYMBOLS : (i + 1) * SYMBOLS, j * SYMBOLS : (j + 1) * SYMBOLS]
            for row in range(len(words)):
                scores[row] += block[columns[i, row], columns[j, row]]
    return scores


@njit(cache=True, fastmath=True)
def _anneal(single: NDArray[np.float32], paired: NDArray[np.float32], target: float) -> tuple[Floats, Floats]:
    """The mean and variance of the score at each step of β, by Gibbs sampling, until the mean reaches the target."""
    # This randomness protects nothing. It is fixed, so that locking a finger again cannot draw a smaller sketch.
    np.random.seed(0)
    n, steps = len(single) // SYMBOLS, int(SHARPEST / SHARPENING)
    chosen, field, score = np.arange(n) * SYMBOLS, single.copy(), 0.0
    for choice in chosen:
        score += field[choice]
        field += paired[choice]
    means, variances, scores, weights = np.zeros(steps), np.zeros(steps), np.zeros(SWEEPS), np.zeros(SYMBOLS)
    for step in range(steps):
        for sweep in range(SWEEPS):
            for i in range(n):
                total = 0.0
                for symbol in range(SYMBOLS):
                    total += math.exp(step * SHARPENING * (field[i * SYMBOLS + symbol] - field[chosen[i]]))
                    weights[symbol] = total
                old, new = chosen[i], i * SYMBOLS + np.searchsorted(weights[:-1], np.random.random() * total)
                score += field[new] - field[old]
                for other in range(len(field)):
                    field[other] += paired[new, other] - paired[old, other]
                chosen[i] = new
            scores[sweep] = score
        means[step], variances[step] = scores.mean(), scores.var()
        if means[max(step - 2, 0) : step + 1].mean() >= target:
            return means[: step + 1], variances[: step + 1]
    return means, variances
