"""What a hub and a door say to each other.

A later release may add fields, which an earlier one ignores. If ignoring one could let someone in, that release raises
OLDEST_PROTOCOL, and the two then exchange nothing but their versions. `Frame` and the envelope never change.
"""

import hashlib
from collections.abc import Iterable
from typing import Annotated, TypeVar

import msgpack
from pydantic import Field

from device.errors import DoorvaultError
from device.rpc.operations import Role
from device.schema.door import DoorState
from device.schema.message import Secret
from device.schema.site import DoorOrder
from device.store.site import LogPosition

PROTOCOL = 1
OLDEST_PROTOCOL = 1
"""The oldest protocol that this release works with."""
HEARTBEAT_SECONDS = 3.0
CONNECTED_SECONDS = 10.0
"""The other side counts as connected for this long after its last message."""
PAGE_BYTES = 300_000
"""A list is sent in pages of about this size. With one more record, a message stays under NATS's limit of 1 MB."""

PERSON, RULE, ACCOUNTS = "person ", "rule ", "accounts"
"""An item is what is replicated as one piece. Its name is PERSON and an ID, RULE and a rule's name, or ACCOUNTS."""
GONE, REVOKED = b"gone", b"revoked"
"""The versions of an item that the door is not to hold, and of a person who has been erased for good."""

Item = Annotated[str, Field(max_length=100)]
Version = Annotated[bytes, Field(max_length=16)]
Revision = Annotated[int, Field(ge=0, lt=2**62)]
Body = TypeVar("Body", bound=Secret)


class Rejected(DoorvaultError):
    """A message was forged, altered or malformed. It changes nothing."""


class Frame(Secret):
    """The header of every message. Each side chooses one half of the session, so no older message fits it."""

    release: str = Field(max_length=40, pattern=r"^[\w.+!-]+$")
    protocol: int
    oldest_protocol: int
    door_session: Version
    hub_session: Version
    count: Revision
    """Rises with each message of the session."""
    body: bytes | None
    """None in the hub's greeting, which offers its half of a new session."""


class Change(Secret):
    """An item as it now is, for one door."""

    item: Item
    version: Version
    value: bytes | None = None
    enrolment: Version = b""
    """The version of the person's record. Empty if they have none."""
    record: bytes | None = None
    """Left out if the door has confirmed this enrolment before."""
    notice: bytes = b""
    """Only the hub can read it. The door keeps it, and hands it back if the hub has been restored from a backup."""


class HeldItem(Secret):
    """An item that a door holds."""

    item: Item
    version: Version
    enrolment: Version = b""
    notice: bytes = b""


class InventoryPage(Secret):
    """Part of the list of all that a door holds, in order of the items' names."""

    after: Item
    items: list[HeldItem]
    last: bool


class OfferedPerson(Secret):
    """A person whom a door has enrolled itself."""

    profile: bytes
    record: bytes | None
    replaces: Version = b""
    """The hub's enrolment that the door held before."""


class OfferPage(Secret):
    """Part of the people and the rules that a door had before it joined."""

    after: Item
    people: list[OfferedPerson]
    groups: dict[str, tuple[str, str]]
    """The name and the hours of each, by ID."""
    holidays: dict[str, str]
    last: bool


class DoorEvent(Secret):
    """An event from a door's log."""

    seq: Revision
    time: float = Field(ge=0, lt=2**33)
    kind: str = Field(pattern=r"^[a-z0-9-]{1,40}$")
    detail: str = Field(max_length=50_000)
    person: Item | None


class EventPage(Secret):
    """The events that follow `after` in a door's log."""

    after: LogPosition
    events: list[DoorEvent]
    end: LogPosition
    fault: str | None = Field(default=None, max_length=200)
    """Set if the door found its own chain broken here."""


class SeenFob(Secret):
    """An unknown fob that was held to the door's reader, which the hub's administrator may want to issue."""

    id: Item
    value: str | None = Field(pattern=r"^[0-9]{1,300}$")
    characters: str = Field(pattern=r"^[0-9A-Z]*$")
    seconds_ago: float = Field(ge=0, le=3600)


class Command(Secret):
    """An order, with who gave it."""

    id: Version
    order: DoorOrder
    account: str | None
    role: Role
    deadline: float
    """By the door's own uptime, so that the two clocks need not agree."""


class Update(Secret):
    """From the hub: changes or a command, and what it wants to hear next."""

    name: str = ""
    revision: Revision = 0
    changes: list[Change] = Field(default_factory=list)
    command: Command | None = None
    events_after: LogPosition | None = None
    inventory_after: Item | None = None
    notices_after: Revision = 0
    """The inventory is to include the notices of all later revisions."""
    offer_after: Item | None = None
    wants_digest: bool = False
    settled: list[Item] = Field(default_factory=list)
    """The IDs of those whose enrolment at this door the hub has taken or declined."""


class Report(Secret):
    """From a door: how far it has got, its state, and what the hub asked for."""

    revision: Revision
    uptime: float = Field(allow_inf_nan=False)
    state: DoorState
    own_people: Revision = 0
    """How many people wait to be merged."""
    unknown_fobs: list[SeenFob] = Field(default_factory=list, max_length=20)
    events: EventPage | None = None
    inventory: InventoryPage | None = None
    offer: OfferPage | None = None
    digest: bytes | None = None
    enrolled: OfferedPerson | None = None
    answers: list[tuple[Version, str | None]] = Field(default_factory=list)
    """The IDs of commands, each with why it was refused, or with None if it was carried out."""


def pack(message: Secret) -> bytes:
    return msgpack.packb(message.model_dump())


def unpack(kind: type[Body], packed: bytes) -> Body:
    try:
        return kind.model_validate(msgpack.unpackb(packed))
    except (ValueError, TypeError, msgpack.UnpackException):
        raise Rejected(f"a malformed {kind.__name__}") from None


def digest_of(items: Iterable[tuple[str, bytes]]) -> bytes:
    """One hash of these names and versions."""
    return hashlib.sha256(msgpack.packb(sorted(items))).digest()
