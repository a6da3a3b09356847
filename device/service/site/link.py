"""The operations for `doorvault site run`. It only carries sealed messages, so it needs no key and sees no name."""

import time
from collections.abc import Callable, Iterable

from device.access.unknown_fobs import UnknownFob
from device.errors import DoorvaultError
from device.rpc.operations import Caller, dispatcher, operation, proxy
from device.schema.door import DoorState, Status
from device.schema.site import BrokerAccess, DoorAction, Exchange
from device.service.base import Host, ServicePart
from device.service.lock import LockOperations
from device.site.door.member import Member
from device.site.hub.conversation import Conversation
from device.site.hub.hub import Hub
from device.site.messages import Command
from device.store.database import StoreFault

NO_SITE = "this is neither a hub nor a joined door; run `doorvault site create` or `doorvault site join`"


class SiteLinkOperations(ServicePart):
    """Passes messages between the link process and this store's side of the site."""

    _access: BrokerAccess | None = None

    @operation("site")
    def access(self) -> BrokerAccess | None:
        """None if this store is no part of a site."""
        with self._store.database.exclusive():
            side = running_side(self._host)
            self._access = side.access() if side else None
        return self._access

    @operation("site")
    def exchange(self, envelopes: list[bytes], reconnected: bool = False) -> Exchange:
        """Takes the messages that have come, and gives those to send."""
        with self._store.database.exclusive():
            if not (side := running_side(self._host)):
                raise DoorvaultError(NO_SITE)
            try:
                parcels = side.exchange(envelopes, reconnected)
            except BaseException:
                self._host.site_side = None  # What it has in memory may be ahead of the store.
                raise
            return Exchange(parcels=parcels, access_changed=side.access() != self._access)


def running_side(host: Host) -> Hub | Member | None:
    """The hub or the member that this process runs, which is made on first use. Hold the database's mutex."""
    if not host.site_side:
        if identity := host.store.site.hub():
            host.site_side = Hub(host.store, identity, ThisDoor(host).changed)
        elif membership := host.store.site.membership():
            host.site_side = Member(host.store, membership, ThisDoor(host))
    return host.site_side


def conversation_with(host: Host, door_id: str) -> Conversation | None:
    """None unless this process runs a hub that the door has joined."""
    return host.site_side.conversations.get(door_id) if isinstance(host.site_side, Hub) else None


def hub_trouble(host: Host) -> str | None:
    """The cause of a joined door's alarm about its hub, or None."""
    with host.store.database.exclusive():
        try:
            side = running_side(host) if host.store.site.membership() else None
        except StoreFault:  # The store has an alarm of its own.
            return None
        except DoorvaultError as error:
            return f"changes from the hub do not reach this door: {error}"
    return side.trouble() if isinstance(side, Member) else None


class ThisDoor:
    """The door that this store belongs to, as its hub works it."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def state(self) -> DoorState:
        lock = LockOperations(self._host, Caller())
        status = {name: value for name, value in vars(lock.status()).items() if name in Status.model_fields}
        return DoorState(**status | vars(lock.mode()))

    def unknown_fobs(self) -> list[UnknownFob]:
        return self._host.unknown_fobs.recent(time.monotonic())

    def obey(self, command: Command) -> None:
        """The door checks the rights of whoever gave the command, as it does for its own console."""
        caller, order = Caller(role=command.role, account=command.account), command.order
        lock = proxy(LockOperations, dispatcher(LockOperations(self._host, caller), caller))
        actions: dict[DoorAction, Callable[[], None]] = {
            "unlock": lambda: lock.unlock(order.seen),
            "hold-open": lambda: lock.hold_open(order.minutes, order.seen),
            "end-hold": lock.end_hold,
            "lock-now": lock.lock_now,
            "lockdown": lock.lock_down,
            "end-lockdown": lambda: lock.end_lockdown(order.seen),
            "acknowledge": lock.acknowledge,
        }
        actions[order.action]()

    def changed(self, people: Iterable[str]) -> None:
        self._host.door.review()
        for person in people:
            self._host.recognition.refresh(person)
