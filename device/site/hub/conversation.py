"""The hub's conversation with one door. All that it holds is in memory, and can be lost without harm."""

import math
import secrets
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from device.access.fob_numbers import FobNumber
from device.access.unknown_fobs import UnknownFob
from device.schema.door import DoorState
from device.schema.events import EventDetail, Kind
from device.schema.profile import Person
from device.schema.site import Parcel
from device.site.channel import Envelope, HubEnd, Session, incompatibility
from device.site.hub.door_log import take_events
from device.site.hub.enrolments import take_enrolment
from device.site.hub.merge import Offer
from device.site.hub.notices import apply_notices
from device.site.hub.outbox import Outbox
from device.site.hub.views import Views
from device.site.messages import (
    CONNECTED_SECONDS,
    PERSON,
    Change,
    Command,
    Frame,
    HeldItem,
    InventoryPage,
    OfferedPerson,
    Rejected,
    Report,
    SeenFob,
    Update,
    unpack,
)
from device.store.site import SiteDoor
from device.store.store import Store

RESEND_SECONDS = 2.0
DIGEST_SECONDS = 600.0
KEEP_CONTACT_SECONDS = 600.0
MOST_ITEMS = 200_000
EVENTS_AN_HOUR = 20_000
"""Further events wait at the door, so that a stolen one cannot quickly push the others' out of the log."""


@dataclass
class Batch:
    """The changes that were sent last, and are not yet confirmed."""

    revision: int
    changes: list[Change]
    sent: float


@dataclass
class Inventory:
    """The list of a door's items, while it arrives."""

    items: dict[str, HeldItem] = field(default_factory=dict)
    after: str = ""


class Conversation:
    """Hears one door's reports, and says what to send it. Its caller holds the database's mutex."""

    def __init__(self, store: Store, door_id: str, channel: HubEnd, changed: Callable[[Iterable[str]], None]) -> None:
        """`changed` is told the IDs of those whose records this door's reports have changed."""
        self._store, self._outbox, self._changed = store, Outbox(store), changed
        self._door_id, self.channel = door_id, channel
        self._session, self._challenge = Session(), secrets.token_bytes(16)
        self._greet: bytes | None = b""
        """The door's half of the session to offer. The first greeting has none, and only asks the door to call."""
        self._reply_due = False
        self._batch: Batch | None = None
        self._inventory: Inventory | None = None
        self._digest_due = 0.0
        self._settled: list[str] = []
        self._events_taken, self._hour_began = 0, time.monotonic()
        self._uptime = 0.0
        self.heard = -math.inf
        self.state: DoorState | None = None
        self.incompatible: str | None = None
        self.offer = Offer()
        self.unknown_fobs: list[UnknownFob] = []
        self.answers: dict[bytes, str | None] = {}
        self.awaited: set[bytes] = set()

    @property
    def connected(self) -> bool:
        return time.monotonic() - self.heard < CONNECTED_SECONDS

    @property
    def comparing(self) -> bool:
        """Whether the hub has yet to learn what the door holds. Nothing is confirmed until it has."""
        return self._inventory is not None

    @property
    def held_back(self) -> bool:
        """After a restore, a door that is new since gets nothing until an earlier one has told what it knows."""
        awaited = self._store.site.awaited_doors()
        return bool(awaited) and self._door_id not in awaited

    def reconnected(self) -> None:
        """Whatever was on its way may be lost."""
        self._batch, self._greet = None, b""

    def hear(self, envelope: Envelope) -> None:
        frame = self.channel.open(envelope)
        begins = frame.hub_session == self._challenge
        if begins:
            self._session, self._challenge = Session(frame.door_session, self._challenge), secrets.token_bytes(16)
            self._batch, self._inventory, self._digest_due, self._greet = None, None, 0.0, None
        elif not self._session.holds(frame):
            self._greet = frame.door_session
            return
        if frame.count <= self._session.heard:
            raise Rejected("a message that was heard before")
        self._session.heard, self._reply_due = frame.count, True
        self.incompatible = incompatibility(frame, theirs="the door", ours="the hub")
        try:
            with self._store.transaction():
                self._take(frame, begins)
        except BaseException:
            self._session = Session()  # What is in memory may now be ahead of the store.
            raise
        self.heard = time.monotonic()

    def parcels(self, views: Callable[[], Views]) -> list[Parcel]:
        parcels = []
        if self._greet is not None:
            parcels.append(self._parcel(Session(self._greet, self._challenge).frame(None)))
            self._greet = None
        if self._session.hub and self.connected and (self._reply_due or self._changes_due()):
            with self._store.transaction():
                parcels.append(self._parcel(self._session.frame(self._update(views))))
            self._reply_due = False
        return parcels

    def command(self, command: Command) -> Parcel:
        """Seals a command, whose deadline is given in seconds from now."""
        self.awaited.add(command.id)
        # The report's own delay makes this estimate of the door's uptime too low, which only shortens the time.
        deadline = self._uptime + time.monotonic() - self.heard + command.deadline
        frame = self._session.frame(Update(command=command.changed(deadline=deadline)))
        return self._parcel(frame).changed(queued=False)

    def _door(self) -> SiteDoor:
        if door := self._store.site.door(self._door_id):
            return door
        raise Rejected("a message of a door that has been expelled")

    def _take(self, frame: Frame, begins: bool) -> None:
        stored = self._door()
        door = self._in_contact(stored, frame)
        if not self.incompatible:
            door = self._take_report(door, unpack(Report, frame.body or b""), begins)
        if door != stored:
            self._store.site.save_door(door.changed(last_contact=time.time()))

    def _in_contact(self, door: SiteDoor, frame: Frame) -> SiteDoor:
        if door.silent:
            self._store.audit.append(Kind.DOOR_BACK, detail=EventDetail(door=door.name))
        if abs(time.time() - (door.last_contact or 0)) > KEEP_CONTACT_SECONDS:
            door = door.changed(last_contact=time.time())
        return door.changed(silent=False, version=frame.release)

    def _take_report(self, door: SiteDoor, report: Report, begins: bool) -> SiteDoor:
        self.state, self._uptime = report.state, report.uptime
        self.unknown_fobs = list(map(_unknown_fob, report.unknown_fobs))
        self.answers |= {command: refusal for command, refusal in report.answers if command in self.awaited}
        if door.stage != "member":
            door = door.changed(stage="merging" if report.own_people else "member")
        if door.stage == "merging":
            self.offer = (Offer() if begins else self.offer).with_page(report.offer)
        else:
            self.offer, door = Offer(), self._keep_in_step(door, report)
        # The events come last, as they may be those of someone whom this report has enrolled.
        if report.events and self._takes_events():
            self._events_taken += len(report.events.events) + 1
            door = take_events(self._store, door, report.events)
        return door

    def _keep_in_step(self, door: SiteDoor, report: Report) -> SiteDoor:
        if self._batch and report.revision == self._batch.revision:
            self._outbox.confirm(door.id, self._batch.changes)
            self._batch = None
        if not self._inventory and self._disagrees(door, report):
            self._inventory = Inventory()
        elif self._inventory and report.inventory and report.inventory.after == self._inventory.after:
            door = self._take_inventory(door, self._inventory, report.inventory, report.revision)
        if not self._inventory and door.id in self._store.site.awaited_doors():
            self._store.site.await_doors([])
        if report.enrolled and not self._inventory and self._takes_events():
            self._events_taken += 1  # One that is declined is logged.
            self._take_enrolment(door, report.enrolled)
        return door

    def _disagrees(self, door: SiteDoor, report: Report) -> bool:
        """A revision beyond the hub's own means that the hub has been restored from a backup."""
        if report.revision > door.revision or door.revision == 0:
            return True
        if report.digest and self._outbox.first_priority(door.id) is None:
            self._digest_due = time.monotonic() + DIGEST_SECONDS
            return report.digest != self._outbox.digest(door.id)
        return False

    def _take_inventory(self, door: SiteDoor, inventory: Inventory, page: InventoryPage, revision: int) -> SiteDoor:
        inventory.items |= {one.item: one for one in page.items}
        inventory.after = page.items[-1].item if page.items else inventory.after
        if len(inventory.items) > MOST_ITEMS:
            raise Rejected(f"an inventory of over {MOST_ITEMS} items")
        if not page.last:
            return door
        self._changed(apply_notices(self._store, door, (one.notice for one in inventory.items.values() if one.notice)))
        self._outbox.reconcile(door, inventory.items)
        self._inventory, self._batch = None, None
        return door.changed(revision=max(door.revision, revision, 1))

    def _take_enrolment(self, door: SiteDoor, offered: OfferedPerson) -> None:
        person_id = unpack(Person, offered.profile).id[:32]
        take_enrolment(self._store, door, offered)
        self._outbox.send_afresh(door, PERSON + person_id)
        self._settled.append(person_id)
        self._changed([person_id])
        self._batch = None

    def _changes_due(self) -> bool:
        """One batch is on its way at a time. It is sent again if the door has reported since without confirming it."""
        if self.incompatible or self._inventory:
            return False
        waiting = self._batch and self.heard < self._batch.sent + RESEND_SECONDS
        return not waiting and self._outbox.first_priority(self._door_id) is not None and not self.held_back

    def _update(self, views: Callable[[], Views]) -> Update:
        door = self._door()
        if self.incompatible:
            return Update()
        update = Update(name=door.name, events_after=door.log if self._takes_events() else None, settled=self._settled)
        self._settled = []
        if door.stage == "merging":
            return update.changed(offer_after=None if self.offer.whole else self.offer.after)
        if self._inventory:
            return update.changed(inventory_after=self._inventory.after, notices_after=door.revision)
        if not self._changes_due():
            idle = self._outbox.first_priority(door.id) is None
            return update.changed(wants_digest=idle and time.monotonic() >= self._digest_due)
        self._store.site.save_door(door := door.changed(revision=door.revision + 1))
        self._batch = Batch(door.revision, self._outbox.next_changes(door, views()), time.monotonic())
        return update.changed(revision=door.revision, changes=self._batch.changes)

    def _takes_events(self) -> bool:
        if time.monotonic() - self._hour_began > 3600:
            self._events_taken, self._hour_began = 0, time.monotonic()
        return self._events_taken < EVENTS_AN_HOUR

    def _parcel(self, frame: Frame) -> Parcel:
        return Parcel(door_id=self._door_id, envelope=self.channel.seal(frame))


def _unknown_fob(seen: SeenFob) -> UnknownFob:
    number = FobNumber(None if seen.value is None else int(seen.value), seen.characters)
    return UnknownFob(number, time.monotonic() - seen.seconds_ago, forgive=lambda: None, id=seen.id)
