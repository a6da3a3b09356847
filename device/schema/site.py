"""A site of many doors, as the command line, the console and the link process see it."""

from typing import Literal

from pydantic import Field

from device.schema.door import DoorState
from device.schema.message import Message, Secret, Seen

DoorAction = Literal["unlock", "hold-open", "end-hold", "lock-now", "lockdown", "end-lockdown", "acknowledge"]
Stage = Literal["invited", "merging", "member"]
"""A door is "merging" while the people whom it had before it joined wait for an owner's go-ahead."""


class Broker(Message):
    """Where a site's NATS servers are, and how they prove who they are."""

    addresses: list[str]
    """Each is HOST:PORT."""
    certificate: str
    """In PEM form: the certificate of the hub's own server, or that of the authority behind a cluster's."""
    listen: str | None = None
    """The HOST:PORT on which the hub runs its own server. None if the site uses a cluster that others run."""


class DoorInfo(Message):
    """One door of a site."""

    name: str
    stage: Stage
    is_hub: bool = False
    connected: bool
    last_contact: str | None
    """In ISO form. None until the door has first been heard from."""
    version: str | None
    behind: int
    """How many changes the door has not confirmed."""
    removals: int
    """How many of those may take access away."""
    enrols: bool
    groups: list[str]
    """The groups that open it."""
    state: DoorState | None
    """Its lock and alarms, while it is connected."""
    problem: str | None
    """What needs an administrator's attention, in a sentence."""


class SiteInfo(Message):
    """The part that this state folder plays in a site."""

    role: Literal["hub", "door"] | None
    name: str | None = None
    hub: str | None = None
    """On a joined door, the hub's address."""
    enrols: bool = True
    """Whether people can be enrolled here."""


class DoorOrder(Message):
    """A command from the hub for one door's lock."""

    action: DoorAction
    minutes: float = 0
    seen: Seen | None = None


class Joined(Message):
    """What `site join` did, and what is left to do."""

    name: str
    hub: str
    people: list[str]
    """The door's own people, who wait to be merged."""
    fobs_and_codes: list[str]
    """Those of them whose fob or code cannot be carried over."""
    open_hours_end: bool
    """Its own keyholders or holidays limit its open hours, so those will end when the hub's rules take over."""


class MergePlan(Message):
    """What merging a door's own people into the site would do, or has done. Applying it needs its `confirm`."""

    door: str
    same_names: bool
    added: list[str] = Field(default_factory=list)
    matched: list[str] = Field(default_factory=list)
    """Those whom the hub already has."""
    groups: list[str] = Field(default_factory=list)
    """The groups that are made. They open that door alone."""
    conflicts: list[str] = Field(default_factory=list)
    """A sentence for each thing that must be settled first."""
    fobs_and_codes: list[str] = Field(default_factory=list)
    """Those whose fob or code cannot be carried over."""
    notes: list[str] = Field(default_factory=list)
    confirm: str = ""
    applied: bool = False


class Expelled(Message):
    """What an expelled door held, by the names of the people and the accounts."""

    name: str
    records: list[str]
    fobs: list[str]
    codes: list[str]
    accounts: list[str]


class Parcel(Secret):
    """A sealed message for the link process to carry. It can neither read nor alter it."""

    door_id: str
    envelope: bytes
    queued: bool = True
    """False for a command, which must arrive now or never."""


class BrokerAccess(Secret):
    """All that the link process needs to reach the broker, and on a hub to run it."""

    site_id: str
    broker: Broker
    door_id: str | None
    """None on the hub."""
    passwords: list[str]
    """To be tried in turn. A door's first is its own, and its second is the invitation's."""
    server_key: str | None = None
    door_passwords: dict[str, str] = Field(default_factory=dict)
    """On the hub, by door ID."""


class Exchange(Message):
    """What the link process is to send next."""

    parcels: list[Parcel]
    access_changed: bool
    """Its BrokerAccess is out of date."""
