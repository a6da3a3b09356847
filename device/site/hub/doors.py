"""Making a hub, and inviting and expelling its doors. Each function is called inside a transaction."""

import json
import os
import secrets
import time
from collections.abc import Iterable

from device import names
from device.errors import DoorvaultError
from device.schema.site import Broker, Expelled
from device.site.channel import exchange_public_key, signing_public_key
from device.site.hub.outbox import Outbox
from device.site.hub.views import hub_accounts
from device.store.keys.derived import KEY_BYTES
from device.store.rulebook import DOOR_LISTS, ENROLMENT_DOORS, FOB_KEY, GROUP_DOORS, THIS_DOOR
from device.store.site import HubIdentity, Invitation, SiteDoor
from device.store.store import Store

INVITATION_DAYS = 7
MOST_DOORS = 1000


def make_hub(store: Store, name: str, broker: Broker, server_key: str | None) -> None:
    """The groups go on opening the hub's own door, and its fobs and codes go on working."""
    identity = HubIdentity(
        site_id=secrets.token_hex(8),
        name=(name := door_name(name)),
        broker=broker,
        server_key=server_key,
        password=secrets.token_hex(32),
        signing_key=os.urandom(KEY_BYTES),
        exchange_key=os.urandom(KEY_BYTES),
    )
    store.site.save_identity(identity)
    for group_id in store.rules.read().groups:
        store.rules.put(GROUP_DOORS + group_id, [name])
    for visitor in store.people.visitors():
        store.people.put(visitor.changed(doors=[name]))
    store.rules.put(THIS_DOOR, name)
    has_hashes = any(person.digests or person.fob_pin for person in store.people.everyone())
    store.rules.put(FOB_KEY, store.people.fob_key() if has_hashes else os.urandom(KEY_BYTES))


def door_name(text: str) -> str:
    name = names.clean(text, "door's name")
    if names.key(name) == "none" or "/" in name or not name.strip("."):
        raise DoorvaultError('a door cannot be called "none", which stands for no door, nor have a / in its name')
    return name


def door_names(store: Store, wanted: Iterable[str]) -> list[str]:
    """The doors' own spelling of these names. The hub is a door too."""
    store.site.require_hub()
    known = {names.key(name): name for name in store.site.door_names()}
    for name in (wanted := list(wanted)):
        if names.key(name) not in known:
            raise DoorvaultError(
                f"there is no door called {names.clean(name)}; the doors are {', '.join(known.values())}"
            )
    return sorted({known[names.key(name)] for name in wanted})


def invite(store: Store, name: str, *, replace: bool) -> tuple[Invitation, Expelled | None]:
    """Until the door has joined, inviting again gives the same invitation. A replacement keeps the door's groups."""
    hub, name, doors, expelled = store.site.require_hub(), door_name(name), store.site.doors(), None
    if names.key(name) == names.key(hub.name):
        raise DoorvaultError(f"{hub.name} is the hub's own name")
    door = store.site.door_named(name) if replace else next((one for one in doors if _is_named(one, name)), None)
    if door and door.public_key and not replace:
        raise DoorvaultError(f"{door.name} has already joined; to put a new door in its place, add --replace")
    if door and (replace or has_expired(door)):
        held = _cut_off(store, door)
        name, expelled, door = door.name, held if door.public_key else None, None
    elif not door and len(doors) >= MOST_DOORS:
        raise DoorvaultError(f"a site can have at most {MOST_DOORS} doors")
    door = door or SiteDoor(id=secrets.token_hex(16), name=name, secret=os.urandom(KEY_BYTES), invited=0)
    store.site.save_door(door.changed(invited=time.time()))
    invitation = Invitation(
        site_id=hub.site_id,
        door_id=door.id,
        name=door.name,
        broker=hub.broker,
        secret=door.secret,
        signing_public_key=signing_public_key(hub.signing_key),
        exchange_public_key=exchange_public_key(hub.exchange_key),
    )
    return invitation, expelled


def has_expired(door: SiteDoor) -> bool:
    return not door.public_key and time.time() - door.invited > INVITATION_DAYS * 86_400


def expel(store: Store, door: SiteDoor) -> Expelled:
    """Its name is struck from every group and visitor, so that a later door of that name starts with nobody."""
    expelled = _cut_off(store, door)
    for rule, doors in store.rules.values().items():
        if rule.startswith(DOOR_LISTS) and door.name in doors:
            store.rules.put(rule, [other for other in doors if other != door.name])
    for person in store.people.everyone():
        if door.name in person.doors:
            store.people.put(person.changed(doors=[other for other in person.doors if other != door.name]))
    return expelled


def mark_for_enrolment(store: Store, name: str, marked: bool) -> None:
    before = store.rules.value(ENROLMENT_DOORS) or []
    if (name in before) != marked:
        store.rules.put(ENROLMENT_DOORS, sorted({*before} ^ {name}))


def _cut_off(store: Store, door: SiteDoor) -> Expelled:
    held = sorted(filter(None, map(store.people.get, Outbox(store).people_at(door.id))), key=lambda one: one.name)
    accounts = json.loads(hub_accounts(store.folder)).values() if door.stage == "member" else ()
    store.database.run("DELETE FROM site_doors WHERE id = ?", (door.id,))
    store.people.add_tombstone(door.id)
    return Expelled(
        name=door.name,
        records=[person.name for person in held if person.traits],
        fobs=[person.name for person in held if person.fobs],
        codes=[person.name for person in held if person.code],
        accounts=[account["name"] for account in accounts],
    )


def _is_named(door: SiteDoor, name: str) -> bool:
    return names.key(door.name) == names.key(name)
