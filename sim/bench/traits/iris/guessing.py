"""Guesses the words that salt an iriscode, with no eye at all, from the way neighbouring bits agree.

Two offsets multiplied give their words' two bits multiplied, as often as the iriscode's two bits agree. Each pair is so
a noisy parity check on the message, and a Walsh-Hadamard transform adds up all the checks for all the messages. A block
once guessed vouches for its neighbours in the next.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp

from device.fusion.density import Floats
from device.traits.common.eye import Plane
from sim.bench.papers.bch import Numbers, walsh

SHARPNESSES = (0, 0.25, 0.5, 1, 2, 4)
MEMORY = 400  # bits of earlier blocks that are consulted; at least one block
CAUTION = 30  # pairs' worth of belief that salted bits agree as any others do
PATCH = 8  # columns that share an estimate of a bit's bias


@dataclass(frozen=True, repr=False)
class Blocks:
    """The blocks of one iriscode that are to be guessed. The code is linear, so every message can be taken as zero."""

    places: Numbers
    code: Plane

    @cached_property
    def bits(self) -> Plane:
        return self.code.ravel()[self.places]


class Guesser:
    """An attacker who guesses salted blocks, having learnt from other iriscodes how neighbouring bits agree."""

    def __init__(self, columns: Numbers, others: Sequence[Blocks]) -> None:
        """`columns` are the parities of the message that make up a word. The attacker learns from `others`."""
        shape, size = others[0].code.shape, others[0].code.size
        self._shape, self._columns = shape, columns
        self._messages = 1 << int(columns.max()).bit_length()
        pairs, patches = np.zeros((2, 2 * shape[0] * size)), np.zeros((2, size // PATCH))
        for vault in others:
            for _, relation, product in self._pairs(vault):
                pairs += [np.bincount(relation.ravel(), w.ravel(), pairs.shape[1]) for w in (product, product**2)]
            bits = vault.bits.ravel().astype(float)
            patches += [np.bincount(vault.places.ravel() // PATCH, w, patches.shape[1]) for w in (bits, bits**2)]
        pairs[0] += CAUTION * np.mean([_autocorrelation(vault.code) for vault in others], axis=0).ravel()
        self._agreement, self._bias = (sums / (counts + CAUTION) for sums, counts in (pairs, patches))

    def bits(self, vault: Blocks) -> float:
        """−log₂ of the chance that one draw has every block right, at the sharpness that suits this vault best."""
        energies = list(self._energies(vault))
        return min(sum(logsumexp(s * energy) - s * energy[0] for energy in energies) for s in SHARPNESSES) / np.log(2)

    def _energies(self, vault: Blocks) -> Iterator[Floats]:
        length = len(self._columns)
        checks = (self._columns[:, None] ^ self._columns).ravel()
        for block, relation, product in self._pairs(vault):
            votes = self._agreement[relation] * product
            within = walsh(np.bincount(checks, votes[:, -length:].ravel(), self._messages)) / 2
            alone = votes[:, :-length].sum(axis=1) + self._bias[vault.places[block] // PATCH] * vault.bits[block]
            leaning = walsh(np.bincount(self._columns, alone, self._messages))
            yield np.concatenate([within + leaning, within - leaning]).astype(np.float64)

    def _pairs(self, vault: Blocks) -> Iterator[tuple[int, Numbers, Plane]]:
        """For each block's bits against those remembered and its own: how each two lie, and their product."""
        planes, rings, columns = self._shape
        plane, ring, column = np.unravel_index(vault.places, self._shape)
        for block in range(len(vault.places)):
            known = slice(max(block - max(MEMORY // len(self._columns), 1), 0), block + 1)
            relation = plane[block, :, None] * planes + plane[known].ravel()
            relation = relation * 2 * rings + ring[block, :, None] - ring[known].ravel() + rings
            relation = relation * columns + (column[block, :, None] - column[known].ravel()) % columns
            yield block, relation, np.outer(vault.bits[block], vault.bits[known])


def _autocorrelation(code: Plane) -> Floats:
    """The code's autocorrelation, indexed as `Guesser` numbers the relative positions of two bits."""
    padded = (2 * code.shape[1], code.shape[2])
    spectra = np.fft.rfft2(code / np.linalg.norm(code, axis=(1, 2), keepdims=True), padded)
    return np.roll(np.fft.irfft2(spectra[:, None] * spectra.conj(), padded), code.shape[1], axis=2)


def guessing_bits(columns: Numbers, vaults: Sequence[Blocks]) -> list[float]:
    """Each half of the vaults is attacked with what the other half teaches."""
    first, second = vaults[: len(vaults) // 2], vaults[len(vaults) // 2 :]
    guessers = Guesser(columns, second), Guesser(columns, first)
    return [guesser.bits(vault) for guesser, half in zip(guessers, (first, second), strict=True) for vault in half]
