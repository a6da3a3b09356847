"""The operations on a site's doors."""

from device.console.context import door
from device.console.operation import Seen, operation
from device.schema.events import VerifiedLog
from device.schema.message import Message
from device.schema.site import DoorAction, DoorInfo, DoorOrder, Expelled, MergePlan, SiteInfo


class Invited(Message):
    """An invitation. This is the only time that it is shown."""

    token: str
    expelled: Expelled | None


class GroupDoors(Message):
    """The doors that a group opens."""

    doors: list[str]


@operation("GET /site", "viewer")
def site() -> SiteInfo:
    """Whether this is a site's hub, a joined door or neither."""
    return door().site.info()


@operation("GET /site/doors", "viewer")
def site_doors() -> list[DoorInfo]:
    """The doors, with their state and how far behind each is."""
    return door().site.doors()


@operation("GET /site/unconfirmed", "viewer")
def unconfirmed() -> list[str]:
    """The doors that have not confirmed a change that may take access away. It gives connected doors 2 s to do so."""
    return door().site.unconfirmed(wait=True)


@operation(
    "POST /site/doors",
    "owner",
    "This is the invitation. Give it to whoever joins the new door to the site.",
    tokens=False,
)
def invite_door(name: str, enrols: bool = False, replace: bool = False) -> Invited:
    """Invite a door. With `replace`, it takes the place and the groups of the door of that name, which is expelled."""
    invitation, expelled = door().site.invite(name, enrols, replace)
    return Invited(token=invitation, expelled=expelled)


@operation("DELETE /site/doors", "owner", "The door is expelled.")
def expel_door(name: str) -> Expelled:
    """Cut a door off, and list what it held."""
    return door().site.expel(name)


@operation("PATCH /site/doors", "owner", "The door is saved.")
def mark_door(name: str, enrols: bool) -> None:
    """Mark a door for enrolment, or end that. A marked door holds every vault."""
    door().site.mark_for_enrolment(name, enrols)


@operation("POST /site/doors/command", "enroller", "The door has done it.")
def command_door(name: str, action: DoorAction, minutes: float = 0, seen: Seen = None) -> None:
    """Work one door's lock, with the same rights as at that door. It is refused at once if the door is cut off."""
    door().site.order(name, DoorOrder(action=action, minutes=minutes, seen=seen))


@operation("POST /site/doors/merge", "owner", "")
def merge_door(name: str, same_names: bool = False, confirm: str | None = None) -> MergePlan:
    """Say what merging a door's own people would do. With the `confirm` of that answer, do it."""
    return door().site.merge(name, same_names, confirm)


@operation("POST /site/doors/verify", "owner", "That door's log is intact: no event is missing, doubled or altered.")
def verify_door_log(name: str) -> VerifiedLog:
    """Check the hub's copy of one door's chain."""
    return door().site.verify_log(name)


@operation("PUT /groups/doors", "owner", "The group's doors are saved.")
def set_group_doors(name: str, doors: list[str], seen: Seen = None) -> GroupDoors:
    """Set the doors that a group opens."""
    return GroupDoors(doors=door().site.set_group_doors(name, doors, seen))
