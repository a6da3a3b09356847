"""Attacks that are run to their end on deliberately small vaults, to check the arithmetic of the large ones."""

from __future__ import annotations

import math
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from device.vault.guessing import Opinion, guess_bits
from device.vault.pin import Pin
from device.vault.sketch import SYMBOLS, Sketch, Word
from device.vault.sketch_lock import SketchLock
from sim.bench.common.rates import table

SIZES = ((8, 3), (14, 4), (20, 5))  # groups, and hidden symbols
VAULTS = 16
HASHED_SIZE, PINS = (8, 2), 4


@dataclass(frozen=True, repr=False)
class SmallVault:
    """The first groups of a real finger's vault, under a sketch that hides few symbols."""

    word: Word
    opinion: Opinion
    sketch: Sketch

    @classmethod
    def of(cls, word: Word, opinion: Opinion, groups: int, k: int) -> SmallVault:
        kept = SYMBOLS * groups
        cut = Opinion(opinion.single[:kept].copy(), opinion.paired[:kept, :kept].copy())
        return cls(word[:groups], cut, Sketch.of(word[:groups], k, secrets.token_bytes(16)))

    def predicted_bits(self) -> float:
        return guess_bits(self.sketch.k, self.opinion.leak(self.word))

    def ranked_words(self) -> Word:
        """Every word that fits the sketch, the most plausible first."""
        words = np.frombuffer(self.sketch.offset, np.uint8)[None]
        for multiples in self.sketch.multiples():
            words = (words[:, None] ^ multiples).reshape(-1, words.shape[1])
        return words[np.argsort(-self.opinion.score(words))]

    def guesses(self) -> int:
        return 1 + int((self.ranked_words() == self.word).all(axis=1).argmax())

    def hashes(self, pins: int) -> int:
        """Really locks a key, under one of so many PINs, and counts the slow hashes until it is unlocked."""
        choices = [Pin(f"{n:04}") for n in range(pins)]
        lock, _ = SketchLock.of({"finger": self.word}, {"finger": self.sketch}, False, secrets.choice(choices), 0)
        tries = (lock.unlock(lock.wrapped[0], [word], pin) for word in self.ranked_words() for pin in choices)
        return next(count for count, key in enumerate(tries, 1) if key)


def report(fingers: Sequence[tuple[Word, Opinion]]) -> str:
    """Each figure is the mean, over the vaults, of log2 of a count."""
    rows = []
    for groups, k in SIZES:
        if vaults := _small(fingers, groups, k):
            rows.append(_row("Rank every word", vaults, 0, [vault.guesses() for vault in vaults]))
    vaults = _small(fingers, *HASHED_SIZE)[: VAULTS // 2]
    rows.append(_row("Hash until it opens", vaults, 0, [vault.hashes(1) for vault in vaults]))
    rows.append(_row(f"The same, with one of {PINS} PINs", vaults, math.log2(PINS), [v.hashes(PINS) for v in vaults]))
    return table(["Run to the end", "Vaults", "Groups", "Hidden", "Predicted, bits of guesses", "Counted"], rows)


def _small(fingers: Sequence[tuple[Word, Opinion]], groups: int, k: int) -> list[SmallVault]:
    return [SmallVault.of(word, opinion, groups, k) for word, opinion in fingers[:VAULTS] if len(word) >= groups]


def _row(name: str, vaults: Sequence[SmallVault], pin_bits: float, counts: Sequence[int]) -> list[str]:
    predicted = np.mean([vault.predicted_bits() for vault in vaults]) + pin_bits
    sizes = map(str, (len(vaults), len(vaults[0].word), vaults[0].sketch.k))
    return [name, *sizes, f"{predicted:.1f}", f"{np.log2(counts).mean():.1f}"]
