"""Joining a site, and leaving one. Each function is called inside a transaction, and needs no network."""

import os

from device.errors import DoorvaultError
from device.schema.site import Joined
from device.site.door.replica import Replica
from device.store.keys.derived import KEY_BYTES
from device.store.rulebook import DOOR_LISTS, GROUP, LOCKDOWN, SITE_LOCKDOWN, THIS_DOOR
from device.store.site import Invitation, Membership
from device.store.store import Store


def join(store: Store, invitation: Invitation) -> bool:
    """Returns False if the door has taken this invitation before. A new invitation from the same site replaces it."""
    if store.site.hub():
        raise DoorvaultError("this is a site's hub, so it cannot join one")
    before = store.site.membership()
    if before and before.invitation.site_id != invitation.site_id:
        raise DoorvaultError("this door is part of another site; run `doorvault site leave` first")
    if before and before.invitation.door_id == invitation.door_id:
        store.site.save_identity(before.changed(invitation=invitation))
        return False
    Replica(store).forget_versions(keep_revocations=True)
    joined_after = store.audit.head().last
    store.site.save_identity(
        Membership(invitation=invitation, exchange_key=os.urandom(KEY_BYTES), joined_after=joined_after)
    )
    return True


def describe_joining(store: Store, invitation: Invitation) -> Joined:
    own = Replica(store).own_people()
    return Joined(
        name=invitation.name,
        hub=invitation.broker.addresses[0],
        people=[person.name for person in own if not person.visit],
        fobs_and_codes=[person.name for person in own if person.digests],
        open_hours_end=Replica(store).open_hours_would_widen,
    )


def leave(store: Store) -> None:
    """The door keeps those who may use it, and the groups that open it. Nobody gains access by its leaving."""
    rules, values = store.rules.read(), store.rules.values()
    if THIS_DOOR in values:
        for person in store.people.everyone():
            if not (rules.opens(rules.this_door, person) or person.damaged):
                store.people.remove(person.id)
        for group_id, group in rules.groups.items():
            if rules.this_door not in group.doors:
                store.rules.put(GROUP + group_id, [group.name, "never"])
    for name in values:
        if name.startswith(DOOR_LISTS) or name in (THIS_DOOR, SITE_LOCKDOWN):
            store.rules.drop(name)
    store.rules.put(LOCKDOWN, rules.lockdown)
    Replica(store).forget_versions(keep_revocations=False)
    store.site.drop_membership()
    if store.folder.site_accounts.exists():  # The accounts from before it joined may be those of people long gone.
        store.folder.accounts.unlink(missing_ok=True)
        store.folder.site_accounts.unlink()
