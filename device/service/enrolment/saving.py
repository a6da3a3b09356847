"""Turns a request and its samples into a stored record. Nothing is stored unless all of it succeeds."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from device import names
from device.access.claim import PIN_DIGITS, is_pin
from device.errors import DoorvaultError, Unusable, shown_to_user
from device.recognition.driver import drive
from device.recognition.record import Record
from device.schema.decisions import AttemptOptions, in_words
from device.schema.enrolment import EnrolmentRequest, RecordOptions
from device.schema.events import EventDetail, Kind
from device.schema.people import SavedPerson
from device.schema.profile import Person
from device.schema.samples import FINGER, FINGERS, PROOF, Sample, primary_trait
from device.service.base import ServicePart
from device.service.conflicts import require_unchanged
from device.service.enrolment.traits import TRAITS, about, check_counts
from device.service.joined_door import refuse_if_joined
from device.service.newcomers import newcomer, similar_names, starting_groups
from device.service.person_fields import events_for, with_changes
from device.service.tries import PROOF_USE, PersonalTries, recorded_for
from device.site.door.member import Member
from device.site.door.replica import Replica
from device.worker.recognition import attempting
from firmware_bridge.wiegand import Card

Samples = dict[str, list[Sample]]


class EnrolmentSaver(ServicePart):
    """Checks and saves enrolments, from files and from the sensors alike."""

    def check(self, request: EnrolmentRequest, traits: Collection[str]) -> tuple[Person, RecordOptions]:
        """Names any slip before the slow part. Returns the person, who may be new, and the options for their record."""
        person = self._subject(request)
        self._check_site(person, request)
        if request.keep and not person.traits:
            raise DoorvaultError(f"{person.name} is not enrolled, so there is nothing to keep")
        if person.traits and not (request.replace or request.keep):
            raise DoorvaultError(
                f"{person.name} is already enrolled; add --keep to change their record, or --replace to enrol them "
                "afresh, with a new secret"
            )
        options = _record_options(request, person)
        if options.pin and self._store.people.pin_digest(person.id, options.pin) == person.fob_pin:
            raise DoorvaultError("choose a PIN that differs from their fob's, as the door stores a hash of that one")
        primary = primary_trait(
            [one for one in (*person.traits * request.keep, *traits) if one in TRAITS and about(one).opens]
        )
        if primary != FINGER and not options.pin:
            raise DoorvaultError(
                f"a {primary} in place of a finger needs a PIN too, as a photograph could pass for it; "
                "enrol with a PIN and a member number (--pin --member NUMBER)"
            )
        self._store.people.require_distinct(self._with_changes(person.changed(pin=bool(options.pin)), request))
        return person, options

    def save(self, request: EnrolmentRequest, samples: Samples) -> SavedPerson:
        samples = {trait: taken for trait, taken in samples.items() if taken}
        check_counts(samples)
        with self._host.enrolling:
            person, options = self.check(request, samples)
            with self._proof(request, person, samples) as proof:
                new = {trait: taken for trait, taken in samples.items() if trait != PROOF}
                record = self._recognition.engine.enrol(person.id, new, options, proof)
            if record.duplicate_of:
                owner, primary = self._store.people.get(record.duplicate_of), primary_trait(new)
                what = primary if primary in TRAITS else FINGER
                raise DoorvaultError(f"this {what} is already enrolled, for {owner.name if owner else 'someone else'}")
            saved = self._store_record(request, person, record.packed)
            self._recognition.refresh(person.id)
        return saved

    def check_proof(self, request: EnrolmentRequest, samples: Samples) -> None:
        """Refuses at once if the proof does not open the present record. Saving opens the record again."""
        with self._proof(request, self._subject(request), samples):
            pass

    def _check_site(self, person: Person, request: EnrolmentRequest) -> None:
        """A joined door enrols only if it is marked for that, and only while it is in step with its hub."""
        if not self._store.site.membership():
            return
        replica, link = Replica(self._store), self._host.site_side
        if not replica.enrols:
            refuse_if_joined(self._store, "as it is not marked for enrolment, people are enrolled")
        changed = self._with_changes(person, request).changed(consent=person.consent)
        if request.person_id and changed.changed(member=person.member and changed.member) != person:
            refuse_if_joined(self._store)
        if not (isinstance(link, Member) and link.connected) or replica.is_offered(person.id):
            raise DoorvaultError("this door is not in step with its hub just now, so nobody can be enrolled; try again")

    def _subject(self, request: EnrolmentRequest) -> Person:
        if request.person_id is None:
            return newcomer(self._store, names.clean(request.name))
        if not (person := self._store.people.get(request.person_id)):
            raise DoorvaultError("the person was revoked during the enrolment")
        require_unchanged(self._store, person, request.seen, "enrolment")
        return person

    @contextmanager
    def _proof(self, request: EnrolmentRequest, person: Person, samples: Samples) -> Iterator[int | None]:
        """Opens the present record, if it is to be kept. That is logged and counted like a try for a key."""
        if not request.keep:
            yield None
            return
        tries, primary = PersonalTries(self._host, self._caller), primary_trait(person.traits)
        # A face that is being enrolled anew may help. A finger that is may not, as it could be anybody's.
        files = {trait: taken for trait, taken in samples.items() if trait not in FINGERS}
        with attempting(self._recognition.engine, AttemptOptions(only=person.id, pin=request.pin)) as attempt:
            with tries.one_try(person, PROOF_USE, request.pin):
                decision = drive(attempt, recorded_for(person, files | {primary: samples.get(PROOF, [])}), primary)
                tries.record(person.id, decision.verdict, decision.refusal, EventDetail(use=PROOF_USE))
            if decision.refusal:
                advice = f"use a {primary} that is already enrolled{', and the right PIN' if person.pin else ''}"
                raise Unusable(f"that does not open the present record ({in_words(decision.refusal)}): {advice}")
            yield attempt.number

    def _store_record(self, request: EnrolmentRequest, before: Person, packed: bytes) -> SavedPerson:
        record, created = Record.unpack(packed), request.person_id is None
        traits = sorted(record.parts, key=lambda trait: (trait != record.primary, TRAITS.index(trait)))
        with self._store.transaction():
            # The person, or the door's groups, may have changed during the slow part.
            current = before.changed(groups=starting_groups(self._store)) if created else self._subject(request)
            if request.keep and current.traits != before.traits:
                raise DoorvaultError(f"the record of {before.name} was changed during the enrolment")
            enrolled = current.changed(
                traits=traits, pin=record.pin, vault=record.lock.salt.hex(), vault_bits=record.bits
            )
            self._store.people.save(person := self._with_changes(enrolled, request))
            self._store.people.set_record(person.id, packed)
            detail = EventDetail(traits=tuple(traits), replaced=bool(current.traits))
            self._store.audit.append(Kind.ENROLLED, person.id, self._signed(detail))
            for kind, reason in events_for(request.changes, enrolled, person):
                self._store.audit.append(kind, person.id, self._signed(EventDetail(reason=reason) if reason else None))
            if self._store.site.membership():
                Replica(self._store).offer_enrolment(person.id)
        return SavedPerson(
            **vars(self._person_info(person)),
            created=created,
            similar=similar_names(self._store, person) if created else [],
            dropped=[
                *(trait for trait in current.traits if trait not in traits),
                *["PIN"] * (current.pin > record.pin),
            ],
        )

    def _with_changes(self, person: Person, request: EnrolmentRequest) -> Person:
        return with_changes(person, request.changes, self._store.rules.read().groups, self._caller)


def _record_options(request: EnrolmentRequest, person: Person) -> RecordOptions:
    if not all(is_pin(pin) for pin in (request.pin, request.new_pin) if pin):
        raise DoorvaultError(f"a PIN has {PIN_DIGITS[0]} to {PIN_DIGITS[-1]} digits")
    if (keeps_pin := request.keep and person.pin) and not request.pin:
        raise DoorvaultError(f"{person.name} has a PIN, which is needed too")
    with shown_to_user(ValueError):
        card = Card.parse(request.card) if request.card else None
    pin = request.pin if keeps_pin and request.new_pin is None else request.new_pin
    return RecordOptions(pin=pin or None, card=card, keep_card=request.card is None)
