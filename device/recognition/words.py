"""Works out which words a visit's touches suggest for one finger's sketch, before any is tested by the slow hash."""

from dataclasses import dataclass

import numpy as np

from device.traits.base import Reading
from device.vault.decoder import likeliest
from device.vault.guessing import Opinion
from device.vault.sketch import Sketch, Word

QUICK_EFFORT = 8_000  # words weighed
THOROUGH_EFFORTS = 40_000, 1_000_000
JUDGED = 50  # One in this many of the words that are weighed is judged for plausibility too.
ALONE, PRAISE, BLAME = 0.2, 0.4, 0.7  # the weights of a point's plausibility, and of a likely and an unlikely pair's
MOST_GUESSES = 5
CLOSE = 6.0  # nats behind the best guess, beyond which another is not worth a slow hash
LEAST_EVIDENCE, SHORTFALL, STRONG = -3.0, 18.0, 22.0  # nats
PROMISING = 7.0  # nats behind its reading, within which a strong guess is often right
LEAST_FIT = 3.0  # nats that a close reading must have to be worth decoding
CERTAIN = 30.0  # nats, at which no greater effort is made
SHARED = 0.8  # Two touches of one finger share some of their errors, and so count for less than twice as much.


@dataclass(frozen=True, repr=False)
class Guess:
    """A word that fits the sketch, with the log likelihood ratio that it is the true word and the touch its owner's."""

    word: Word
    evidence: float
    fit: float
    """The evidence of the reading, before the sketch was consulted."""

    @property
    def confirmed(self) -> bool:
        """Whether the touch fits well and the sketch bears that out, so that the word is very likely the true one."""
        return self.evidence > max(self.fit, STRONG)

    @property
    def promising(self) -> bool:
        """Whether it is worth a slow hash although more of the image is on its way."""
        return self.evidence > max(self.fit - PROMISING, STRONG)

    @property
    def plausible(self) -> bool:
        """Whether it is worth a slow hash when no better guess will come."""
        return self.evidence > min(max(self.fit - SHORTFALL, LEAST_EVIDENCE), STRONG)


def quick_guesses(sketch: Sketch, reading: Reading) -> list[Guess]:
    """Enough for a good touch, in about a millisecond."""
    words = likeliest(sketch, reading.beliefs, 1, QUICK_EFFORT)
    return [Guess(words[0], reading.evidence + float(sketch.evidence(reading.beliefs, words)[0]), reading.evidence)]


def thorough_guesses(opinion: Opinion, sketch: Sketch, reading: Reading) -> list[Guess]:
    """The best few words, best first.

    A poor touch leaves many words about equally likely. They are told apart as a thief would tell them apart: by
    whether their points look like one finger's minutiae. So the owner wins back much of what the points give away.
    """
    opinion = _tempered(opinion)
    informed = opinion.inform(reading.beliefs)
    for effort in THOROUGH_EFFORTS:
        words = likeliest(sketch, informed, effort // JUDGED, effort)
        evidence = reading.evidence + sketch.evidence(reading.beliefs, words) + opinion.score(words)
        if evidence.max() > max(CERTAIN, reading.evidence + CLOSE):
            break
    best = [n for n in np.argsort(-evidence)[:MOST_GUESSES] if evidence[n] > evidence.max() - CLOSE]
    return [Guess(words[n].copy(), float(evidence[n]), reading.evidence) for n in best]


def combined(first: Reading, second: Reading) -> Reading:
    """What two touches say together, if they are of one finger."""
    return Reading(SHARED * (first.beliefs + second.beliefs), SHARED * (first.evidence + second.evidence))


def _tempered(opinion: Opinion) -> Opinion:
    """A search among millions of words finds those that the networks overrate, so praise counts less than blame."""
    weights = np.where(opinion.paired > 0, np.float32(PRAISE), np.float32(BLAME))
    return Opinion(np.float32(ALONE) * opinion.single, weights * opinion.paired)
