"""Follows libfprint's estimate of a reader's heat, so that the reader can rest before libfprint disables it.

The estimate is a number from 0 to 1. It moves towards 1 while a capture is waiting and towards 0 otherwise, three times
as slowly. libfprint starts it at 0.269 and refuses to capture from 0.731, which three minutes of waiting reach.
"""

import math

WARMING_SECONDS, COOLING_SECONDS = 180.0, 540.0
AT_START = 1 / (1 + math.e)
LIMIT = 0.72
"""This leaves 7 s for a finger that comes at the end of a wait."""
REST_SECONDS, LONGEST_REST_SECONDS = 1.0, 2.0
SHORTEST_WAIT_SECONDS = 0.6
"""A U.are.U is switched off between captures, and is blind for about the first 0.3 s of each."""


class HeatEstimate:
    """Says when a capture may begin, and when one that has seen no finger must end. Times are monotonic seconds."""

    def __init__(self, now: float) -> None:
        self._heat, self._since = AT_START, now

    def begin_capture(self, now: float) -> float:
        """Returns the time at which the capture should be cancelled."""
        self._heat *= math.exp((self._since - now) / COOLING_SECONDS)
        self._since = now
        return now + max(WARMING_SECONDS * math.log((1 - self._heat) / (1 - LIMIT)), SHORTEST_WAIT_SECONDS)

    def end_capture(self, now: float) -> float:
        """Returns the time at which the next capture may begin."""
        self._heat = min(1 - (1 - self._heat) * math.exp((self._since - now) / WARMING_SECONDS), 0.99)
        self._since = now
        rest = REST_SECONDS + COOLING_SECONDS * math.log(self._heat / LIMIT)
        return now + min(max(rest, 0.0), LONGEST_REST_SECONDS)
