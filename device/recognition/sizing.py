"""Chooses how much of each finger's word a lock hides, and estimates the strength that results.

Strength is in bits: log2 of an attack's cost, in cheap tries of about 42 ns. Each hidden symbol adds four bits, and
is one more minutia that the owner's touch must supply. What the points give away differs widely from one finger to
another, so it is estimated for each, and made up for with more symbols.
"""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from device.traits.base import Enrolment, WordTrait
from device.vault.guessing import Opinion
from device.vault.sketch import SYMBOL_BITS, Sketch, Word
from device.vault.sketch_lock import HASH_BITS

PIN_BITS = 8  # all that a PIN is credited with, as people choose them badly
ALLOWANCE = 2.0  # bits for each finger, by which the benchmark's better-trained thief usually beats the estimate
PAIR_BITS = 0.047  # the least that each two points are taken to give away, as a low estimate is often a wrong one
MARGIN = 1.2  # times the floor: the least estimate that is accepted, as on some vaults he does much better still
STRICT_LEAST, STRICT_WANTED = 70, 82  # the same for the strict profile's floor of 64, and the estimate that it aims at
MOST_BITS = 58
MOST_HIDDEN = 0.7  # of a word's symbols. An owner could too seldom supply more.


@dataclass(frozen=True, repr=False)
class SizedFinger:
    """One finger's word and its sketch."""

    word: Word
    sketch: Sketch
    guessing: int
    """The estimate of log2 of the number of wrong words that a thief would try first."""


@dataclass(frozen=True, repr=False)
class Sizing:
    """The sketches of a record's fingers, and how strong they make it."""

    fingers: dict[str, SizedFinger]
    bits: int
    weak: list[str]
    """The fingers that leave the record under its floor."""


def size(trait: WordTrait[Any], fingers: Mapping[str, Enrolment], strict: bool, pin: bool) -> Sizing:
    """In the strict profile the fingers open the record together, and otherwise each does alone.

    A PIN does not make the sketches smaller, but can lift a record over its floor.
    """
    wanted = {slot: _wanted_bits(finger) - HASH_BITS for slot, finger in fingers.items()}
    if strict:
        scale = (STRICT_WANTED - HASH_BITS) / sum(wanted.values())
        wanted = {slot: bits * scale for slot, bits in wanted.items()}
    sized = {slot: _size_finger(trait, finger, math.ceil(wanted[slot])) for slot, finger in fingers.items()}
    each_guess = int(HASH_BITS) + PIN_BITS * pin
    if strict:
        bits = each_guess + sum(finger.guessing for finger in sized.values())
        short = [slot for slot in sized if sized[slot].guessing < wanted[slot]]
        return Sizing(sized, bits, short if bits < STRICT_LEAST else [])
    alone = {slot: each_guess + finger.guessing for slot, finger in sized.items()}
    return Sizing(sized, min(alone.values()), [s for s in sized if alone[s] < fingers[s].least_bits * MARGIN])


def _wanted_bits(finger: Enrolment) -> float:
    """A finger whose touches find more of its points can carry a stronger vault at the same rate of refusals."""
    return max(min(finger.least_bits + 0.07 * finger.strength**2, MOST_BITS), finger.least_bits * MARGIN)


def _size_finger(trait: WordTrait[Any], finger: Enrolment, wanted: int) -> SizedFinger:
    word = trait.word(finger)
    leak = Opinion(*trait.plausibility(finger.helper)).leak(word)
    lost = max(leak, PAIR_BITS * math.comb(len(word), 2)) + ALLOWANCE
    k = max(min(math.ceil((wanted + lost) / SYMBOL_BITS), int(MOST_HIDDEN * len(word))), 1)
    # The salt follows from the points, so that locking a finger again never sketches its word under a second code.
    sketch = Sketch.of(word, k, hashlib.sha256(finger.helper).digest()[:16])
    # No more than was wanted is claimed. An exact figure would tell a thief how plausible the true word is.
    return SizedFinger(word, sketch, max(min(wanted, math.floor(k * SYMBOL_BITS - lost)), 0))
