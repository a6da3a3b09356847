"""The buzzer's rhythm for each cue. A sensor's light may be absent or unseen, and cannot change during an upload."""

import itertools
import math
from dataclasses import dataclass

from firmware_bridge.base import Cue

RHYTHMS: dict[Cue, tuple[float, ...]] = {
    Cue.IDLE: (),
    Cue.WAIT: (0.03,),
    Cue.LOOK: (0.15,),
    Cue.TOUCH_AGAIN: (0.08, 0.08, 0.08),
    Cue.GRANTED: (0.5,),
    Cue.REFUSED: (0.2, 0.1, 0.2, 0.1, 0.2),
    Cue.TOO_SOON: (0.6, 0.15, 0.05, 0.15, 0.05),
    Cue.FAULT: (0.6, 0.2, 0.6),
}
"""Seconds on, off, on, ..."""
REPEAT_SECONDS = 1.0
ENDLESS = 3000  # beeps


@dataclass(frozen=True)
class Sound:
    """A cue to be sounded."""

    cue: Cue
    seconds: float = 0.0
    """The cue is repeated for this long, or until the next one, so that a request is not made only once."""


@dataclass(frozen=True)
class Beeps:
    """What an access panel asks for. A count of 0 goes on until the next sound."""

    on: float
    off: float
    count: int


class Buzzer:
    """Works out when the buzzer is on and off."""

    def __init__(self) -> None:
        self._edges: list[float] = []

    def play(self, sound: Sound | Beeps, now: float) -> None:
        if isinstance(sound, Beeps):
            starts = (now + n * (sound.on + sound.off) for n in range(sound.count or ENDLESS))
            self._edges = [edge for start in starts for edge in (start, start + sound.on)] if sound.on else []
            return
        offsets = list(itertools.accumulate(RHYTHMS[sound.cue], initial=0.0)) if RHYTHMS[sound.cue] else []
        beats = range(int(sound.seconds / REPEAT_SECONDS) + 1)
        self._edges = [now + beat * REPEAT_SECONDS + offset for beat in beats for offset in offsets]

    def sounding(self, now: float) -> bool:
        return sum(edge > now for edge in self._edges) % 2 == 1

    def deadline(self, now: float) -> float:
        return next((edge for edge in self._edges if edge > now), math.inf)
