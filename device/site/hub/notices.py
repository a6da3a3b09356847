"""How a hub that was restored from a backup learns what it has forgotten.

With each change the hub sends a notice, sealed under its own device key, of what the item then allowed. Doors keep the
notices. A restored hub takes them back and applies them as a restore applies a ledger: they only ever take away. A
stolen door cannot make one, so it cannot use them against anyone.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgpack

from device.backup.carry_over import take_away
from device.backup.ledger import Ledger, standing_of
from device.schema.message import Secret
from device.site.hub.views import Views
from device.site.messages import PERSON, RULE, pack, unpack
from device.store.keys.derived import Damaged
from device.store.rulebook import LOCKDOWN, SITE_LOCKDOWN
from device.store.site import SiteDoor
from device.store.store import Store

LABEL = "notice kept by a door"


class Notice(Secret):
    """What the hub held of one item, when it sent it to one door."""

    door_id: str
    revision: int
    item: str
    revoked: bool = False
    held: bytes | None = None
    """A person's standing or a rule's value. None if the hub had no such item."""


def write_notice(store: Store, views: Views, door: SiteDoor, item: str) -> bytes:
    notice = Notice(door_id=door.id, revision=door.revision, item=item)
    if item.startswith(PERSON):
        person = views.person(person_id := item.removeprefix(PERSON))
        standing = msgpack.packb(standing_of(person.model_dump())) if person and not person.damaged else None
        notice = notice.changed(held=standing, revoked=store.people.is_revoked(person_id))
    elif (name := item.removeprefix(RULE)) in views.rules:
        notice = notice.changed(held=msgpack.packb(views.rules[name]))
    return store.keys.seal(pack(notice), LABEL)


def apply_notices(store: Store, door: SiteDoor, sealed_notices: Iterable[bytes]) -> list[str]:
    """Takes away what these notices no longer allow. Returns the IDs of those who lost something."""
    revoked: dict[str, float] = {}
    standing: dict[str, dict[str, Any]] = {}
    rules = store.rules.values()
    for notice in _forgotten(store, door, sealed_notices):
        held = None if notice.held is None else msgpack.unpackb(notice.held)
        name = notice.item.removeprefix(PERSON).removeprefix(RULE)
        if notice.revoked:
            revoked[name] = 0.0
        elif notice.item.startswith(PERSON):
            standing |= {name: held} if held else {}
        elif held is None:
            rules.pop(name, None)
        else:
            rules[LOCKDOWN if name == SITE_LOCKDOWN else name] = held
    if not (revoked or standing or rules != store.rules.values()):
        return []
    take_away(
        store, Ledger(0.0, revoked, [], standing, rules={name: one for name, one in rules.items() if one is not None})
    )
    return [*revoked, *standing]


def _forgotten(store: Store, door: SiteDoor, sealed_notices: Iterable[bytes]) -> Iterable[Notice]:
    """A revocation holds for ever. Any other notice counts only if it is newer than all that the hub remembers."""
    for sealed in sealed_notices:
        with suppress(Damaged):
            notice = unpack(Notice, store.keys.unseal(sealed, LABEL))
            if notice.revoked:
                if not store.people.is_revoked(notice.item.removeprefix(PERSON)):
                    yield notice
            elif notice.door_id == door.id and notice.revision > door.revision:
                yield notice
