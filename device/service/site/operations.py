"""The operations that make a site, and that manage its doors from the hub."""

import secrets
import socket
import time

from device.certificates import broker_certificate
from device.errors import DoorvaultError
from device.rpc.operations import Caller, operation
from device.schema.events import EventDetail, Kind, VerifiedLog
from device.schema.message import Seen
from device.schema.site import Broker, DoorInfo, DoorOrder, Expelled, Joined, MergePlan, SiteInfo
from device.service.base import Host, ServicePart
from device.service.conflicts import conflict, merge_list
from device.service.person_fields import group_named
from device.service.site.link import conversation_with
from device.service.site.listing import DoorLister
from device.site.door import joining
from device.site.door.replica import Replica
from device.site.hub import doors
from device.site.hub.conversation import Conversation
from device.site.hub.door_log import verify_copy
from device.site.hub.hub import Hub
from device.site.hub.merge import Merge
from device.site.invitation import read_invitation, split_address, write_invitation
from device.site.messages import Command
from device.store.rulebook import GROUP_DOORS
from device.store.site import SiteDoor
from device.waiting import poll

CONFIRM_SECONDS = 2.0
COMMAND_SECONDS, ANSWER_SECONDS = 3.0, 5.0
OFFER_SECONDS = 60.0
POLL_SECONDS = 0.03
ANY_HOST = ("0.0.0.0", "[::]")


class SiteOperations(ServicePart):
    """Makes, joins and leaves a site. On a hub, it lists the doors and works their locks."""

    def __init__(self, host: Host, caller: Caller) -> None:
        super().__init__(host, caller)
        self._lister = DoorLister(host, caller)

    @operation("viewer")
    def info(self) -> SiteInfo:
        if hub := self._store.site.hub():
            return SiteInfo(role="hub", name=hub.name)
        if membership := self._store.site.membership():
            name, broker = membership.invitation.name, membership.invitation.broker
            return SiteInfo(role="door", name=name, hub=broker.addresses[0], enrols=Replica(self._store).enrols)
        return SiteInfo(role=None)

    @operation("administrator")
    def create(self, name: str, listen: str | None, addresses: list[str], authority: str | None = None) -> Broker:
        """The hub runs a broker on `listen`, or else uses the cluster at `addresses`, known by its `authority`."""
        certificate, server_key = broker_certificate() if listen else (authority or "", None)
        broker = _checked(Broker(addresses=addresses, certificate=certificate, listen=listen))
        with self._changing_rules():
            if self._store.site.hub():
                raise DoorvaultError("this is already a site's hub; `doorvault site address` changes its address")
            if self._store.site.membership():
                raise DoorvaultError("this door is part of a site; run `doorvault site leave` first")
            doors.make_hub(self._store, name, broker, server_key)
            self._log(Kind.SITE_CREATED)
        return broker

    @operation("administrator")
    def move(self, listen: str | None, addresses: list[str]) -> Broker:
        """Changes where the hub listens and is found, or on a door where it looks for the hub."""
        site = self._store.site
        with self._store.transaction():
            if membership := site.membership():
                broker = _checked(membership.invitation.broker.changed(addresses=addresses, listen=None))
                site.save_identity(membership.changed(invitation=membership.invitation.changed(broker=broker)))
            else:
                hub = site.require_hub()
                listen = hub.broker.listen and (listen or hub.broker.listen)
                site.save_identity(
                    hub.changed(broker=(broker := _checked(hub.broker.changed(addresses=addresses, listen=listen))))
                )
            self._log(Kind.SITE_CHANGED, reason=f"the hub is at {', '.join(broker.addresses)}")
            self._host.site_side = None
        return broker

    @operation("owner")
    def invite(self, name: str, enrols: bool = False, replace: bool = False) -> tuple[str, Expelled | None]:
        """The invitation, and with `replace` what the door that it replaces held."""
        with self._store.transaction():
            invitation, expelled = doors.invite(self._store, name, replace=replace)
            doors.mark_for_enrolment(self._store, invitation.name, enrols)
            if expelled:
                self._log_door(Kind.DOOR_EXPELLED, expelled.name)
            self._log_door(Kind.DOOR_INVITED, invitation.name, "marked for enrolment" if enrols else None)
        self._review()
        return write_invitation(invitation), expelled

    @operation("administrator")
    def join(self, text: str) -> Joined:
        invitation = read_invitation(text)
        with self._store.transaction():
            if joining.join(self._store, invitation):
                self._log(Kind.SITE_JOINED, reason=f"as {invitation.name}")
            self._host.site_side = None
            return joining.describe_joining(self._store, invitation)

    @operation("administrator")
    def leave(self) -> None:
        with self._changing_rules():
            if not self._store.site.membership():
                raise DoorvaultError("this is no joined door, so it has no site to leave")
            before = self._store.people.enrolled()
            joining.leave(self._store)
            self._log(Kind.SITE_LEFT)
            self._host.site_side = None
        for person in set(before) - set(self._store.people.enrolled()):
            self._recognition.refresh(person)

    @operation("viewer")
    def doors(self) -> list[DoorInfo]:
        """On a hub, all the doors. On a joined door, that door alone."""
        return self._lister.describe_all()

    @operation("viewer")
    def door_names(self) -> list[str]:
        """On a hub, the names that a group or a visitor can be given, with the hub's own first."""
        return self._store.site.door_names()

    @operation("viewer")
    def unconfirmed(self, wait: bool = False) -> list[str]:
        """The doors that have not confirmed a change that may take access away. `wait` gives connected ones 2 s."""
        if not self._store.site.hub():
            return []
        deadline = time.monotonic() + CONFIRM_SECONDS * wait
        while True:
            late = [door for door in self.doors() if door.removals]
            if time.monotonic() >= deadline or not any(door.connected and door.stage == "member" for door in late):
                return [door.name for door in late]
            time.sleep(POLL_SECONDS)

    @operation("owner")
    def set_group_doors(self, group: str, names: list[str], seen: Seen | None = None) -> list[str]:
        with self._changing_rules():
            groups = self._store.rules.read().groups
            present = sorted(groups[group_id := group_named(groups, group)].doors)
            wanted = doors.door_names(self._store, names)
            if seen and "doors" in seen:
                wanted = sorted(merge_list(wanted, seen["doors"], present))
            self._store.rules.put(GROUP_DOORS + group_id, wanted)
            self._log(Kind.GROUP_CHANGED, reason=f"{groups[group_id].name} opens {', '.join(wanted) or 'no door'}")
        return wanted

    @operation("owner")
    def mark_for_enrolment(self, name: str, marked: bool) -> None:
        with self._store.transaction():
            door = self._named(name)
            doors.mark_for_enrolment(self._store, door.name, marked)
            self._log_door(Kind.SITE_CHANGED, door.name, f"{'marked' if marked else 'no longer marked'} for enrolment")

    @operation("owner")
    def expel(self, name: str) -> Expelled:
        self._lister.distribute()
        with self._changing_rules():
            expelled = doors.expel(self._store, self._named(name))
            self._log_door(Kind.DOOR_EXPELLED, expelled.name)
        self._review()
        return expelled

    @operation("owner")
    def merge(self, name: str, same_names: bool = False, confirm: str | None = None) -> MergePlan:
        """Says what merging the door's own people would do. With the `confirm` of that answer, does exactly that."""
        door = self._named(name)
        if door.stage == "member":
            raise DoorvaultError(f"{door.name} has no people waiting to be merged")
        if not poll(lambda: self._connected(door).offer.whole, OFFER_SECONDS, POLL_SECONDS):
            raise DoorvaultError(f"{door.name} is still sending its people; try again in a minute")
        with self._host.enrolling, self._changing_rules():
            offer = self._connected(door := self._named(name)).offer
            plan = (merge := Merge(self._store, door, offer, same_names=same_names)).plan()
            if confirm is None:
                return plan
            if plan.conflicts:
                raise DoorvaultError(f"nothing was merged: {plan.conflicts[0]}")
            if confirm != plan.confirm or not offer.whole:
                raise conflict("the people at the hub or at the door")
            changed = merge.apply()
            self._log_door(Kind.DOOR_MERGED, door.name, f"{len(plan.added)} added, {len(plan.matched)} already here")
        for person in changed:
            self._recognition.refresh(person)
        return plan.changed(applied=True)

    @operation("enroller")
    def order(self, name: str, order: DoorOrder) -> None:
        """Has one door work its lock, with the caller's rights. A command that cannot arrive at once is dropped."""
        door, caller = self._named(name), self._caller
        command = Command(
            id=secrets.token_bytes(16),
            order=order,
            account=caller.account or caller.user,
            role=caller.role,
            deadline=COMMAND_SECONDS,
        )
        with self._store.database.exclusive():
            conversation, hub = self._connected(door), self._host.site_side
            assert isinstance(hub, Hub)
            hub.commands.append(conversation.command(command))
        poll(lambda: command.id in conversation.answers, ANSWER_SECONDS, POLL_SECONDS)
        conversation.awaited.discard(command.id)
        silence = "it did not answer, and the command has expired; its log will show whether it was carried out"
        if refusal := conversation.answers.pop(command.id, silence):
            raise DoorvaultError(f"{door.name}: {refusal[:200]}")

    @operation("owner")
    def verify_log(self, name: str) -> VerifiedLog:
        return verify_copy(self._store, self._named(name))

    def _named(self, name: str) -> SiteDoor:
        self._store.site.require_hub()
        return self._store.site.door_named(name)

    def _connected(self, door: SiteDoor) -> Conversation:
        conversation = conversation_with(self._host, door.id)
        if not (conversation and conversation.connected):
            raise DoorvaultError(f"{door.name} is not connected; `doorvault site run` must be running there and here")
        if conversation.incompatible:
            raise DoorvaultError(conversation.incompatible)
        return conversation

    def _review(self) -> None:
        with self._store.database.exclusive():
            if isinstance(hub := self._host.site_side, Hub):
                hub.review()

    def _log_door(self, kind: Kind, door: str, reason: str | None = None) -> None:
        self._store.audit.append(kind, None, self._signed(EventDetail(door=door, reason=reason)))


def _checked(broker: Broker) -> Broker:
    """Without addresses, doors are given the one that the hub listens on, or else the machine's name."""
    addresses = broker.addresses
    if broker.listen:
        host, port = split_address(broker.listen)
        name = socket.gethostname()
        addresses = addresses or [f"{one}:{port}" for one in ([name, f"{name}.local"] if host in ANY_HOST else [host])]
    if not addresses or any(split_address(address)[0] in ANY_HOST for address in addresses):
        raise DoorvaultError("give an address at which the doors can reach the hub, as HOST:PORT")
    return broker.changed(addresses=addresses)
