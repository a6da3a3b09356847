"""Takes a door's events into the hub's log, and checks that the copy is whole."""

import math

from pydantic import ValidationError

from device.schema.events import EventDetail, Kind, VerifiedLog
from device.site.messages import DoorEvent, EventPage
from device.store.audit import BATCH, LogBroken
from device.store.log_reader import Search
from device.store.site import SiteDoor
from device.store.store import Store

FRESH_STARTS = (Kind.SITE_JOINED, Kind.RESTORED)
"""The events at which a door's numbers may jump: a new door took its name, or its log went back to a backup's."""


def take_events(store: Store, door: SiteDoor, page: EventPage) -> SiteDoor:
    """Returns the door with its new position. Both are stored in one transaction, so no event is lost or doubled."""
    if page.after != door.log:
        return door
    if page.fault:
        store.audit.append(Kind.DOOR_LOG_BROKEN, detail=EventDetail(door=door.name, reason=page.fault))
    for event in page.events:
        person = store.people.get(event.person or "")
        if person and event.kind == Kind.GRANTED and door.name in person.doors:
            store.people.count_use(person.id)
        kind = Kind.DOOR_LOG_BROKEN if event.kind == Kind.LOG_DAMAGED else event.kind  # The hub's chain is sound.
        detail = _detail(event).changed(door=door.name, door_seq=event.seq)
        store.audit.append(kind, person.id if person else None, detail, event.time)
    return door.changed(log=page.end)


def withdraw_used_codes(store: Store) -> None:
    """Each door counts only its own entries, so the hub ends a visitor's code once they add up to its uses."""
    for visitor in store.people.visitors():
        if visitor.code and visitor.visit and store.people.uses(visitor.id) >= (visitor.visit.uses or math.inf):
            store.people.put(visitor.changed(code=None, code_digits=0))
            store.audit.append(Kind.CODE_WITHDRAWN, visitor.id, EventDetail(reason="the visitor has used it up"))


def verify_copy(store: Store, door: SiteDoor) -> VerifiedLog:
    """Checks the hub's chain, and that it has each of the door's events once and in order.

    The door checked each event against its own chain as it sent it. Raises LogBroken at the first fault.
    """
    store.audit.verify()
    first, last, after = None, 0, 0
    while events := list(Search(store.database, after=after, door=door.name).oldest(BATCH)):
        for event in events:
            if event.kind == Kind.DOOR_LOG_BROKEN:
                raise LogBroken(f"the log of {door.name} is broken: {event.detail.reason}")
            if (seq := event.detail.door_seq) is None:
                continue
            if first is not None and seq != last + 1 and event.kind not in FRESH_STARTS:
                raise LogBroken(f"in the log of {door.name}, event {seq} follows event {last}")
            first, last = seq if first is None or event.kind in FRESH_STARTS else first, seq
        after = events[-1].seq
    return VerifiedLog(first=first or 1, last=last, link=door.log.link.hex())


def _detail(event: DoorEvent) -> EventDetail:
    """Only what the hub is sure to read back is kept, so that no door can make the log unreadable."""
    try:
        sent = EventDetail.model_validate_json(event.detail)
        return EventDetail.model_validate_json(
            sent.model_dump_json(include=set(EventDetail.model_fields), exclude_unset=True)
        )
    except ValidationError:
        return EventDetail(reason="the hub cannot read this event's details")
