"""What may be changed on a door that has joined a site. People and groups are the hub's to change."""

from device.errors import DoorvaultError
from device.schema.events import Kind, Topic, kinds_of
from device.site.door.replica import Replica
from device.store.store import Store

OWN_KINDS = {
    *set(Kind) - set(kinds_of(Topic.PEOPLE, Topic.RULES)),
    *(Kind.OPEN_HOURS, Kind.DISCLOSED, Kind.ENROLLING, Kind.TRIAL_ENTRY),
}
"""The kinds of event that a joined door's own operations may log. A change that logs any other is refused."""


def refuse_if_joined(store: Store, what: str = "people and groups are changed") -> None:
    if not (membership := store.site.membership()):
        return
    hub = membership.invitation.broker.addresses[0].rpartition(":")[0]
    if Replica(store).adopted:
        raise DoorvaultError(f"this door is part of a site, so {what} at its hub, {hub}")
    raise DoorvaultError(
        f"this door is joining a site, so {what} at its hub, {hub}; `doorvault site doors` there shows what is left "
        "to do, and `doorvault site leave` here takes the door out again"
    )
