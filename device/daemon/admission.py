"""The only way from a verdict, a fob or a code to the strike or the panel: the rules, the log, then the grant."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from device.access import claim
from device.access.door import Grant
from device.access.events import Ending, Finish
from device.access.fob_numbers import FobNumber, presented_fob
from device.access.guessing import Allowance
from device.access.rules import starts_open_hours
from device.access.unknown_fobs import UnknownFobs
from device.access.visit import Visit
from device.daemon.event_writer import EventWriter, announce
from device.daemon.lock_controller import LockController
from device.daemon.lockouts import Lockouts
from device.errors import DoorvaultError
from device.schema.decisions import AttemptOptions, Reason, Verdict
from device.schema.events import EventDetail, Kind
from device.schema.profile import Person
from device.schema.samples import FINGER, primary_trait
from device.service.authorise import authorise
from device.store.store import Store
from device.store.timekeeper import Timekeeper
from device.worker.supervisor import Supervisor
from firmware_bridge.base import Cue, KeyEntry
from firmware_bridge.wiegand import Card

if TYPE_CHECKING:
    from firmware_bridge.panel import PanelLink

KINDS = {Ending.REJECTED: Kind.REFUSED, Ending.UNUSABLE: Kind.UNUSABLE, Ending.FAULT: Kind.FAULT}
CUES = {
    Kind.GRANTED: Cue.GRANTED,
    Kind.LOCKED_OUT: Cue.TOO_SOON,
    Kind.REFUSED: Cue.REFUSED,
    Kind.UNUSABLE: Cue.TOUCH_AGAIN,
    Kind.FAULT: Cue.FAULT,
}

Logged = tuple[Kind, EventDetail]


@dataclass(frozen=True, repr=False)
class AwaitedPin:
    """A fob that was presented at a door that asks for a PIN too, and the time by which that must be typed."""

    fob: KeyEntry
    person_id: str
    deadline: float


@dataclass
class Admission:
    """Decides who is let in. A grant is logged before the strike moves, and is not given if it cannot be."""

    store: Store
    events: EventWriter
    lock: LockController
    worker: Supervisor
    clock: Timekeeper
    lockouts: Lockouts
    panel: PanelLink | None
    fob_needs_pin: bool = False
    unknown_fobs: UnknownFobs = field(default_factory=UnknownFobs)
    _awaiting_pin: AwaitedPin | None = None

    def resting_cue(self) -> Cue:
        """What the light says while nobody is there."""
        door = self.lock.door
        if door.held(time.monotonic()):
            return Cue.GRANTED
        if door.lockdown or door.barred:
            return Cue.REFUSED
        if not self.worker.ready or "store" in self.events.alarms:
            return Cue.FAULT
        if self.lockouts.wait():
            return Cue.TOO_SOON
        return self.panel.cue if self.panel else Cue.IDLE

    def review_guessing(self) -> None:
        for name, cause in self.lockouts.alarms().items():
            self.events.alarm(name, cause)

    def claimant(self, number: str) -> str | None:
        """The ID of the person with this member number and a PIN, unless too many wrong PINs were tried for them."""
        person = next((one.id for one in self._everyone() if one.member == number and one.pin), None)
        try:
            return person if person and self.lockouts.may_try_pin(person) else None
        except DoorvaultError as error:
            self.events.unwritable(error)
            return None

    def knows(self, entry: KeyEntry, kinds: Sequence[str]) -> bool:
        """Whether this is anybody's fob or code."""
        try:
            return self._holder(entry, kinds) is not None
        except DoorvaultError as error:
            self.events.unwritable(error)
            return False

    def takes_pins(self) -> bool:
        return any(person.pin for person in self._everyone())

    def opens_a_vault(self, trait: str) -> bool:
        return any(primary_trait(person.traits) == trait for person in self._everyone())

    def conclude(self, visit: Visit, finish: Finish, options: AttemptOptions) -> Cue | None:
        """Counts, logs and grants or refuses a finished visit. Returns None if the answer is the panel's to give."""
        verdict, ms = visit.verdict, round((time.monotonic() - visit.started) * 1000)
        detail = EventDetail(traits=verdict.traits, walk=verdict.walk, steps=tuple(visit.steps), ms=ms)
        self.lockouts.count(options, verdict)
        kind = self._settle(lambda: self._decide_visit(verdict, finish, options, detail), detail)
        self.review_guessing()
        if kind is not Kind.GRANTED:
            return CUES[kind]
        self.worker.refresh(verdict.person or "")
        if not (self.panel and verdict.card):
            return Cue.GRANTED
        if self.panel.send(Card(*verdict.card)):
            return None
        self.events.note(Kind.FAULT, verdict.person, EventDetail(reason="the panel did not take the card number"))
        return Cue.FAULT

    def present(self, entry: KeyEntry, allowances: Mapping[str, Allowance]) -> Cue:
        """Judges a fob or a code. `allowances` has the kinds that it may be, each with its limit on wrong entries."""
        if self._ask_for_pin(entry, list(allowances)):
            return Cue.TOUCH_AGAIN
        detail = EventDetail(traits=tuple(allowances))
        return CUES[self._settle(lambda: self._decide_entry(entry, allowances, detail), detail)]

    def take_fob_pin(self, entry: KeyEntry) -> Cue | None:
        """Judges this entry as the PIN of the fob before it. Returns None if it is no such PIN."""
        with self.store.database.exclusive():
            self.review_awaited_pin()
            if not (awaited := self._awaiting_pin) or not claim.is_pin(entry.text) or entry == awaited.fob:
                return None
            self._awaiting_pin = None
        detail = EventDetail(traits=("fob", "pin"))
        kind = self._settle(lambda: self._decide_fob_pin(awaited.fob, entry.text, detail), detail)
        self.review_guessing()
        return CUES[kind]

    def review_awaited_pin(self) -> None:
        """Logs a fob whose PIN has not come in time. It may be a lost one that its finder is trying."""
        if (awaited := self._awaiting_pin) and time.monotonic() > awaited.deadline:
            self._awaiting_pin = None
            detail = EventDetail(traits=("fob",)).because(Reason.FOB_PIN_MISSING)
            self.events.note(Kind.REFUSED, awaited.person_id, detail)

    def note_if_unknown(self, entry: KeyEntry, allowance: Allowance) -> None:
        """Remembers a fob that is nobody's, so that an administrator can issue it."""
        with suppress(DoorvaultError):  # Judging the entry reports the store's fault.
            if not self._holder(entry, ["fob"]):
                self.unknown_fobs.add(self._fob_number(entry), time.monotonic(), lambda: allowance.forgive(entry))

    def _ask_for_pin(self, entry: KeyEntry, kinds: Sequence[str]) -> bool:
        with suppress(DoorvaultError):  # `_decide_entry` then meets the same fault, or refuses the fob.
            person = self._holder(entry, ["fob"]) if self.fob_needs_pin and "fob" in kinds else None
            if person and person.fob_pin:
                self._awaiting_pin = AwaitedPin(entry, person.id, time.monotonic() + claim.SECONDS)
                return True
        return False

    def _settle(self, decide: Callable[[], Logged], detail: EventDetail) -> Kind:
        try:
            with self.store.transaction():
                kind, detail = decide()
        except DoorvaultError as error:
            self.events.unwritable(error)
            self.events.note(Kind.FAULT, None, detail.because(f"the visit could not be logged: {error}"))
            return Kind.FAULT
        if kind is Kind.GRANTED and not self.panel:
            self.lock.post(Grant())
        announce(kind, detail)
        return kind

    def _decide_visit(self, verdict: Verdict, finish: Finish, options: AttemptOptions, detail: EventDetail) -> Logged:
        person = self.store.people.get(verdict.person or "")
        if finish.ending is Ending.ACCEPTED:
            logged = self._authorise(person, verdict, detail)
        elif finish.ending is Ending.REJECTED and options.strictness > 1:
            wait = math.ceil(self.lockouts.wait(options.primary or FINGER))
            reason = f"too many refusals in a row; for {wait} s more, only a very good match is let in"
            logged = self._log(Kind.LOCKED_OUT, None, detail.because(reason))
        else:
            logged = self._log(KINDS[finish.ending], None, detail.because(finish.reason))
        self.lockouts.save(options, granted=logged[0] is Kind.GRANTED)
        if verdict.duress:
            self.store.duress.raise_for(person.id if person else None)
        return logged

    def _decide_entry(self, entry: KeyEntry, allowances: Mapping[str, Allowance], detail: EventDetail) -> Logged:
        if person := self._holder(entry, list(allowances)):
            used = "code" if "code" in allowances and person.code == self.store.people.digest(entry.text) else "fob"
            detail = detail.changed(traits=(used,))
            if used == "fob" and self.fob_needs_pin:
                return self._log(Kind.REFUSED, person, detail.because(Reason.FOB_PIN_NOT_SET))
            return self._authorise(person, None, detail)
        for kind, allowance in allowances.items():
            allowance.failed(entry, now := time.monotonic())
            self.store.database.set_fact(f"wrong {kind}s", allowance.spent(now))
        return self._log(Kind.REFUSED, None, detail.because(f"no such {' or '.join(allowances)}"))

    def _decide_fob_pin(self, fob: KeyEntry, pin: str, detail: EventDetail) -> Logged:
        if not (person := self._holder(fob, ["fob"])):  # It was withdrawn while the PIN was being typed.
            return self._log(Kind.REFUSED, None, detail.because("no such fob"))
        if not self.lockouts.may_try_fob_pin(person.id):
            return self._log(Kind.LOCKED_OUT, person, detail.because(Reason.FOB_PIN_TOO_SOON))
        self.lockouts.save_fob_pin(person.id, right := self.store.people.pin_digest(person.id, pin) == person.fob_pin)
        if not right:
            return self._log(Kind.REFUSED, person, detail.because(Reason.FOB_PIN_WRONG))
        return self._authorise(person, None, detail)

    def _authorise(self, person: Person | None, verdict: Verdict | None, detail: EventDetail) -> Logged:
        if refusal := authorise(self.store, self.clock, person, verdict, self._obstacle(verdict)):
            return self._log(Kind.REFUSED, person, detail.because(refusal))
        if person and starts_open_hours(person, self.store.rules.read(), now := self.clock.now(), self.clock.zone):
            self.store.rules.note_keyholder(now.time)
        return self._log(
            Kind.GRANTED, person, (detail.changed(scores=verdict.scores) if verdict else detail).because(None)
        )

    def _obstacle(self, verdict: Verdict | None) -> Reason | None:
        if self.lock.door.barred:
            return Reason.FIRE
        if self.panel and not (verdict and verdict.card):
            return Reason.NO_CARD
        return Reason.NO_PANEL if self.panel and not self.panel.secure else None

    def _log(self, kind: Kind, person: Person | None, detail: EventDetail) -> Logged:
        self.store.audit.append(kind, person.id if person else None, detail)
        return kind, detail

    def _holder(self, entry: KeyEntry, kinds: Sequence[str]) -> Person | None:
        people = self.store.people
        person = people.holder(entry.text, ["code"]) if "code" in kinds else None
        if "fob" in kinds and not person:
            return people.holder(self._fob_number(entry), ["fob"], self.store.rules.fob_format())
        return person

    def _fob_number(self, entry: KeyEntry) -> FobNumber:
        if entry.card is not None:
            return FobNumber(entry.card)
        return presented_fob(entry.written, self.store.rules.fob_format(), entry.text)

    def _everyone(self) -> list[Person]:
        try:
            return self.store.people.everyone()
        except DoorvaultError as error:
            self.events.unwritable(error)
            return []
