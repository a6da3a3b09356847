"""What a store keeps of its site: who it is, and on a hub its doors. docs/internals/site.md describes the tables."""

from typing import Any

from device import names
from device.errors import DoorvaultError, NotFound
from device.schema.message import Stored
from device.schema.site import Broker, Stage
from device.store.database import Database
from device.store.keys.derived import Keys

HUB, MEMBERSHIP = "hub of the site", "member of the site"
"""The names of the sealed facts. A store has at most one of them."""
AWAITED = "doors awaited after a restore"


class HubIdentity(Stored):
    """A hub's name and its secrets."""

    site_id: str
    name: str
    broker: Broker
    server_key: str | None
    password: str
    signing_key: bytes
    exchange_key: bytes


class Invitation(Stored):
    """All that a door needs to reach its hub and to know it. It is secret until the door has joined."""

    site_id: str
    door_id: str
    name: str
    broker: Broker
    secret: bytes
    signing_public_key: bytes
    exchange_public_key: bytes


class Membership(Stored):
    """What makes a door part of a site."""

    invitation: Invitation
    exchange_key: bytes
    joined_after: int
    """The last event before the door joined. The hub is sent those that follow."""


class LogPosition(Stored):
    """An event in a door's chain."""

    seq: int = 0
    link: bytes = b""


class SiteDoor(Stored):
    """A door, as its hub knows it."""

    id: str
    name: str
    secret: bytes
    invited: float
    stage: Stage = "invited"
    public_key: bytes | None = None
    """The first door to use the invitation sets this, so that no other can."""
    revision: int = 0
    """The revision of the last changes that were sent to it."""
    log: LogPosition = LogPosition()
    """Its last event that is in the hub's log."""
    last_contact: float | None = None
    version: str | None = None
    silent: bool = False


class SiteStore:
    """Reads and writes the identity of a hub or a door, and a hub's list of doors."""

    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._keys = keys

    def hub(self) -> HubIdentity | None:
        fields = self._open(self._database.fact(HUB), HUB)
        return fields and HubIdentity.model_validate(fields)

    def membership(self) -> Membership | None:
        fields = self._open(self._database.fact(MEMBERSHIP), MEMBERSHIP)
        return fields and Membership.model_validate(fields)

    def save_identity(self, identity: HubIdentity | Membership) -> None:
        name = HUB if isinstance(identity, HubIdentity) else MEMBERSHIP
        self._database.set_fact(name, self._keys.seal_value(identity.model_dump(), name))

    def drop_membership(self) -> None:
        self._database.run("DELETE FROM facts WHERE name = ?", (MEMBERSHIP,))

    def doors(self) -> list[SiteDoor]:
        return sorted(self._doors(), key=lambda door: names.key(door.name))

    def door_names(self) -> list[str]:
        """On a hub, the names of all doors, with its own first. Elsewhere there are none."""
        return [hub.name, *(door.name for door in self.doors())] if (hub := self.hub()) else []

    def door(self, door_id: str) -> SiteDoor | None:
        return next(iter(self._doors("AND id = ?", door_id)), None)

    def door_named(self, name: str) -> SiteDoor:
        doors = self.doors()
        if door := next((door for door in doors if names.key(door.name) == names.key(name)), None):
            return door
        known = f"the doors are {', '.join(door.name for door in doors)}" if doors else "no door has been invited"
        raise NotFound(f"there is no door called {names.clean(name)}; {known}")

    def save_door(self, door: SiteDoor) -> None:
        self._database.run(
            "INSERT INTO site_doors VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET door = excluded.door",
            (door.id, self._keys.seal_value(door.model_dump(), f"door {door.id}")),
        )

    def awaited_doors(self) -> list[str]:
        """After a restore, the IDs of the doors that may know what the hub has forgotten, until one has told it."""
        listed = (self._database.fact(AWAITED) or b"").decode().split()
        return [door_id for door_id in listed if self.door(door_id)]

    def await_doors(self, door_ids: list[str]) -> None:
        self._database.set_fact(AWAITED, " ".join(door_ids).encode())

    def require_hub(self) -> HubIdentity:
        if hub := self.hub():
            return hub
        if membership := self.membership():
            raise DoorvaultError(f"do this at the site's hub, {membership.invitation.broker.addresses[0]}")
        raise DoorvaultError("this is no site's hub; `doorvault site create` makes it one")

    def _doors(self, condition: str = "", *values: str) -> list[SiteDoor]:
        """An expelled door has a tombstone, so that a restore cannot bring it back."""
        query = f"SELECT id, door FROM site_doors WHERE id NOT IN (SELECT id FROM tombstones) {condition}"
        rows = self._database.run(query, values)
        return [SiteDoor.model_validate(self._open(sealed, f"door {door_id}")) for door_id, sealed in rows]

    def _open(self, sealed: bytes | None, label: str) -> Any:
        return self._keys.unseal_value(sealed, label) if sealed else None
