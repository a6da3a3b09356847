"""Counts and logs the tries at opening one person's vault away from the door: for a key, a login or a proof."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from device.access.face_demand import draw
from device.errors import DoorvaultError
from device.recognition.driver import RecordedSamples
from device.schema.decisions import Reason, Verdict
from device.schema.events import EventDetail, Kind
from device.schema.profile import Person
from device.schema.samples import FINGER, FINGERS, Sample, primary_trait
from device.service.base import ServicePart
from device.store.log_reader import Search

RECENT_TRIES = 100
PROOF_USE = "enrol"


class PersonalTries(ServicePart):
    """Each person has a lockout of their own for these tries, so that a terminal cannot lock the door out."""

    def wait(self, person_id: str) -> float:
        """Seconds until this person's next try."""
        lockout = self._door.settings.lockout
        tries = list(Search(self._store.database, [Kind.TERMINAL], person_id).newest(lockout.failures))
        if len(tries) < lockout.failures or any(event.detail.granted for event in tries):
            return 0.0
        return max(0.0, lockout.seconds - abs(time.time() - tries[0].time))

    def demands_face(self, person_id: str) -> bool:
        """A demand stands until the person is accepted, or trying again would be a way round it."""
        share = self._door.settings.recognition.demand_face
        tries = Search(self._store.database, [Kind.TERMINAL], person_id).newest(RECENT_TRIES)
        last = next((event.detail for event in tries if event.detail.use != PROOF_USE), EventDetail())
        return bool(share and last.face_demanded and not last.granted) or draw(share)

    @contextmanager
    def one_try(self, person: Person, use: str, pin: str | None) -> Iterator[None]:
        """Refuses at once if a PIN is missing, if another try is in progress, or during the person's lockout."""
        if person.pin and not pin:
            raise DoorvaultError(f"{person.name} has a PIN, which is needed too")
        if not self._host.trying.acquire(blocking=False):
            raise DoorvaultError("another login or key is being decided; try again")
        try:
            if wait := self.wait(person.id):
                detail = EventDetail(
                    use=use, reason=f"too many refusals in a row; the next try is in {math.ceil(wait)} s"
                )
                self._store.audit.append(Kind.TERMINAL_DECLINED, person.id, self._signed(detail))
                raise DoorvaultError(detail.reason)
            yield
        finally:
            self._host.trying.release()

    def record(self, person_id: str, verdict: Verdict, refusal: Reason | str | None, detail: EventDetail) -> None:
        """Logs a try, and raises the duress alarm if that finger was used."""
        detail = detail.because(refusal).changed(granted=not refusal, traits=verdict.traits, walk=verdict.walk)
        with self._store.transaction():
            who = person_id if self._store.people.get(person_id) else None
            self._store.audit.append(
                Kind.TERMINAL if verdict.traits else Kind.TERMINAL_DECLINED, who, self._signed(detail)
            )
            if verdict.duress:
                self._store.duress.raise_for(who)


def recorded_for(person: Person, files: Mapping[str, Sequence[Sample]]) -> RecordedSamples:
    """The samples from files, with the touches of both fingers in one list."""
    samples = {**files, FINGER: [touch for finger in FINGERS for touch in files.get(finger, ())]}
    if not samples.get(primary := primary_trait(person.traits)):
        raise DoorvaultError(f"only a {primary} can open the vault of {person.name}")
    return RecordedSamples(samples, primary)
