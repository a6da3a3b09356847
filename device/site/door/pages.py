"""The long lists that a door sends to its hub, a page at a time."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from device.schema.events import Kind
from device.schema.profile import Person
from device.site.door.replica import Replica
from device.site.messages import PAGE_BYTES, DoorEvent, EventPage, InventoryPage, OfferedPerson, OfferPage, pack
from device.store.audit import ChainedEvent
from device.store.keys.derived import Damaged
from device.store.log_reader import Search
from device.store.site import LogPosition, Membership
from device.store.store import Store

T = TypeVar("T")

EVENTS_A_PAGE = 200
ENTRY_BYTES = 150
"""About what an entry of a list takes beside its contents."""


def event_page(store: Store, membership: Membership, after: LogPosition) -> EventPage | None:
    """The events that the hub lacks, each checked against the door's chain. None if there are none."""
    seq, fault = _resume_after(store, membership, after)
    chained, _ = _one_page(store.audit.chained(seq, EVENTS_A_PAGE), lambda event: len(event.detail))
    if not chained:
        return None
    events = [event for event in map(_sendable, chained) if event]
    fault = fault or next((event.fault for event in chained if event.fault), None)
    end = LogPosition(seq=chained[-1].seq, link=chained[-1].link if isinstance(chained[-1].link, bytes) else b"")
    return EventPage(after=after, events=events, end=end, fault=fault and fault[:200])


def inventory_page(store: Store, after: str, notices_after: int) -> InventoryPage:
    later = (one for one in Replica(store).inventory(notices_after) if one.item > after)
    items, last = _one_page(later, lambda one: len(one.notice))
    return InventoryPage(after=after, items=items, last=last)


def offer_page(store: Store, after: str) -> OfferPage:
    """The door's own people. Visitors and damaged profiles are not carried over."""
    later = sorted(
        (one for one in store.people.everyone() if one.id > after and not one.damaged), key=lambda one: one.id
    )
    people, last = _one_page(
        (_offered(store, one) for one in later if not one.visit), lambda one: len(one.profile) + len(one.record or b"")
    )
    rules = store.rules.read()
    groups = {group_id: (group.name, str(group.hours)) for group_id, group in rules.groups.items()}
    return OfferPage(after=after, people=people, groups=groups, holidays=dict(rules.holidays or {}), last=last)


def _resume_after(store: Store, membership: Membership, position: LogPosition) -> tuple[int, str | None]:
    """The event after which to go on, and what is wrong if the hub's last event is no longer in the door's log."""
    if not position.seq:
        return membership.joined_after, None
    if store.audit.link(position.seq) == position.link:
        return position.seq, None
    head = store.audit.head()
    if position.seq < head.base:
        return head.base, f"events {position.seq + 1} to {head.base} were deleted before the hub had them"
    if restored := Search(store.database, [Kind.RESTORED]).latest():
        return restored.seq - 1, None
    return min(position.seq, head.last) - 1, f"event {position.seq} is no longer the one that the hub was sent"


def _sendable(event: ChainedEvent) -> DoorEvent | None:
    """None for an event that is too damaged to send. Its fault is sent instead."""
    with suppress(ValueError):
        return DoorEvent(seq=event.seq, time=event.time, kind=event.kind, detail=event.detail, person=event.person)
    return None


def _offered(store: Store, person: Person) -> OfferedPerson:
    try:
        return OfferedPerson(profile=pack(person), record=store.people.record(person.id))
    except Damaged:
        return OfferedPerson(profile=pack(person), record=None)


def _one_page(entries: Iterable[T], size_of: Callable[[T], int]) -> tuple[list[T], bool]:
    """As many entries as fill a page, and whether they are the last."""
    page, size = list[T](), 0
    for entry in entries:
        if size > PAGE_BYTES // 2:
            return page, False
        page.append(entry)
        size += size_of(entry) + ENTRY_BYTES
    return page, True
