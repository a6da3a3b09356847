"""Runs one visit after another: carries each one's commands out, and brings the answers back as events."""

import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from device.access.claim import Claim
from device.access.events import (
    Ending,
    Fault,
    Finish,
    Frame,
    Grab,
    Presented,
    Recognise,
    Recognised,
    SampleRejected,
    Show,
    Touched,
    VisitCommand,
    VisitEvent,
)
from device.access.face_demand import FaceDemand
from device.access.visit import LONGEST_VISIT, Visit
from device.daemon.admission import Admission
from device.errors import DoorvaultError, NotLive, Unusable
from device.schema.decisions import AttemptOptions, Outcome, Verdict
from device.schema.events import EventDetail, Kind
from device.sensors.sensors import Sensors
from device.settings import Settings
from device.worker.recognition import ATTEMPT_NUMBERS
from device.worker.supervisor import Supervisor
from firmware_bridge.base import Cue

Inbox = queue.SimpleQueue[tuple[Visit | None, VisitEvent]]
"""An answer is addressed to the visit that asked, since it may come after that has ended. A touch is for any."""

SHOW_SECONDS = 2.5
REST_SECONDS = 0.5


class VisitRunner:
    """Runs each visit's state machine against the sensors and the worker."""

    def __init__(
        self, inbox: Inbox, sensors: Sensors, worker: Supervisor, admission: Admission, settings: Settings
    ) -> None:
        self._inbox = inbox
        self._sensors = sensors
        self._worker = worker
        self._admission = admission
        self._times = settings.door
        self._demand = FaceDemand(settings.recognition.demand_face)
        self._shown_until = 0.0
        self._waiting_touch: list[VisitEvent] = []
        self._shown_with_finger: set[str] = set()
        self.asking: Cue | None = None
        """What the visit in progress wants of the person."""
        self.claim: Claim | None = None
        """The number and PIN that were typed last."""

    def run(self) -> None:
        while True:
            opening, self._waiting_touch = self._waiting_touch or [self._await_visitor()], []
            primary = opening[0].trait if isinstance(opening[0], Presented) else "finger"
            if cue := self._attend(primary, opening):
                self.answer(cue)
            else:
                self._shown_until = 0.0
                self.rest()

    def answer(self, cue: Cue) -> None:
        """Shows an outcome for a while. Any thread may call this."""
        self._shown_until = time.monotonic() + SHOW_SECONDS
        self._sensors.show(cue)

    def rest(self) -> None:
        """Shows the resting light, unless something else is being shown. Any thread may call this."""
        if time.monotonic() >= self._shown_until and not (self.asking or self._sensors.reserved):
            self._sensors.reader.show(self._admission.resting_cue())

    def _await_visitor(self) -> Touched | Presented:
        while True:
            try:
                event = self._inbox.get(timeout=REST_SECONDS)[1]
                if isinstance(event, Touched) or (isinstance(event, Presented) and self._may_start(event.trait)):
                    return event
            except queue.Empty:
                self.rest()
                self._admission.review_guessing()
                if self.claim and time.monotonic() >= self.claim.ends:
                    self.claim = None

    def _may_start(self, trait: str) -> bool:
        """A palm that was shown to support a finger must not start a visit of its own."""
        lingers = trait in self._shown_with_finger and time.monotonic() < self._shown_until
        return not lingers and self._admission.opens_a_vault(trait)

    def _attend(self, primary: str, opening: list[VisitEvent]) -> Cue | None:
        if not self._worker.ready:
            events = self._admission.events
            events.note(
                Kind.FAULT, None, EventDetail(reason=events.alarms.get("recognition", "recognition is starting"))
            )
            return Cue.FAULT
        now = time.monotonic()
        first = Verdict(outcome=Outcome.ASK, wanted=primary)
        visit, attempt = Visit(now, self._times.face_seconds, self._times.touch_seconds, first), next(ATTEMPT_NUMBERS)
        claim = self.claim if self.claim and self.claim.pin and now < self.claim.ends else None
        options = AttemptOptions(
            primary=primary,
            claimed=self._admission.claimant(claim.number) if claim else None,
            pin=claim.pin if claim else None,
            demand_face=self._sensors.sees_faces and self._demand.applies(now),
            strictness=self._admission.lockouts.strictness(primary),
        )
        self._sensors.sources.hold_approach(True)
        self._sensors.light(True)
        self._worker.submit(lambda engine: engine.begin(attempt, options))
        finish = self._drive(visit, attempt, opening)
        self._shown_with_finger = set(visit.verdict.traits) - {primary}
        if finish.ending is Ending.ACCEPTED:
            self._demand.satisfied()
        elif finish.ending is not Ending.FAULT:
            self._waiting_touch = visit.waiting_touch()
        if visit.tried and self.claim is claim:
            self.claim = None
        if self._admission.panel:  # Our own sound must stop before the panel's can start.
            self._sensors.show(Cue.WAIT)
        cue = self._admission.conclude(visit, finish, options)
        self._worker.submit(lambda engine: engine.end(attempt))
        self._sensors.light(False)
        self._sensors.sources.hold_approach(False)
        return cue

    def _drive(self, visit: Visit, attempt: int, events: list[VisitEvent]) -> Finish:
        while True:
            for command in visit.step(events, time.monotonic()):
                if isinstance(command, Finish):
                    self.asking = None
                    return command
                self._obey(visit, attempt, command)
            events = self._news(visit)

    def _news(self, visit: Visit) -> list[VisitEvent]:
        """The events that have come for this visit, or none if its deadline came first."""
        try:
            messages = [self._inbox.get(timeout=max(0.0, visit.deadline - time.monotonic()))]
        except queue.Empty:
            return []
        while not self._inbox.empty():
            messages.append(self._inbox.get())
        return [event for addressee, event in messages if addressee is None or addressee is visit]

    def _obey(self, visit: Visit, attempt: int, command: VisitCommand) -> None:
        def reply(future: Future[Any], read: Callable[[Future[Any]], VisitEvent]) -> None:
            future.add_done_callback(lambda done: self._inbox.put((visit, read(done))))

        match command:
            case Show(cue):
                self.asking = cue
                self._sensors.show(cue, LONGEST_VISIT)
            case Grab(trait):
                reply(self._sensors.sources.grab(trait), lambda done: Frame(done.result(), trait))
            case Recognise(trait, sample, partial, new_touch):
                offered = self._worker.submit(lambda engine: engine.offer(attempt, trait, sample, partial, new_touch))
                reply(offered, _read_verdict)


def _read_verdict(done: Future[Any]) -> VisitEvent:
    try:
        return Recognised(done.result())
    except Unusable as advice:
        return SampleRejected(str(advice), isinstance(advice, NotLive))
    except DoorvaultError as fault:
        return Fault(str(fault))
