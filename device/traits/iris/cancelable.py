"""A revocable iriscode. The transform scrambles the spokes, so a probe is transformed once for each turn."""

from collections.abc import Sequence

import numpy as np

from device.traits.common.cancelable import Protected, Transform, Vectors
from device.traits.iris.code import SHAPE, TURNS
from device.traits.iris.trait import Iris

BITS = 2048


class CancelableIris:
    """Makes and compares iris templates that can be revoked by changing the key."""

    def __init__(self, key: bytes) -> None:
        self.transform = Transform(key, "iris", int(np.prod(SHAPE)), BITS)

    def template(self, iris: Iris) -> bytes:
        return self.transform.protect(vectors(iris))

    def probe(self, iris: Iris) -> Protected:
        return self.transform.read(self.transform.protect(vectors(iris, TURNS.tolist())))

    def scores(self, probe: Protected, template: Protected) -> Vectors:
        """A score for each of the two matchers, at the rotation that suits it best."""
        return probe.agreement(template).max(axis=(1, 2))


def vectors(iris: Iris, turns: Sequence[int] = (0,)) -> Vectors:
    # The filter responses are used because bits would tie for the largest sum. Clipping limits the effect of a stray
    # lash.
    clipped = iris.responses.clip(-2, 2)
    return np.array([np.roll(clipped, turn, axis=-1)[..., ::2].ravel() for turn in turns])
