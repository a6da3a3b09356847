"""The door's limits on guessing with touches and with PINs, kept in the store across restarts."""

import time
from collections.abc import Iterable

from device import settings
from device.access.lockout import Lockout
from device.schema.decisions import AttemptOptions, Outcome, Verdict
from device.schema.samples import FINGER
from device.store.database import Database

GUESSING = "many tries in a row have been refused, so for a while only very good matches are let in"
PIN_GUESSING = "many wrong PINs were typed after one fob, which may be lost or copied; the log says whose it is"


class Lockouts:
    """One lockout for each primary trait, so that a camera's mistakes cannot hold up fingers, and one for each PIN."""

    def __init__(self, database: Database, limits: settings.Lockout, traits: Iterable[str]) -> None:
        self._database, self._limits = database, limits
        self._by_fact: dict[str, Lockout] = {}
        self._by_trait = {trait: self._stored(_fact(trait)) for trait in (FINGER, *traits)}

    def set_limits(self, limits: settings.Lockout) -> None:
        self._limits = limits
        for lockout in self._by_fact.copy().values():
            lockout.set_limits(limits.failures, limits.seconds)

    def wait(self, trait: str = FINGER) -> float:
        return self._by_trait[trait].wait(time.monotonic())

    def strictness(self, trait: str) -> float:
        """How many times lower than usual the false-accept rate is for a visit that begins now."""
        return self._by_trait[trait].strictness if self.wait(trait) else 1.0

    def may_try_pin(self, person: str) -> bool:
        return not self._stored(_pin_fact(person)).wait(time.monotonic())

    def alarms(self) -> dict[str, str | None]:
        now = time.monotonic()
        alarms = {f"{trait}-guessing": GUESSING if one.alarming(now) else None for trait, one in self._by_trait.items()}
        pins = [one for fact, one in self._by_fact.copy().items() if fact.startswith("fob ")]
        return alarms | {"fob-pin-guessing": PIN_GUESSING if any(one.alarming(now) for one in pins) else None}

    def count(self, options: AttemptOptions, verdict: Verdict) -> None:
        """Counts a finished visit that was not accepted. Even a look at part of a touch is a try."""
        now, lockout = time.monotonic(), self._by_trait[options.primary or FINGER]
        if verdict.traits and verdict.outcome is not Outcome.ACCEPT:
            lockout.failed_during_delay() if options.strictness > 1 else lockout.failed(now)
        if options.claimed and verdict.person == options.claimed:
            self._stored(_pin_fact(options.claimed)).succeeded()
        elif options.claimed and verdict.fits_claim:
            self._stored(_pin_fact(options.claimed)).failed(now)

    def save(self, options: AttemptOptions, granted: bool) -> None:
        """Stores the counts. A grant clears the count, except during a delay, where that would help a guesser."""
        fact = _fact(options.primary or FINGER)
        if granted and options.strictness == 1:
            self._clear(self._by_fact[fact])
        for name in (fact, *([_pin_fact(options.claimed)] if options.claimed else [])):
            self._database.set_fact(name, self._by_fact[name].failures)

    def may_try_fob_pin(self, person: str) -> bool:
        return not self._stored(f"fob {_pin_fact(person)}").wait(time.monotonic())

    def save_fob_pin(self, person: str, right: bool) -> None:
        """Counts for each person, so only someone who has their fob can use up their tries."""
        lockout = self._stored(fact := f"fob {_pin_fact(person)}")
        self._clear(lockout) if right else lockout.failed(time.monotonic())
        self._database.set_fact(fact, lockout.failures)

    def _clear(self, lockout: Lockout) -> None:
        """A grant that cannot be logged is not given, so it must not clear the count either."""
        failures = lockout.failures
        self._database.on_rollback(lambda: setattr(lockout, "failures", failures))
        lockout.succeeded()

    def _stored(self, fact: str) -> Lockout:
        if fact not in self._by_fact:
            failures, limits = int(self._database.fact(fact) or 0), self._limits
            lockout = Lockout(after=limits.failures, delay=limits.seconds, failures=failures, now=time.monotonic())
            self._by_fact[fact] = lockout
        return self._by_fact[fact]


def _fact(trait: str) -> str:
    return "failures" if trait == FINGER else f"{trait} failures"


def _pin_fact(person: str) -> str:
    return f"pin failures of {person}"
