"""Slows guessing once several tries in a row have failed, without keeping a resident out."""

QUIET_SECONDS = 300.0


class Lockout:
    """After `after` failures in a row, each further failure starts a delay.

    A touch during the delay is still judged, but at a false-accept rate that is `strictness` times lower. Each one that
    fails lengthens the delay by that fraction of it, so a guesser's chance in an hour is no better than if they waited.
    """

    def __init__(self, *, after: int, delay: float, failures: int, now: float) -> None:
        """`failures` is the count kept from before a restart. Its delay starts afresh: the clock may not have run."""
        self.set_limits(after, delay)
        self._ends = now + delay
        self.failures = failures

    def set_limits(self, after: int, delay: float) -> None:
        """A delay that is running keeps its end."""
        self._after, self._delay = after, delay
        self.strictness = max(100.0, 10 * delay)

    def wait(self, now: float) -> float:
        """Seconds until tries are judged as usual again."""
        return max(0.0, self._ends - now) if self.failures >= self._after else 0.0

    def alarming(self, now: float) -> bool:
        """True during a delay, and until someone is let in as usual or all has been quiet for a while."""
        return self.failures >= self._after and now < self._ends + QUIET_SECONDS

    def failed(self, now: float) -> None:
        self.failures += 1
        self._ends = now + self._delay

    def failed_during_delay(self) -> None:
        self._ends += self._delay / self.strictness

    def succeeded(self) -> None:
        self.failures = 0
