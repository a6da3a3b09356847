"""The unknown fobs that were held to the door's readers lately, so that an administrator can issue one of them.

The door has no mode in which the next fob is issued, as a passer-by's fob could be the next. It refuses an unknown fob
as always, and only remembers it for a short while, in memory.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from device.access.fob_numbers import FobNumber

KEPT_SECONDS = 120.0
MOST_KEPT = 10


@dataclass(frozen=True, repr=False)
class UnknownFob:
    """A fob that the door refused because it is nobody's."""

    number: FobNumber
    at: float
    forgive: Callable[[], None]
    """Is called if the fob is issued, as it was no guess then."""
    id: str = field(default_factory=lambda: secrets.token_hex(8))


class UnknownFobs:
    """The latest unknown fobs. The list is replaced and never changed, so any thread may read it."""

    def __init__(self) -> None:
        self._latest: list[UnknownFob] = []

    def recent(self, now: float) -> list[UnknownFob]:
        """The newest first."""
        return [fob for fob in self._latest if now - fob.at < KEPT_SECONDS]

    def add(self, number: FobNumber, now: float, forgive: Callable[[], None]) -> None:
        """A fob that is held again keeps its ID, so that a page which lists it stays valid."""
        if number.value or number.by_characters:
            recent = self.recent(now)
            again = next((fob for fob in recent if fob.number == number), None)
            latest = UnknownFob(number, now, forgive, again.id) if again else UnknownFob(number, now, forgive)
            self._latest = [latest, *(fob for fob in recent if fob is not again)][:MOST_KEPT]

    def issued(self, fob: UnknownFob) -> None:
        self._latest = [other for other in self._latest if other.id != fob.id]
        fob.forgive()
