"""The only road from a verdict, a fob or a code to the strike or the panel: the rules, the log, then the grant."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from device.access import rules
from device.access.door import Grant
from device.access.events import Ending, Finish
from device.access.guessing import Allowance
from device.access.lockout import Lockout
from device.access.visit import Visit
from device.daemon.journal import Journal, announce
from device.daemon.keeper import Keeper
from device.daemon.supervisor import Supervisor
from device.errors import DoorvaultError
from device.recognition.record import lead_of
from device.service.engine import digest
from device.service.timekeeper import Timekeeper
from device.settings import Settings
from device.store.keys import Damaged
from device.store.people import Person
from device.store.store import Store
from firmware_bridge.base import Cue
from firmware_bridge.wiegand import Card

if TYPE_CHECKING:
    from firmware_bridge.panel import PanelLink

KINDS = {Ending.REJECTED: "refused", Ending.UNUSABLE: "unusable", Ending.FAULT: "fault"}
CUES = {
    "granted": Cue.GRANTED,
    "locked-out": Cue.TOO_SOON,
    "refused": Cue.REFUSED,
    "unusable": Cue.TOUCH_AGAIN,
    "fault": Cue.FAULT,
}


class Admission:
    def __init__(
        self,
        store: Store,
        journal: Journal,
        keeper: Keeper,
        worker: Supervisor,
        clock: Timekeeper,
        settings: Settings,
        panel: PanelLink | None,
    ) -> None:
        self.panel = panel
        self._store = store
        self._journal = journal
        self._keeper = keeper
        self._worker = worker
        self._clock = clock
        self._limits = settings.lockout
        # Whatever a camera mistakes for a palm must not hold up those who come by finger.
        self._lockouts = {lead: self._stored_lockout(_failures(lead)) for lead in ("finger", *settings.traits)}
        self._pin_lockouts: dict[str, Lockout] = {}
        self.lockout = self._lockouts["finger"]

    def _stored_lockout(self, fact: str) -> Lockout:
        failures = int(self._store.database.fact(fact) or 0)
        return Lockout(after=self._limits.failures, delay=self._limits.seconds, failures=failures, now=time.monotonic())

    def turn_away(self) -> Cue | None:
        """A cue if this touch cannot be judged at all."""
        if self._worker.ready:
            return None
        self._journal.note("fault", reason=self._journal.alarms.get("recognition", "recognition is starting"))
        return Cue.FAULT

    def strictness(self, lead: str) -> float:
        """How many times lower than usual the false-accept rate is for a visit that begins now."""
        lockout = self._lockouts[lead]
        return lockout.strictness if lockout.wait(time.monotonic()) else 1.0

    def review_guessing(self) -> None:
        for lead, lockout in self._lockouts.items():
            cause = "many tries in a row have been refused, so for a while only very good matches are let in"
            self._journal.alarm(f"{lead}-guessing", cause if lockout.alarming(time.monotonic()) else None)

    def resting_cue(self) -> Cue:
        """What the light says while nobody is there."""
        door, now = self._keeper.door, time.monotonic()
        if door.held(now):
            return Cue.GRANTED
        if door.lockdown or door.barred:
            return Cue.REFUSED
        if not self._worker.ready or "store" in self._journal.alarms:
            return Cue.FAULT
        if self.lockout.wait(now):
            return Cue.TOO_SOON
        return self.panel.cue if self.panel else Cue.IDLE

    def claimant(self, number: str) -> str | None:
        """The ID of the person with this member number and a PIN, unless too many wrong PINs were tried for them."""
        if not (person := next((one.id for one in self._everyone() if one.member == number and one.pin), None)):
            return None
        try:
            if person not in self._pin_lockouts:
                self._pin_lockouts[person] = self._stored_lockout(_pin_failures(person))
        except DoorvaultError as error:
            self._journal.unwritable(error)
            return None
        return None if self._pin_lockouts[person].wait(time.monotonic()) else person

    def knows(self, entry: str, kinds: Sequence[str]) -> bool:
        """Whether this is anybody's fob or code."""
        entered = self._store.people.digest(entry)
        return any(getattr(person, kind) == entered for person in self._everyone() for kind in kinds)

    def takes_pins(self) -> bool:
        return any(person.pin for person in self._everyone())

    def leads(self, trait: str) -> bool:
        """Whether it opens anybody's vault."""
        return any(lead_of(person.traits) == trait for person in self._everyone())

    def _everyone(self) -> list[Person]:
        try:
            return self._store.people.everyone()
        except DoorvaultError as error:
            self._journal.unwritable(error)
            return []

    def conclude(self, lead: str, visit: Visit, finish: Finish, in_delay: bool, claimed: str | None) -> Cue | None:
        """Counts, logs and grants or refuses a finished visit. Returns None if the answer is the panel's to give."""
        now = time.monotonic()
        detail: dict[str, Any] = {
            "reason": finish.reason,
            "traits": visit.verdict.traits,
            "path": visit.verdict.path,
            "steps": visit.steps,
            "ms": round((now - visit.started) * 1000),
        }
        lockout, failed = self._lockouts[lead], visit.tried and finish.ending is not Ending.ACCEPTED
        if failed and in_delay:
            lockout.failed_during_delay()
        elif failed:
            lockout.failed(now)
        if claimed and visit.verdict.person == claimed:
            self._pin_lockouts[claimed].succeeded()
        elif claimed and visit.verdict.fits_claim:
            self._pin_lockouts[claimed].failed(now)
        if in_delay and finish.ending is Ending.REJECTED:
            wait = math.ceil(lockout.wait(now))
            detail["reason"] = f"too many refusals in a row; for {wait} s more, only a very good match is let in"
        kind = self._settle(lambda: self._record_visit(lead, visit, finish, detail, in_delay, claimed), detail)
        if kind == "granted" and not in_delay:  # Or a resident's entry would give a guesser fresh tries.
            lockout.succeeded()
        self.review_guessing()
        if kind == "granted":
            self._worker.refresh(visit.verdict.person or "")
            if self.panel and visit.verdict.card:
                return self._send(self.panel, Card(*visit.verdict.card), visit.verdict.person)
        return CUES[kind]

    def _send(self, panel: PanelLink, card: Card, person: str | None) -> Cue | None:
        if panel.send(card):
            return None
        self._journal.note("fault", person, reason="the panel did not take the card number")
        return Cue.FAULT

    def present(self, entry: str, allowances: Mapping[str, Allowance]) -> Cue:
        """Judges a fob or a code. `allowances` has the kinds that it may be, each with its limit on wrong entries."""
        detail: dict[str, Any] = {"traits": list(allowances)}
        return CUES[self._settle(lambda: self._decide_entry(entry, allowances, detail), detail)]

    def _settle(self, decide: Callable[[], str], detail: dict[str, Any]) -> str:
        try:
            with self._store.transaction():
                kind = decide()
        except DoorvaultError as error:
            self._journal.unwritable(error)
            self._journal.note("fault", **detail | {"reason": f"the visit could not be logged: {error}"})
            return "fault"
        if kind == "granted" and not self.panel:
            self._keeper.post(Grant())
        announce(kind, detail)
        return kind

    def _record_visit(
        self, lead: str, visit: Visit, finish: Finish, detail: dict[str, Any], in_delay: bool, claimed: str | None
    ) -> str:
        kind = self._decide_visit(visit, finish, detail, in_delay)
        failures = 0 if kind == "granted" and not in_delay else self._lockouts[lead].failures
        self._store.database.set_fact(_failures(lead), failures)
        if claimed:
            self._store.database.set_fact(_pin_failures(claimed), self._pin_lockouts[claimed].failures)
        if visit.verdict.duress:
            person = self._store.people.get(visit.verdict.person or "")
            self._store.duress.raise_for(person.id if person else None)
        return kind

    def _decide_visit(self, visit: Visit, finish: Finish, detail: dict[str, Any], in_delay: bool) -> str:
        if finish.ending is not Ending.ACCEPTED:
            kind = "locked-out" if in_delay and finish.ending is Ending.REJECTED else KINDS[finish.ending]
            self._store.audit.append(kind, None, detail)
            return kind
        person = self._store.people.get(visit.verdict.person or "")
        if person is None or not self._still_holds(person.id, visit.basis):
            return self._log(person, "the record was revoked or replaced during the visit", detail)
        if not (refusal := self._refusal(person, visit.verdict.card)):
            detail["scores"] = visit.verdict.scores
            if visit.verdict.record:
                self._store.people.set_record(person.id, visit.verdict.record)
        return self._log(person, refusal, detail)

    def _decide_entry(self, entry: str, allowances: Mapping[str, Allowance], detail: dict[str, Any]) -> str:
        kinds, now = list(allowances), time.monotonic()
        if person := self._store.people.holder(entry, kinds):
            detail["traits"] = ["code" if person.code == self._store.people.digest(entry) else "fob"]
            return self._log(person, self._refusal(person, None), detail)
        for kind, allowance in allowances.items():
            allowance.failed(entry, now)
            self._store.database.set_fact(f"wrong {kind}s", allowance.spent(now))
        return self._log(None, f"no such {' or '.join(kinds)}", detail)

    def _refusal(self, person: Person, card: tuple[int, int] | None) -> str | None:
        if person.damaged:
            return "the person's profile is damaged"
        if self._keeper.door.barred:
            return "the door stays locked while the fire input is active"
        if self.panel and not card:
            return "there is no card number to give the panel"
        if self.panel and not self.panel.secure:
            return "there is no secure channel to the panel"
        return rules.refusal(person, self._store.rules.read(), self._clock.now(), self._clock.zone)

    def _log(self, person: Person | None, refusal: str | None, detail: dict[str, Any]) -> str:
        kind, detail["reason"] = "refused" if refusal else "granted", refusal
        self._store.audit.append(kind, person.id if person else None, detail)
        return kind

    def _still_holds(self, person: str, basis: bytes | None) -> bool:
        try:
            record = self._store.people.record(person)
        except Damaged:
            return False
        return record is not None and digest(record) == basis


def _failures(lead: str) -> str:
    return "failures" if lead == "finger" else f"{lead} failures"


def _pin_failures(person: str) -> str:
    return f"pin failures of {person}"
