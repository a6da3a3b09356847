"""Erases people: on an administrator's word, and visitors when their pass has ended."""

from device.access.trust import Moment
from device.schema.events import EventDetail, Kind
from device.store.store import Store


def erase(store: Store, person_id: str, detail: EventDetail) -> None:
    """Erases the profile and the record, and makes the person's events anonymous."""
    with store.transaction():
        store.people.erase(person_id)
        store.audit.anonymise(person_id)
        store.audit.append(Kind.REVOKED, None, detail)


def erase_past_visitors(store: Store, now: Moment) -> None:
    """An unknown time is the earliest that the present can be, so a pass that has ended by it has surely ended."""
    with store.database.exclusive():
        for visitor in store.people.visitors():
            if visitor.visit and now.time and now.time >= visitor.visit.ends:
                erase(store, visitor.id, EventDetail(reason="the visitor's pass has ended"))
