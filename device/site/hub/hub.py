"""A running hub: takes its doors' messages, and gives those that are due to them."""

import functools
import logging
import time
from collections.abc import Callable, Iterable

from device.errors import whereabouts
from device.schema.events import EventDetail, Kind
from device.schema.site import BrokerAccess, Parcel
from device.site.channel import Envelope, HubEnd, broker_password
from device.site.hub.conversation import Conversation
from device.site.hub.door_log import withdraw_used_codes
from device.site.hub.doors import has_expired
from device.site.hub.outbox import Outbox
from device.site.hub.views import Views, hub_accounts
from device.site.messages import ACCOUNTS, Rejected, unpack
from device.store.database import StoreFault
from device.store.keys.derived import Keys
from device.store.site import HubIdentity, SiteDoor
from device.store.store import Store

SILENT_SECONDS = 60.0
REVIEW_SECONDS = 1.0

log = logging.getLogger(__name__)


class Hub:
    """Holds a conversation with each door that has joined. Its caller holds the database's mutex."""

    def __init__(self, store: Store, identity: HubIdentity, changed: Callable[[Iterable[str]], None]) -> None:
        self._store, self._identity, self._changed = store, identity, changed
        self._outbox = Outbox(store)
        self._started = time.monotonic()
        self._next_review = 0.0
        self._accounts = b""
        self._passwords: dict[str, str] = {}
        self.conversations: dict[str, Conversation] = {}
        self.commands: list[Parcel] = []
        self.review()

    def access(self) -> BrokerAccess:
        hub = self._identity
        return BrokerAccess(
            site_id=hub.site_id,
            broker=hub.broker,
            door_id=None,
            passwords=[hub.password],
            server_key=hub.server_key,
            door_passwords=self._passwords,
        )

    def exchange(self, envelopes: Iterable[bytes], reconnected: bool) -> list[Parcel]:
        for conversation in self.conversations.values() if reconnected else ():
            conversation.reconnected()
        with self._store.transaction():  # One write to the disk serves all doors.
            if time.monotonic() >= self._next_review:
                self.review()
            for envelope in envelopes:
                self._hear(envelope)
            if self._outbox.undistributed():
                self._outbox.distribute()
            parcels, self.commands = self.commands, []
            views = functools.cache(lambda: Views(self._store))
            return parcels + [parcel for one in self.conversations.values() for parcel in one.parcels(views)]

    def review(self) -> None:
        """Notices new, expelled and silent doors, changed accounts, and visitors' codes that are used up."""
        self._next_review = time.monotonic() + REVIEW_SECONDS
        doors = [door for door in self._store.site.doors() if not has_expired(door)]
        self.conversations = {
            door.id: self.conversations.get(door.id) or self._conversation(door, door.public_key)
            for door in doors
            if door.public_key
        }
        self._passwords = {door.id: self._password(door) for door in doors}
        with self._store.transaction():
            if (accounts := hub_accounts(self._store.folder)) != self._accounts:
                self._outbox.note(ACCOUNTS)
                self._accounts = accounts
            withdraw_used_codes(self._store)
            for door in doors:
                self._notice_silence(door)

    def _hear(self, packed: bytes) -> None:
        try:
            envelope = unpack(Envelope, packed)
            with self._store.database.savepoint():
                (self.conversations.get(envelope.door_id) or self._admit(envelope)).hear(envelope)
        except Rejected as error:
            log.debug("ignored %s", error)
        except StoreFault:
            raise
        except Exception as error:  # Whatever one door sends, the others must go on being served.
            log.error("a door's message could not be taken: %s", whereabouts(error))

    def _admit(self, envelope: Envelope) -> Conversation:
        """The first door that proves an invitation takes it, and gets a password of its own for the broker."""
        door = self._store.site.door(envelope.door_id)
        if not door or door.public_key or has_expired(door):
            raise Rejected("a message of a door that is not invited")
        conversation = self._conversation(door, envelope.public_key)
        conversation.channel.open(envelope)
        self._store.site.save_door(door.changed(public_key=envelope.public_key, last_contact=time.time()))
        self._store.audit.append(Kind.DOOR_JOINED, detail=EventDetail(door=door.name))
        self.review()
        return self.conversations[door.id]

    def _conversation(self, door: SiteDoor, public_key: bytes) -> Conversation:
        return Conversation(self._store, door.id, HubEnd(self._identity, door, public_key), self._changed)

    def _password(self, door: SiteDoor) -> str:
        conversation = self.conversations.get(door.id)
        return conversation.channel.door_password if conversation else broker_password(Keys(door.secret))

    def _notice_silence(self, door: SiteDoor) -> None:
        conversation = self.conversations.get(door.id)
        if not conversation or door.silent:
            return
        if (quiet := time.monotonic() - max(conversation.heard, self._started)) > SILENT_SECONDS:
            last_contact = time.time() - quiet if conversation.heard > self._started else door.last_contact
            self._store.site.save_door(door.changed(silent=True, last_contact=last_contact))
            reason = "it has not answered the hub for a minute, so changes do not reach it"
            self._store.audit.append(Kind.DOOR_SILENT, detail=EventDetail(door=door.name, reason=reason))
