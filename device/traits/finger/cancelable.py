"""A revocable fingerprint: each minutia's surroundings, transformed. No place is kept, and nothing is aligned."""

import numpy as np

from device.traits.common.cancelable import Protected, Transform, Vectors
from device.traits.finger.descriptors import PLACES
from device.traits.finger.texture import PHASES
from device.traits.finger.trait import Touch

BITS = 512
FEATURES = 5 * len(PLACES) + 12
MOST_MINUTIAE = 48
PAIRS = 8
FLOW, PERIOD, TEXTURE = 0.14, 1.0, 0.22  # weights, beside neighbours of length 1


class CancelableFinger:
    """Makes and compares fingerprint templates that a change of key revokes."""

    def __init__(self, key: bytes) -> None:
        self.transform = Transform(key, "finger", FEATURES, BITS)

    def template(self, touch: Touch) -> bytes:
        return self.transform.protect(vectors(touch))

    def probe(self, touch: Touch) -> Protected:
        return self.transform.read(self.template(touch))

    def scores(self, probe: Protected, template: Protected) -> Vectors:
        """One for each matcher: the mean agreement of the best pairs of minutiae that are each other's best."""
        alike = probe.agreement(template)
        best = (alike == alike.max(axis=1, keepdims=True)) & (alike == alike.max(axis=2, keepdims=True))
        mutual = (alike * best).max(axis=2)
        return np.sort(mutual, axis=1)[:, -PAIRS:].sum(axis=1) / PAIRS


def vectors(touch: Touch) -> Vectors:
    """A row a minutia, less what all of this print's minutiae have in common."""
    found = touch.prepared.descriptors
    neighbours = found.neighbours / (np.linalg.norm(found.neighbours, axis=1, keepdims=True) + 0.5)
    period = found.log_period - found.seen * found.log_period.sum() / found.seen.sum()
    waves = np.hstack(
        [neighbours, FLOW * (found.flow - found.seen), TEXTURE * np.exp(1j * touch.print.minutiae[PHASES])]
    )
    joined = np.hstack([waves.real, waves.imag, PERIOD * period])
    return (joined - joined.mean(axis=0))[:MOST_MINUTIAE].astype(np.float32)
