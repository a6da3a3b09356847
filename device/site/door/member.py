"""A joined door's conversation with its hub. All that it holds is in memory, and can be lost without harm."""

import logging
import math
import secrets
import time
from collections.abc import Iterable
from typing import Protocol

from device.access.unknown_fobs import UnknownFob
from device.errors import DoorvaultError
from device.schema.door import DoorState
from device.schema.site import BrokerAccess, Parcel
from device.site.channel import DoorEnd, Envelope, Session, incompatibility
from device.site.door.pages import event_page, inventory_page, offer_page
from device.site.door.replica import Replica
from device.site.messages import (
    CONNECTED_SECONDS,
    HEARTBEAT_SECONDS,
    Command,
    Frame,
    Rejected,
    Report,
    SeenFob,
    Update,
    unpack,
)
from device.store.site import Membership
from device.store.store import Store

CALL_SECONDS = 1.0
"""How often the door calls while it has no session."""
CUT_OFF_SECONDS = 30.0
CUT_OFF = "the hub cannot be reached, so this door goes by what it last knew, and may let in someone since revoked"

log = logging.getLogger(__name__)


class LocalDoor(Protocol):
    """The door that the hub's messages are for."""

    def state(self) -> DoorState: ...

    def unknown_fobs(self) -> list[UnknownFob]: ...

    def obey(self, command: Command) -> None:
        """Raises DoorvaultError if the door's own rules refuse the command."""

    def changed(self, people: Iterable[str]) -> None:
        """The rules, and the records of these people, have changed in the store."""


class Member:
    """Hears the hub's updates, and says what to report. Its caller holds the database's mutex."""

    def __init__(self, store: Store, membership: Membership, door: LocalDoor) -> None:
        self._store, self._membership, self._door = store, membership, door
        self._replica, self._channel = Replica(store), DoorEnd(membership)
        self._session = Session(door=secrets.token_bytes(16))
        self._past_sessions: set[bytes] = set()
        self._request: Update | None = None
        """The hub's last update, until it has been answered."""
        self._report_due, self._reported = True, -math.inf
        self._commands: dict[bytes, float] = {}
        """The deadlines of the commands that were heard, so that none is obeyed twice."""
        self._answers: list[tuple[bytes, str | None]] = []
        self._started, self._heard = time.monotonic(), -math.inf
        self._incompatible: str | None = None

    @property
    def connected(self) -> bool:
        return time.monotonic() - self._heard < CONNECTED_SECONDS and not self._incompatible

    @property
    def last_contact(self) -> float | None:
        return time.time() - (time.monotonic() - self._heard) if self._heard > self._started else None

    def trouble(self) -> str | None:
        """The cause of the door's alarm about its hub, or None."""
        cut_off = time.monotonic() - max(self._heard, self._started) > CUT_OFF_SECONDS
        return CUT_OFF if cut_off else self._incompatible

    def access(self) -> BrokerAccess:
        invitation = self._membership.invitation
        return BrokerAccess(
            site_id=invitation.site_id,
            broker=invitation.broker,
            door_id=invitation.door_id,
            passwords=self._channel.passwords,
        )

    def exchange(self, envelopes: Iterable[bytes], reconnected: bool) -> list[Parcel]:
        if reconnected:  # Whatever was on its way may be lost, and a new session has the hub send it again at once.
            self._session, self._request, self._report_due = Session(door=secrets.token_bytes(16)), None, True
            self._past_sessions.clear()
        for envelope in envelopes:
            try:
                self._hear(self._channel.open(unpack(Envelope, envelope)))
            except Rejected as error:
                log.debug("ignored %s", error)
        if not (report := self._report()):
            return []
        self._request, self._report_due, self._reported, self._answers = None, False, time.monotonic(), []
        envelope = self._channel.seal(self._session.frame(report))
        return [Parcel(door_id=self._membership.invitation.door_id, envelope=envelope)]

    def _hear(self, frame: Frame) -> None:
        if frame.body is None:
            self._greeted(frame)
            return
        if not self._session.holds(frame):
            raise Rejected("a message of another session")
        self._incompatible = incompatibility(frame, theirs="the hub", ours="this door")
        update = Update() if self._incompatible else unpack(Update, frame.body)
        if update.command:  # A command takes a faster way than updates, so its count says nothing.
            self._obey(update.command)
        elif frame.count > self._session.heard:
            self._session.heard, self._heard, self._request = frame.count, time.monotonic(), update
            self._apply(update)

    def _greeted(self, frame: Frame) -> None:
        if frame.door_session == self._session.door and frame.hub_session not in self._past_sessions:
            self._past_sessions.add(frame.hub_session)
            self._session, self._request, self._report_due = Session(frame.door_session, frame.hub_session), None, True
        self._report_due |= not frame.door_session

    def _apply(self, update: Update) -> None:
        if update.settled or update.changes:
            with self._store.transaction():
                for person_id in update.settled:
                    self._replica.settle(person_id)
                changed = self._replica.apply(update.revision, update.name, update.changes)
            self._door.changed(changed)
            self._report_due = True

    def _obey(self, command: Command) -> None:
        now = _uptime()
        self._commands = {heard: deadline for heard, deadline in self._commands.items() if deadline >= now}
        if command.id in self._commands or now > command.deadline:
            raise Rejected("a command that has expired, or was heard before")
        self._commands[command.id], self._report_due = command.deadline, True
        try:
            self._door.obey(command)
            self._answers.append((command.id, None))
        except DoorvaultError as error:
            self._answers.append((command.id, str(error)))

    def _report(self) -> Report | None:
        """None if no heartbeat is due and there is nothing new to say."""
        request, store = self._request or Update(), self._store
        asked: dict[str, object] = {
            "events": request.events_after and event_page(store, self._membership, request.events_after),
            "enrolled": self._replica.next_enrolment() if request.events_after else None,
            "digest": self._replica.digest() if request.wants_digest else None,
        }
        if request.inventory_after is not None:
            asked["inventory"] = inventory_page(store, request.inventory_after, request.notices_after)
        if request.offer_after is not None:
            asked["offer"] = offer_page(store, request.offer_after)
        interval = HEARTBEAT_SECONDS if self._session.hub else CALL_SECONDS
        if not (self._report_due or any(asked.values()) or time.monotonic() - self._reported > interval):
            return None
        report = Report(
            revision=self._replica.revision,
            uptime=_uptime(),
            state=self._door.state(),
            own_people=sum(not one.visit for one in self._replica.own_people()),
            answers=self._answers,
        )
        return report.changed(unknown_fobs=list(map(_seen, self._door.unknown_fobs())), **asked)


def _seen(fob: UnknownFob) -> SeenFob:
    value = None if fob.number.value is None else str(fob.number.value)
    return SeenFob(id=fob.id, value=value, characters=fob.number.characters, seconds_ago=time.monotonic() - fob.at)


def _uptime() -> float:
    """Unlike time.monotonic, this goes on counting while a terminal sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)
