"""Releasing a person's secret, to `doorvault key` and to a login. Nothing here leads to the strike."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from device.access import rules
from device.access.face_demand import draw
from device.errors import DoorvaultError
from device.recognition.record import FINGERS, PROOF, lead_of
from device.recognition.verdict import Outcome, Verdict
from device.service.acts import Acts
from device.service.engine import digest
from device.service.live import Desk, Sitting
from device.service.person_acts import Terms
from device.service.sealing import about
from device.store import history
from device.store.people import Person

if TYPE_CHECKING:
    from device.traits.base import Sample

Supply = Callable[[str], "Sample | None"]
"""The next sample of a trait, or None if there are no more."""

TOUCH_SECONDS, LONGEST_SECONDS = 10, 25
LOOK_SECONDS, GLANCE_SECONDS = 1.0, 0.5
MOST_TRIES = 4  # samples of one trait
RECENT_TRIES = 100
LONGEST_PURPOSE = 200
USES = ("key", "login")


class TerminalActs(Acts):
    _desk: Desk

    def terminal_wait(self, person_id: str) -> float:
        """Seconds until this person's next try. Each has their own count, so a terminal cannot lock the door out."""
        lockout = self._door.settings.lockout
        tries = list(history.newest(self._store.database, lockout.failures, person=person_id, kinds=["terminal"]))
        if len(tries) < lockout.failures or any(event.detail["granted"] for event in tries):
            return 0.0
        return max(0.0, lockout.seconds - abs(time.time() - tries[0].time))

    def release(
        self,
        person_id: str,
        use: str,
        purpose: str = "",
        files: Mapping[str, Sequence[Sample]] | None = None,
        pin: str | None = None,
    ) -> bytes:
        """The key for `purpose`, if the person is accepted and the rules allow it. Without files, at the sensors."""
        person = self._store.people.get(person_id)
        if not (person and person.traits):
            raise DoorvaultError(f"{person.name if person else 'the person'} is not enrolled")
        if use not in USES or len(purpose) > LONGEST_PURPOSE or not purpose.isprintable():
            raise DoorvaultError(f"a purpose is at most {LONGEST_PURPOSE} printable characters, for a key or a login")
        if person.pin and not pin:
            raise DoorvaultError(f"{person.name} has a PIN, which is needed too")
        with self._one_try(person, use), _from_files(files, person) if files else self._at_sensors(person) as supply:
            demand = self._demands_face(person_id) and (bool(files) or "face" in self._desk.traits)
            result = self._meet(person, supply, pin, purpose, demand)
            result["face_demanded"] = demand
            if refusal := self._settle(person_id, use, result, live=not files):
                raise DoorvaultError(f"{person.name} was not accepted: {refusal}")
        return result["key"]

    def acknowledge(self) -> None:
        """Clears the duress alarm."""
        with self._store.transaction():
            self._store.duress.clear()
            self._log("acknowledged")
        self._door.review()

    def _demands_face(self, person_id: str) -> bool:
        """A demand stands until the person is accepted, or trying again would be a way round it."""
        share = self._door.settings.recognition.demand_face
        tries = history.newest(self._store.database, RECENT_TRIES, person=person_id, kinds=["terminal"])
        last = next((event.detail for event in tries if event.detail["use"] in USES), {})
        return bool(share and last.get("face_demanded") and not last["granted"]) or draw(share)

    def _sit(self, name: str, replace: bool, terms: Terms | None, person_id: str | None) -> Sitting:
        sitting = self._desk.begin(name, replace, terms, person_id)
        self._unfinished.append(functools.partial(self._desk.end, sitting.token))
        return sitting

    def _prove(self, person: Person, samples: Mapping[str, Sequence[Sample]], pin: str | None) -> None:
        """A proof opens the vault as a key does, so it is logged, counted and alarmed alike. No hours limit it."""
        from device.traits.base import Unusable

        if person.pin and not pin:
            raise DoorvaultError(f"{person.name} has a PIN, which is needed too")
        lead = lead_of(person.traits)
        files = {trait: taken for trait, taken in samples.items() if trait not in FINGERS} | {lead: samples[PROOF]}
        with self._one_try(person, "enrol"), _from_files(files, person) as supply:
            verdict: Verdict = self._meet(person, supply, pin, None, False)["verdict"]
            with self._store.transaction():
                self._log_try(person.id, "enrol", verdict, verdict.reason)
        if verdict.outcome is not Outcome.ACCEPT:
            advice = f"use a {lead} that is already enrolled{', and the right PIN' if person.pin else ''}"
            raise Unusable(f"that does not open the present record ({verdict.reason}): {advice}")

    def _log_try(self, person_id: str, use: str, verdict: Verdict, refusal: str | None, **detail: object) -> None:
        who = person_id if self._store.people.get(person_id) else None
        kind = "terminal" if verdict.traits else "terminal-declined"
        detail |= {"use": use, "traits": verdict.traits, "path": verdict.path}
        self._log(kind, who, granted=not refusal, reason=refusal, **detail)
        if verdict.duress:
            self._store.duress.raise_for(who)

    @contextmanager
    def _one_try(self, person: Person, use: str) -> Iterator[None]:
        """One at a time, or tries made side by side would all pass the lockout."""
        if not self._releasing.acquire(blocking=False):
            raise DoorvaultError("another login or key is being decided; try again")
        try:
            if wait := self.terminal_wait(person.id):
                reason = f"too many refusals in a row; the next try is in {math.ceil(wait)} s"
                self._log("terminal-declined", person.id, use=use, reason=reason)
                raise DoorvaultError(reason)
            yield
        finally:
            self._releasing.release()

    @contextmanager
    def _at_sensors(self, person: Person) -> Iterator[Supply]:
        sitting = self._sit(person.name, False, None, person.id)

        deadline = time.monotonic() + LONGEST_SECONDS - TOUCH_SECONDS

        def supply(trait: str) -> Sample | None:
            if trait in sitting.traits and about(trait).source in ("reader", "picture") and time.monotonic() < deadline:
                with suppress(DoorvaultError):
                    return self._await_sample(sitting.token, trait, trait == lead_of(person.traits))
            return None

        try:
            yield supply
        finally:
            self._desk.end(sitting.token)

    def _await_sample(self, token: str, trait: str, leading: bool) -> Sample:
        """A camera gives a frame at once, whether or not anyone has had time to show it anything."""
        from device.traits.base import Unusable

        deadline = time.monotonic() + (TOUCH_SECONDS if leading else LOOK_SECONDS)
        while True:
            with self._desk.step(token):
                sample = self._desk.sensors.capture(trait, TOUCH_SECONDS)
            if about(trait).source == "reader" or time.monotonic() > deadline:
                return sample
            with suppress(Unusable):
                self._recognition.check(trait, sample)
                return sample
            time.sleep(GLANCE_SECONDS)

    def _meet(
        self, person: Person, supply: Supply, pin: str | None, purpose: str | None, demand: bool
    ) -> dict[str, Any]:
        given: dict[str, list[Sample | None]] = {}
        while (result := self._recognition.trial(person.id, given, pin, purpose, demand))[
            "verdict"
        ].outcome is Outcome.ASK:
            trait = FINGERS[0] if result["verdict"].wanted in FINGERS else result["verdict"].wanted
            taken = given.setdefault(trait, [])
            taken.append(supply(trait) if len(taken) < MOST_TRIES else None)
        return result

    def _settle(self, person_id: str, use: str, result: Mapping[str, Any], live: bool) -> str | None:
        """Logs the try, and returns why it is refused."""
        verdict: Verdict = result["verdict"]
        with self._store.transaction():
            person, record = self._store.people.get(person_id), self._store.people.record(person_id)
            refusal = verdict.reason
            if verdict.outcome is Outcome.ACCEPT:
                if not (person and record and digest(record) == result["basis"]) or person.damaged:
                    refusal = "the record was revoked or replaced meanwhile"
                else:
                    clock = self._door.clock
                    refusal = rules.refusal(person, self._store.rules.read(), clock.now(), clock.zone)
            # A file is a recording by nature. It leaves no replay digest, and teaches the templates nothing.
            if stored := bool(live and not refusal and verdict.record):
                self._store.people.set_record(person_id, verdict.record or b"")
            self._log_try(person_id, use, verdict, refusal, face_demanded=result["face_demanded"])
        if stored:
            self._recognition.refresh(person_id)
        return refusal


@contextmanager
def _from_files(files: Mapping[str, Sequence[Sample]], person: Person) -> Iterator[Supply]:
    left = {trait: list(samples) for trait, samples in files.items()}
    left[FINGERS[0]] = [sample for slot in FINGERS for sample in files.get(slot, ())]
    if not left.get(lead := lead_of(person.traits)):
        raise DoorvaultError(f"only a {lead} can open the vault of {person.name}")

    def supply(trait: str) -> Sample | None:
        """The last picture of a trait serves for later touches too."""
        if not left.get(trait):
            return None
        return left[trait].pop(0) if trait == lead or len(left[trait]) > 1 else left[trait][0]

    yield supply
