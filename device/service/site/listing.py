"""Describes a site's doors: whether each is connected, and what it has yet to confirm."""

import time
from contextlib import suppress

from device.access.rules import Rules
from device.schema.site import DoorInfo
from device.service.base import ServicePart
from device.service.site.link import ThisDoor, conversation_with
from device.site.channel import release
from device.site.door.member import Member
from device.site.door.replica import Replica
from device.site.hub import doors
from device.site.hub.conversation import Conversation
from device.site.hub.outbox import Outbox
from device.store.database import StoreFault
from device.store.rulebook import ENROLMENT_DOORS
from device.store.site import SiteDoor


class DoorLister(ServicePart):
    """Joins what the store has on each door with what the running hub has heard from it."""

    def describe_all(self) -> list[DoorInfo]:
        if membership := self._store.site.membership():
            return [self._this_door(membership.invitation.name, is_hub=False)]
        hub, distributed = self._store.site.require_hub(), self.distribute()
        has_lock = self._door.status().running and bool(self._door.settings.pins.lock or self._door.settings.panel)
        with self._store.database.exclusive():
            rules, enrolling = self._store.rules.read(), self._store.rules.value(ENROLMENT_DOORS) or ()
            others = [
                self._describe(door, rules, door.name in enrolling, distributed) for door in self._store.site.doors()
            ]
        return [self._this_door(hub.name, is_hub=True), *others] if has_lock else others

    def distribute(self) -> bool:
        """Works out what each door lacks. False if the disk refuses that or a lockdown, so that no door has it."""
        outbox = Outbox(self._store)
        with suppress(StoreFault):
            while outbox.undistributed():
                with self._store.transaction():
                    outbox.distribute()
            return not self._store.rules.pending.all()
        return False

    def _describe(self, door: SiteDoor, rules: Rules, enrols: bool, distributed: bool) -> DoorInfo:
        conversation = conversation_with(self._host, door.id)
        connected = bool(conversation and conversation.connected)
        behind, removals = Outbox(self._store).behind(door.id)
        # Revision 1 is the first comparison, and 2 the first changes.
        unfilled = bool(door.public_key) and (
            door.stage != "member" or door.revision < 2 or bool(conversation and conversation.comparing)
        )
        # A door that is merging goes by its own rules, so no removal has reached it.
        if not distributed or door.stage == "merging" or (rules.lockdown and (behind or unfilled)):
            removals = max(removals, 1)
        heard = time.time() - (time.monotonic() - conversation.heard) if conversation and conversation.state else None
        last_contact = heard or door.last_contact
        return DoorInfo(
            name=door.name,
            stage=door.stage,
            connected=connected,
            last_contact=self._door.clock.local(last_contact) if last_contact else None,
            version=door.version,
            behind=max(behind, removals, int(unfilled)),
            removals=removals,
            enrols=enrols,
            groups=sorted(group.name for group in rules.groups.values() if door.name in group.doors),
            state=conversation.state if conversation and connected else None,
            problem=_problem(door, conversation),
        )

    def _this_door(self, name: str, *, is_hub: bool) -> DoorInfo:
        rules, side, adopted = self._store.rules.read(), self._host.site_side, is_hub or Replica(self._store).adopted
        member = side if isinstance(side, Member) else None
        connected = is_hub or bool(member and member.connected)
        heard = member.last_contact if member else None
        return DoorInfo(
            name=name,
            stage="member" if adopted else "merging" if self._store.people.everyone() else "invited",
            is_hub=is_hub,
            connected=connected,
            last_contact=self._door.clock.local(heard) if heard else None,
            version=release(),
            behind=0,
            removals=0,
            enrols=is_hub or Replica(self._store).enrols,
            groups=sorted(group.name for group in rules.groups.values() if name in group.doors),
            state=ThisDoor(self._host).state(),
            problem=None if connected else (member and member.trouble()) or "it is not connected to the hub",
        )


def _problem(door: SiteDoor, conversation: Conversation | None) -> str | None:
    if doors.has_expired(door):
        return "its invitation has expired; invite it again"
    if not door.public_key:
        return "it has been invited, and has not connected yet"
    if not (conversation and conversation.connected):
        return "it is not connected, and goes by what it last knew"
    if conversation.held_back:
        return "the hub was restored, so this door waits until an earlier one has connected or all are expelled"
    if door.stage == "merging":
        return conversation.incompatible or "its own people wait to be merged; until then it goes by its own rules"
    return conversation.incompatible
