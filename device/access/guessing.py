"""What keeps fobs and codes from being guessed: the length of a code, and limits on wrong entries."""

import itertools
import secrets
from collections import Counter, deque
from collections.abc import Hashable, Iterable
from contextlib import suppress

SHORTEST_CODE = 9
RISK_DIGITS = 8
"""One guess matches some code with a chance of at most 1 in 10 ** RISK_DIGITS."""
BURST = 5
SECONDS_A_TRY = 60.0
REMEMBERED = 32  # wrong entries that are not counted again
LOGGED_BURST, SECONDS_A_LOGGED_ENTRY = 60, 30.0


def new_code(lengths: Iterable[int]) -> str:
    """A guess can match only codes of its own length, so each length is issued until its share of risk is spent."""
    issued = Counter(lengths)
    length = next(n for n in itertools.count(SHORTEST_CODE) if issued[n] < 10 ** (n - RISK_DIGITS))
    return f"{secrets.randbelow(10**length):0{length}}"


class Allowance:
    """BURST wrong codes, regained one at a time. A right one gives none back, or a busy door would aid a guesser."""

    most_spent: float = BURST

    def __init__(self, spent: float, now: float) -> None:
        """`spent` is kept from before a restart. The time between counts for nothing: the clock may not have run."""
        self._whole_at = now + min(spent, self.most_spent) * SECONDS_A_TRY
        self._last_failure = now
        self._tried: deque[Hashable] = deque(maxlen=REMEMBERED)

    def spent(self, now: float) -> float:
        return max(0.0, self._whole_at - now) / SECONDS_A_TRY

    def wait(self, now: float) -> float:
        """Seconds until the next entry is judged."""
        return max(0.0, self._whole_at - now - (BURST - 1) * SECONDS_A_TRY)

    def exceeded(self, now: float) -> bool:
        return self.spent(now) > BURST - 1

    def has_seen(self, entry: Hashable) -> bool:
        """Whether this entry was counted lately. Trying it again tells a guesser nothing, so it counts once."""
        return entry in self._tried

    def failed(self, entry: Hashable, now: float) -> None:
        if not self.has_seen(entry):
            self._tried.append(entry)
            self._whole_at, self._last_failure = max(self._whole_at, now) + SECONDS_A_TRY, now

    def forgive(self, entry: Hashable) -> None:
        """Gives back the try that this entry cost, as an administrator has since issued it."""
        with suppress(ValueError):
            self._tried.remove(entry)
            self._whole_at -= SECONDS_A_TRY


class FobAllowance(Allowance):
    """Beyond BURST unknown fobs, the reader pauses a second longer after each one.

    A wallet full of other cards so costs the next resident a few seconds at most. A machine that goes on guessing
    soon gets one try in SECONDS_A_TRY, as it would with codes.
    """

    most_spent = BURST + SECONDS_A_TRY

    def wait(self, now: float) -> float:
        pause = min(self.spent(self._last_failure) - (BURST - 1), SECONDS_A_TRY)
        return max(0.0, self._last_failure + pause - now)


class LogBudget:
    """Limits the logging of entries that no allowance counts, or a machine could push all else out of the log."""

    def __init__(self) -> None:
        self._whole_at = 0.0
        self._omitted = 0

    def take(self, now: float) -> int | None:
        """None if this entry is not to be logged; else how many were left out since the last that was."""
        if self._whole_at - now > (LOGGED_BURST - 1) * SECONDS_A_LOGGED_ENTRY:
            self._omitted += 1
            return None
        self._whole_at = max(self._whole_at, now) + SECONDS_A_LOGGED_ENTRY
        omitted, self._omitted = self._omitted, 0
        return omitted
