"""Works out which words a visit's touches suggest for one finger's sketch, before any is tested by the slow hash."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from device.traits.base import Reading, WordTrait
from device.vault.decoder import likeliest
from device.vault.guessing import Opinion
from device.vault.sketch import SYMBOLS, Sketch, Word

QUICK_EFFORT = 8_000  # words weighed
FIRST_EFFORT, LATER_EFFORT = 160_000, 25_000  # in a thorough search, for the best reading and for each other
JUDGED = 800  # of a reading's best words, that are judged for plausibility too
MOST_GUESSES = 3
CLOSE = 5.0  # nats behind the best guess, beyond which another is not worth a slow hash
LEAST_EVIDENCE, SHORTFALL, STRONG = -3.0, 9.0, 22.0  # nats
CERTAIN = 30.0  # nats, at which no further reading is tried
SHARED = 0.8  # Two touches of one finger share some of their errors, and so count for less than twice as much.


@dataclass(frozen=True, repr=False)
class Guess:
    """A word that fits the sketch, with the log likelihood ratio that it is the true word and the touch its owner's."""

    word: Word
    evidence: float
    fit: float
    """The evidence of the best reading, before the sketch was consulted."""

    @property
    def confirmed(self) -> bool:
        """Whether the touch fits well and the sketch bears that out, so that the word is very likely the true one."""
        return self.evidence > max(self.fit, STRONG)

    @property
    def plausible(self) -> bool:
        """Whether it is worth a slow hash when no better guess will come."""
        return self.evidence > min(max(self.fit - SHORTFALL, LEAST_EVIDENCE), STRONG)


def quick_guesses(sketch: Sketch, reading: Reading) -> list[Guess]:
    """Enough for a good touch, in about a millisecond."""
    words = likeliest(sketch, reading.beliefs, 1, QUICK_EFFORT)
    return [Guess(words[0], reading.evidence + float(sketch.evidence(reading.beliefs, words)[0]), reading.evidence)]


def thorough_guesses(trait: WordTrait[Any], helper: bytes, sketch: Sketch, readings: Sequence[Reading]) -> list[Guess]:
    """The best few words, best first.

    A poor touch leaves many words about equally likely. They are told apart as a thief would tell them apart: by
    whether their points look like one finger's minutiae. So the owner wins back much of what the points give away.
    """
    single, paired = trait.plausibility(helper)
    opinion, found = Opinion(single, paired), dict[bytes, Guess]()
    for n, reading in enumerate(readings):
        steered = reading.beliefs + single.reshape(-1, SYMBOLS) + _steering(reading, paired)
        words = likeliest(sketch, steered, JUDGED, LATER_EFFORT if n else FIRST_EFFORT)
        evidence = reading.evidence + sketch.evidence(reading.beliefs, words) + opinion.score(words)
        for best in np.argsort(-evidence)[:MOST_GUESSES]:
            guess = Guess(words[best], float(evidence[best]), readings[0].evidence)
            found[guess.word.tobytes()] = max(guess, found.get(guess.word.tobytes(), guess), key=_evidence)
        if evidence.max() > max(CERTAIN, readings[0].evidence + CLOSE):
            break
    ranked = sorted(found.values(), key=_evidence, reverse=True)[:MOST_GUESSES]
    return [guess for guess in ranked if guess.evidence > ranked[0].evidence - CLOSE]


def combined(first: Sequence[Reading], second: Sequence[Reading]) -> list[Reading]:
    """What two touches say together, if they are of one finger. Each lends its two best readings."""
    return [
        Reading(SHARED * (a.beliefs + b.beliefs), SHARED * (a.evidence + b.evidence))
        for a, b in product(first[:2], second[:2])
    ]


def _steering(reading: Reading, paired: NDArray[np.float32]) -> NDArray[np.float64]:
    """What the points that a touch is sure of say about the others. It steers the search towards plausible words."""
    chances = np.exp(reading.beliefs - reading.beliefs.max(axis=1, keepdims=True))
    chances = (chances / chances.sum(axis=1, keepdims=True)).ravel()
    sure = chances > 0.5
    return 0.6 * (chances[sure] @ np.maximum(paired[sure], -2.5)).reshape(-1, SYMBOLS)


def _evidence(guess: Guess) -> float:
    return guess.evidence
