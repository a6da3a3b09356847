"""Runs one visit after another: carries each one's commands out, and brings the answers back as events."""

from __future__ import annotations

import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from device.access.claim import Claim
from device.access.events import (
    Command,
    Ending,
    Event,
    Fault,
    Finish,
    Frame,
    Grab,
    Judge,
    Judged,
    Presented,
    Show,
    Touched,
    Unfit,
)
from device.access.face_demand import FaceDemand
from device.access.visit import LONGEST_VISIT, Visit
from device.daemon.admission import Admission
from device.daemon.supervisor import Supervisor
from device.errors import DoorvaultError
from device.recognition.verdict import Outcome, Verdict
from device.service.hardware import Hardware
from device.settings import Settings
from device.traits.base import Unusable
from firmware_bridge.base import Cue

Inbox = queue.SimpleQueue[tuple[Visit | None, Event]]
"""An answer is addressed to the visit that asked, since it may come after that has ended. A touch is for any."""

SHOW_SECONDS = 2.5
REST_SECONDS = 0.5


class Entrance:
    def __init__(
        self, inbox: Inbox, hardware: Hardware, worker: Supervisor, admission: Admission, settings: Settings
    ) -> None:
        self._inbox = inbox
        self._hardware = hardware
        self._worker = worker
        self._admission = admission
        self._times = settings.door
        self._demand = FaceDemand(settings.recognition.demand_face)
        self._shown_until = 0.0
        self._waiting_touch: list[Event] = []
        self._supported: set[str] = set()
        self.asking: Cue | None = None
        """What the visit in progress wants of the person."""
        self.claim: Claim | None = None
        """The number and PIN that were typed last."""

    def run(self) -> None:
        while True:
            opening, self._waiting_touch = self._waiting_touch or [self._await_visitor()], []
            lead = opening[0].trait if isinstance(opening[0], Presented) else "finger"
            if cue := self._admission.turn_away() or self._attend(lead, opening):
                self.answer(cue)
            else:
                self._shown_until = 0.0
                self.rest()

    def answer(self, cue: Cue) -> None:
        """Shows an outcome for a while. Any thread may."""
        self._shown_until = time.monotonic() + SHOW_SECONDS
        self._hardware.show(cue)

    def rest(self) -> None:
        """Shows the resting light, unless something else is being shown. Any thread may."""
        if time.monotonic() >= self._shown_until and not (self.asking or self._hardware.reserved):
            self._hardware.scanner.show(self._admission.resting_cue())

    def _await_visitor(self) -> Touched | Presented:
        while True:
            try:
                event = self._inbox.get(timeout=REST_SECONDS)[1]
                if isinstance(event, Touched) or (isinstance(event, Presented) and self._may_lead(event.trait)):
                    return event
            except queue.Empty:
                self.rest()
                self._admission.review_guessing()
                if self.claim and time.monotonic() >= self.claim.ends:
                    self.claim = None

    def _may_lead(self, trait: str) -> bool:
        """A palm that was shown to support a finger must not start a visit of its own."""
        lingers = trait in self._supported and time.monotonic() < self._shown_until
        return not lingers and self._admission.leads(trait)

    def _attend(self, lead: str, opening: list[Event]) -> Cue | None:
        now = time.monotonic()
        visit = Visit(now, self._times.face_seconds, self._times.touch_seconds, Verdict(Outcome.ASK, wanted=lead))
        claim = self.claim if self.claim and self.claim.pin and now < self.claim.ends else None
        claimed, pin = (self._admission.claimant(claim.number), claim.pin) if claim else (None, None)
        demand, strictness = self._hardware.sees_faces and self._demand.applies(now), self._admission.strictness(lead)
        self._hardware.sources.hold_approach(True)
        self._hardware.light(True)
        self._worker.submit("begin", lead, demand, claimed, pin, strictness)
        finish = self._drive(visit, opening)
        self._supported = set(visit.verdict.traits) - {lead}
        if finish.ending is Ending.ACCEPTED:
            self._demand.satisfied()
        elif finish.ending is not Ending.FAULT:
            self._waiting_touch = visit.waiting_touch()
        if visit.tried and self.claim is claim:
            self.claim = None
        if self._admission.panel:  # Our own sound must stop before the panel's can start.
            self._hardware.show(Cue.WAIT)
        cue = self._admission.conclude(lead, visit, finish, strictness > 1, claimed)
        self._worker.submit("end")
        self._hardware.light(False)
        self._hardware.sources.hold_approach(False)
        return cue

    def _drive(self, visit: Visit, events: list[Event]) -> Finish:
        while True:
            for command in visit.step(events, time.monotonic()):
                if isinstance(command, Finish):
                    self.asking = None
                    return command
                self._obey(visit, command)
            events = self._news(visit)

    def _news(self, visit: Visit) -> list[Event]:
        """All that has come for this visit; nothing if its deadline came first."""
        try:
            letters = [self._inbox.get(timeout=max(0.0, visit.deadline - time.monotonic()))]
        except queue.Empty:
            return []
        while not self._inbox.empty():
            letters.append(self._inbox.get())
        return [event for addressee, event in letters if addressee is None or addressee is visit]

    def _obey(self, visit: Visit, command: Command) -> None:
        def reply(future: Future[Any], read: Callable[[Future[Any]], Event]) -> None:
            future.add_done_callback(lambda done: self._inbox.put((visit, read(done))))

        match command:
            case Show(cue):
                self.asking = cue
                self._hardware.show(cue, LONGEST_VISIT)
            case Grab(trait):
                reply(self._hardware.sources.grab(trait), lambda done: Frame(done.result(), trait))
            case Judge(trait, sample, partial, new_touch):
                reply(self._worker.submit("judge", trait, sample, partial, new_touch), _read_verdict)


def _read_verdict(done: Future[Any]) -> Event:
    try:
        return Judged(*done.result())
    except Unusable as advice:
        return Unfit(str(advice))
    except DoorvaultError as fault:
        return Fault(str(fault))
