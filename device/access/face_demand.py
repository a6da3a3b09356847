"""The random choice of the visits at which the face must match as well as the finger."""

import secrets

STANDING_SECONDS = 300.0


def draw(share: float) -> bool:
    """True for this share of calls."""
    return secrets.SystemRandom().random() < share


class FaceDemand:
    """The door's demand. It stands for a while unless someone is accepted, or trying again would be a way round it."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._ends = 0.0

    def applies(self, now: float) -> bool:
        if now >= self._ends and draw(self._share):
            self._ends = now + STANDING_SECONDS
        return now < self._ends

    def satisfied(self) -> None:
        self._ends = 0.0
