"""Releases a person's key, to `doorvault key` and to a login. Nothing here leads to the strike."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from device.errors import DoorvaultError, Unusable
from device.recognition.driver import SampleSource, drive
from device.rpc.operations import Caller, operation
from device.schema.decisions import AttemptOptions, Outcome, in_words
from device.schema.events import EventDetail
from device.schema.profile import Person
from device.schema.samples import FACE, Sample, primary_trait
from device.sensors.lease import Lease, SensorLender
from device.service.authorise import authorise
from device.service.base import Host, ServicePart
from device.service.tries import PersonalTries, recorded_for
from device.traits.registry import catalogue
from device.worker.recognition import attempting

TOUCH_SECONDS, LONGEST_SECONDS = 10, 25
LOOK_SECONDS, GLANCE_SECONDS = 1.0, 0.5
LONGEST_PURPOSE = 200


class KeyOperations(ServicePart):
    """Gives a key to whoever is accepted and allowed by the access rules."""

    def __init__(self, host: Host, caller: Caller) -> None:
        super().__init__(host, caller)
        self._tries = PersonalTries(host, caller)

    @operation("administrator")
    def wait(self, person_id: str) -> float:
        """Seconds until this person's next try."""
        return self._tries.wait(person_id)

    @operation("administrator")
    def release(
        self,
        person_id: str,
        use: Literal["key", "login"],
        purpose: str = "",
        files: dict[str, list[Sample]] | None = None,
        pin: str | None = None,
    ) -> bytes:
        """The person's key for `purpose`. Without files, the samples are taken at the sensors."""
        person = self._store.people.get(person_id)
        if not (person and person.traits):
            raise DoorvaultError(f"{person.name if person else 'the person'} is not enrolled")
        if len(purpose) > LONGEST_PURPOSE or not purpose.isprintable():
            raise DoorvaultError(f"a purpose is at most {LONGEST_PURPOSE} printable characters")
        with self._tries.one_try(person, use, pin), self._samples(person, files) as (source, can_see_face):
            options = AttemptOptions(
                only=person.id, pin=pin, demand_face=can_see_face and self._tries.demands_face(person.id)
            )
            with attempting(self._recognition.engine, options) as attempt:
                decision = drive(attempt, source, primary_trait(person.traits))
                # A file is a recording by nature. It leaves no replay digest, and teaches the templates nothing.
                verdict = decision.verdict.changed(record=None) if files else decision.verdict
                refusal = decision.refusal
                with self._store.transaction():
                    if verdict.outcome is Outcome.ACCEPT:
                        refusal = authorise(self._store, self._door.clock, self._store.people.get(person.id), verdict)
                    self._tries.record(
                        person.id, verdict, refusal, EventDetail(use=use, face_demanded=options.demand_face)
                    )
                if refusal:
                    raise DoorvaultError(f"{person.name} was not accepted: {in_words(refusal)}")
                self._recognition.refresh(person.id)
                return attempt.engine.key(attempt.number, purpose)

    @contextmanager
    def _samples(self, person: Person, files: dict[str, list[Sample]] | None) -> Iterator[tuple[SampleSource, bool]]:
        """Where the samples come from, and whether the face can be asked for there."""
        if files:
            yield recorded_for(person, files), True
            return
        lender = self._host.sensors
        lease = lender.begin()
        self._caller.unfinished.append(lambda: lender.end(lease.token))
        try:
            yield LiveSamples(lender, lease, primary_trait(person.traits)), FACE in lease.traits
        finally:
            lender.end(lease.token)


class LiveSamples:
    """Samples from the sensors, for as long as a login can wait. An unusable one is taken again."""

    def __init__(self, lender: SensorLender, lease: Lease, primary: str) -> None:
        self._lender, self._lease, self._primary = lender, lease, primary
        self._last_start = time.monotonic() + LONGEST_SECONDS - TOUCH_SECONDS
        self._give_up, self._is_retry = 0.0, False

    def take(self, trait: str) -> Sample | None:
        now, is_retry, self._is_retry = time.monotonic(), self._is_retry, False
        if not is_retry:
            self._give_up = min(now + (TOUCH_SECONDS if trait == self._primary else LOOK_SECONDS), self._last_start)
        if trait in self._lease.traits and catalogue()[trait].source in ("reader", "picture") and now < self._give_up:
            with suppress(DoorvaultError), self._lender.step(self._lease.token):
                return self._lease.sensors.capture(trait, TOUCH_SECONDS)
        return None

    def reject(self, trait: str, advice: Unusable) -> None:
        self._is_retry = True
        time.sleep(GLANCE_SECONDS)
