"""What each attack on a record costs someone who has the device and its key.

Bits are log2 of a number of cheap tries, and a slow hash counts as the cheap tries that take as long. The thief hashes
the words that fit a sketch in the order of his opinion of them. Finding those words costs him nothing, and he is given
the best of his opinions for each vault, so the figures err in his favour.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from device.recognition.record import Record
from device.traits.finger import chaff
from device.traits.finger.trait import Touch
from device.vault.guessing import Opinion, guess_bits
from device.vault.lock import EFFORT, lock, unlock
from device.vault.sketch import SYMBOLS, Floats, Sketch
from device.vault.sketch_lock import SketchLock
from sim.bench.common.rates import bits_for_run, timed
from sim.bench.vault.targets import FINGER, Target

SHARPNESSES = (0, 0.5, 1, 2, 3, 5, 8, 13)
STRANGERS = 12  # touches that are tried on each vault
TAKEN = 10  # of a stranger's surest symbols
VOTE_WEIGHT = 0.3  # of the strangers' opinion, beside the classifiers'
HINT_BITS = 1.0
"""A record states its estimated strength, to within four bits. That rules out the most plausible words, which on
average saves the thief less than this."""


@dataclass(frozen=True)
class Speeds:
    """The time of one cheap try, and of one slow hash, on this machine."""

    try_seconds: float
    hash_seconds: float

    @property
    def hash_bits(self) -> float:
        return math.log2(self.hash_seconds / self.try_seconds)

    @classmethod
    def measure(cls) -> Speeds:
        """Each is timed several times, in turn, and the fastest time counts."""
        vault, xs = lock(np.ones(40, bool), np.zeros(40, np.uint16), 11), np.arange(40, dtype=np.uint16)
        wrong, word = np.random.default_rng(0).integers(0, 2**16, 40).astype(np.uint16), np.zeros(30, np.uint8)
        slow = SketchLock.of({"finger": word}, {"finger": Sketch.of(word, 9, b"")}, False, None, 0)[0]
        rounds = [
            (
                timed(lambda: unlock(vault.lock, xs, wrong, 10 * EFFORT))[0] / (10 * EFFORT),
                timed(lambda: slow.unlock(slow.wrapped[0], [word], None))[0],
            )
            for _ in range(10)
        ]
        return cls(*(np.min(rounds, axis=0) / 1000).tolist())


@dataclass(frozen=True, repr=False)
class Exposure:
    """What a thief can learn of one finger's word from its points."""

    opinion: Opinion
    classifier_leak: float
    strangers_leak: float
    """The bits that are given away to the classifiers, and to them and strangers' fingers together."""
    hits: list[int]
    """For each stranger's touch, how many of its TAKEN surest symbols were right."""

    @classmethod
    def of(cls, target: Target, trained: Opinion, strangers: Sequence[Touch]) -> Exposure:
        word, helper = target.vault.word, target.enrolled.helper
        shipped = Opinion(*FINGER.plausibility(helper))
        blend = Opinion((2 * trained.single + shipped.single) / 3, (2 * trained.paired + shipped.paired) / 3)
        chances = [softmax(FINGER.read(touch, helper).beliefs, axis=1) for touch in strangers]
        surest = [(chance.argmax(axis=1) == word)[np.argsort(-chance.max(axis=1))[:TAKEN]] for chance in chances]
        votes = np.log(SYMBOLS * np.mean(chances, axis=0) + 1).ravel().astype(np.float32)
        helped = Opinion(blend.single + VOTE_WEIGHT * votes, blend.paired)
        leak = max(blend.leak(word), shipped.leak(word))
        return cls(blend, leak, helped.leak(word), [int(right.sum()) for right in surest])


@dataclass(frozen=True)
class Costs:
    """The bits of each attack on one record."""

    hidden: int
    """The symbols that its sketches hide."""
    brute_force: float
    classifier: float
    strangers: float
    decoding: float
    """What information-set decoding would cost even if a guess could be tested for nothing."""

    @property
    def cheapest(self) -> float:
        return min(self.brute_force, self.classifier, self.strangers)


def attack(record: Record, fingers: Mapping[str, tuple[Target, Exposure]], hits: Floats, hash_bits: float) -> Costs:
    """The thief goes for the weakest copy of the record's key. `hits` are those of all strangers on this sensor."""
    assert isinstance(record.lock, SketchLock)
    costs = []
    for wrapped in record.lock.wrapped:
        needed = [(record.lock.sketches[slot].k, *fingers[slot]) for slot in wrapped.slots]
        each = hash_bits - HINT_BITS
        voting = sum(guess_bits(k, exposure.strangers_leak) for k, _, exposure in needed)
        touching = sum(stranger_bits(hits, k) for k, _, _ in needed)
        costs.append(
            Costs(
                hidden=sum(k for k, _, _ in needed),
                brute_force=hash_bits - 1 + sum(guess_bits(k, 0) for k, _, _ in needed),
                classifier=each + sum(guess_bits(k, exposure.classifier_leak) for k, _, exposure in needed),
                strangers=each + min(voting, touching),
                decoding=sum(
                    min(sampling_bits(target.vault.real, exposure.opinion.single, k, s) for s in SHARPNESSES)
                    for k, target, exposure in needed
                ),
            )
        )
    return min(costs, key=lambda cost: cost.cheapest)


def sampling_bits(real: np.ndarray, suspicion: np.ndarray, k: int, sharpness: float) -> float:
    """-log2 of the chance that k points, of k groups, are real, if each is drawn by exp(sharpness × suspicion)."""
    weights = np.exp(sharpness * suspicion.astype(np.float64))
    # The sum of all products of k values is a coefficient of ∏(x + value).
    return math.log2(np.poly(-weights.reshape(-1, chaff.GROUP).sum(axis=1))[k] / np.poly(-weights[real])[k])


def stranger_bits(hits: Floats, k: int) -> float:
    """-log2 of the chance that a stranger's k surest symbols are all right."""
    return bits_for_run(hits, TAKEN, k, least_share=1e-3)
