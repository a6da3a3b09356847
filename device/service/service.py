"""The acts. Each public method is one, takes and returns only what the wire can carry, and is safe on any thread."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from device.errors import DoorvaultError
from device.recognition.record import DURESS, DURESS_SLOT, PROOF, Record, lead_of
from device.service.backup_acts import BackupActs
from device.service.browse_acts import BrowseActs
from device.service.guide_acts import GuideActs
from device.service.live import Desk
from device.service.lock_acts import LockActs
from device.service.log_acts import LogActs
from device.service.newcomers import newcomer, starting_groups
from device.service.person_acts import PersonActs, Terms
from device.service.policy_acts import PolicyActs
from device.service.ports import Doorway, Recognition, Sensors
from device.service.roster_acts import RosterActs
from device.service.rule_acts import RuleActs
from device.service.sealing import MOST_SAMPLES, TRAITS, about, check_counts, read_sealing
from device.service.terminal_acts import TerminalActs
from device.store import names
from device.store.people import Person
from device.store.store import Store

if TYPE_CHECKING:
    from device.traits.base import Sample


class Service(
    PersonActs, RuleActs, LockActs, RosterActs, BrowseActs, LogActs, GuideActs, BackupActs, PolicyActs, TerminalActs
):
    def __init__(self, store: Store, recognition: Recognition, sensors: Sensors, door: Doorway) -> None:
        super().__init__(store, recognition, door)
        self._desk = Desk(sensors)

    def status(self) -> dict[str, Any]:
        return self._door.status()

    def reload(self) -> None:
        """Takes up face models that were installed after the daemon started."""
        self._recognition.reload()

    def enrol(
        self,
        name: str,
        samples: Mapping[str, Sequence[Sample]],
        replace: bool = False,
        terms: Terms | None = None,
        sealing: Mapping[str, str] | None = None,
    ) -> dict[str, Any]:
        """Adds the person if they are new. Nothing is stored unless all of it succeeds.

        With touches of an enrolled finger as "proof", whatever is not given stays, and so does the secret.
        """
        samples = {trait: taken for trait, taken in samples.items() if taken}
        check_counts(samples)
        with self._enrolling:
            known = self._enrollable(name, replace)
            person = self._foresee(known or newcomer(self._store, name), terms, sealing)
            keeping = self._store.people.record(person.id) if PROOF in samples else None
            if PROOF in samples and not keeping:
                raise DoorvaultError(f"{person.name} is not enrolled, so there is nothing to keep")
            sealed = read_sealing(sealing)
            _require_pin([*(person.traits if keeping else ()), *samples], person.pin and bool(keeping), sealed)
            if keeping:
                self._prove(person, samples, sealed.get("pin"))
            record = self._recognition.enrol(person.id, samples, keeping, sealed)
            if isinstance(record, str):
                owner, lead = self._store.people.get(record), lead_of(samples)
                whose = owner.name if owner else "someone else"
                raise DoorvaultError(f"this {lead if lead in TRAITS else 'finger'} is already enrolled, for {whose}")
            with self._store.transaction():
                # A group or a roster may have come during the slow part.
                unknown = dataclasses.replace(person, groups=starting_groups(self._store))
                current = self._store.people.get(person.id) if known else unknown
                if current is None:
                    raise DoorvaultError(f"{person.name} was revoked during the enrolment")
                if keeping and current.traits != person.traits:
                    raise DoorvaultError(f"the record of {person.name} was changed during the enrolment")
                made = Record.unpack(record)
                traits = sorted(made.parts, key=lambda trait: (trait != made.lead, TRAITS.index(trait)))
                enrolled = dataclasses.replace(current, traits=traits, pin=made.pin, vault=made.lock.salt.hex())
                person = self._with_terms(enrolled, terms)
                self._store.people.save(person)
                self._store.people.set_record(person.id, record)
                self._log("enrolled", person.id, traits=traits, replaced=bool(current.traits))
                self._log_terms(person, terms)
            self._recognition.refresh(person.id)
        dropped = [*(trait for trait in current.traits if trait not in traits), *["PIN"] * (current.pin > made.pin)]
        return (self._describe(person) if known else self._describe_new(person)) | {"dropped": dropped}

    def begin_sitting(
        self, name: str, replace: bool = False, terms: Terms | None = None, sealing: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        """Starts an enrolment at the sensors. They are lost to the door until `end_sitting` or an idle minute."""
        known = self._enrollable(name, replace)
        self._foresee(known or newcomer(self._store, name), terms, sealing)
        self._log("enrolling")
        sitting = self._sit(name, replace, terms, known.id if known else None)
        sitting.sealing, sitting.lead = sealing, lead_of(known.traits if known else ())
        return {"token": sitting.token, "traits": sitting.traits, "lead": sitting.lead}

    def capture(self, token: str, trait: str) -> dict[str, int]:
        """Takes one sample. Unusable carries advice, and the step can be repeated."""
        with self._desk.step(token) as sitting:
            if trait not in (*TRAITS, DURESS, PROOF) or len(sitting.samples.get(trait, ())) >= MOST_SAMPLES:
                raise DoorvaultError(f"no further {trait} sample can be taken")
            source = {PROOF: sitting.lead, DURESS: DURESS_SLOT}.get(trait, trait)
            sample = self._desk.sensors.capture(source)
            sitting.appraisal = self._recognition.check(source, sample)
            sitting.samples.setdefault(trait, []).append(sample)
            return {"taken": len(sitting.samples[trait]), "needed": sitting.needed(trait)}

    def enrol_sitting(self, token: str) -> dict[str, Any]:
        """Enrols from what was captured. After Unusable, more can be captured and this tried again."""
        with self._desk.step(token) as sitting:
            known = self._store.people.named(sitting.name)
            if sitting.person_id and sitting.person_id != (known and known.id):
                raise DoorvaultError(f"{sitting.name} was revoked or renamed during the enrolment")
            return self.enrol(sitting.name, sitting.samples, sitting.replace, sitting.terms, sitting.sealing)

    def end_sitting(self, token: str) -> None:
        self._desk.end(token)

    def _foresee(self, person: Person, terms: Terms | None, sealing: Mapping[str, str] | None) -> Person:
        """Names a slip before the slow part."""
        self._with_terms(dataclasses.replace(person, pin=bool(read_sealing(sealing).get("new_pin"))), terms)
        return person

    def _enrollable(self, name: str, replace: bool) -> Person | None:
        person = self._store.people.named(names.clean(name))
        if person and person.traits and not replace:
            raise DoorvaultError(
                f"{person.name} is already enrolled; add --keep to change their record, or --replace to enrol them "
                "afresh, with a new secret"
            )
        return person


def _require_pin(traits: Sequence[str], keeps_pin: bool, sealing: Mapping[str, Any]) -> None:
    """A palm can be photographed, so a vault that no finger opens needs a PIN too."""
    lead = lead_of([trait for trait in traits if trait in TRAITS and about(trait).opens])
    if lead != "finger" and not sealing.get("new_pin", keeps_pin):
        raise DoorvaultError(
            f"a {lead} in place of a finger needs a PIN too, as a photograph could pass for it; "
            "enrol with a PIN and a member number (--pin --member NUMBER)"
        )


ACTS = tuple(name for name in dir(Service) if not name.startswith("_") and name not in ("for_user", "leave"))
