"""Takes in the people whom doors have enrolled. Nothing that a door sends is trusted until it is checked here."""

import re

from device import names
from device.access.hours import parse_date
from device.errors import DoorvaultError
from device.recognition.record import Record
from device.schema.events import EventDetail, Kind
from device.schema.profile import Person
from device.site.hub.views import Views
from device.site.messages import OfferedPerson, unpack
from device.store.site import SiteDoor
from device.store.store import Store


def checked_person(offered: OfferedPerson) -> Person:
    """The offered profile, with only the fields that a door may set."""
    theirs = unpack(Person, offered.profile)
    record = Record.unpack(offered.record) if offered.record else None
    if not re.fullmatch("[0-9a-f]{32}", theirs.id) or (record and record.person != theirs.id):
        raise DoorvaultError("the record is not this person's")
    return Person(
        id=theirs.id,
        name=names.clean(theirs.name),
        added=theirs.added,
        groups=theirs.groups,
        starts=theirs.starts and parse_date(theirs.starts),
        ends=theirs.ends and parse_date(theirs.ends),
        suspended=theirs.suspended,
        member=theirs.member and names.clean(theirs.member, "member number"),
        consent=theirs.consent,
        traits=[trait for trait in theirs.traits if record and trait in record.parts],
        pin=bool(record and record.pin),
        vault=theirs.vault if record else None,
        vault_bits=record.bits if record else None,
    )


def take_enrolment(store: Store, door: SiteDoor, offered: OfferedPerson) -> None:
    """Stores an enrolment that was made at a door, or logs why not."""
    try:
        person = _enrolled(store, door, offered)
    except DoorvaultError as error:
        store.audit.append(Kind.ENROLMENT_DECLINED, detail=EventDetail(door=door.name, reason=str(error)))
        return
    if person and offered.record:
        store.people.save(person)
        store.people.set_record(person.id, offered.record)


def _enrolled(store: Store, door: SiteDoor, offered: OfferedPerson) -> Person | None:
    """The person as the enrolment leaves them, or None if the hub has it already. No error names anyone."""
    views = Views(store)
    if not views.enrols(door.name):
        raise DoorvaultError("this door is not marked for enrolment")
    theirs = checked_person(offered)
    if store.people.is_revoked(theirs.id):
        raise DoorvaultError("the person has been revoked meanwhile")
    present = store.people.get(theirs.id)
    if present and views.enrolment(present) == views.enrolment(theirs):
        return None
    if present and (present.damaged or views.enrolment(present) != offered.replaces):
        raise DoorvaultError("the person's record has been changed at the hub meanwhile; enrol them again")
    person = theirs
    if present:
        person = present.with_record_of(theirs).changed(
            consent=theirs.consent or present.consent, member=present.member or theirs.member
        )
    try:
        store.people.require_distinct(person)
    except DoorvaultError:
        raise DoorvaultError("the hub has someone else with this name or member number; enrol them again") from None
    return person
