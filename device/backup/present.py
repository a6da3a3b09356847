"""Compares a restored store with the store that it is about to replace."""

from contextlib import closing, suppress
from dataclasses import dataclass

from device import names
from device.access.rules import Rules
from device.errors import DoorvaultError
from device.schema.events import EventDetail, Kind
from device.schema.profile import Person
from device.store.folder import Folder
from device.store.rulebook import GROUP, GROUP_DOORS
from device.store.store import Store

TRAIT_WORDS = {"finger2": "second finger"}


@dataclass(frozen=True, repr=False)
class Present:
    """The people and rules of the store that a restore replaces."""

    people: list[Person]
    rules: Rules
    key_check: object
    """Equal for the stores and backups of one door."""


def read_present(folder: Folder) -> Present | None:
    """None if there is no store, or if it cannot be read, which is the usual reason for a restore."""
    if folder.database.exists() and folder.key.exists():
        with suppress(DoorvaultError, OSError), closing(Store(folder, writable=False)) as store:
            return Present(store.people.everyone(), store.rules.read(), store.database.fact("key check"))
    return None


def is_another_door(store: Store, present: Present) -> bool:
    return store.database.fact("key check") != present.key_check


def keep_moves(store: Store, present: Present) -> list[str]:
    """Someone who has moved to other groups since the backup stays in those, which gives them nothing new.

    Returns a sentence for each group that had to be made again.
    """
    made = []
    for now in present.people:
        person = store.people.get(now.id)
        if not person or person.damaged or now.damaged or person.groups:
            continue
        for group_id in set(now.groups) & present.rules.groups.keys() - (groups := store.rules.read().groups).keys():
            group = present.rules.groups[group_id]
            if not any(names.key(group.name) == names.key(other.name) for other in groups.values()):
                store.rules.put(GROUP + group_id, [group.name, str(group.hours)])
                if group.doors:
                    store.rules.put(GROUP_DOORS + group_id, list(group.doors))
                made.append(f"the group {group.name} is newer than the backup, and stays for those who moved to it")
        if kept := [group for group in now.groups if group in store.rules.read().groups]:
            store.people.save(person.changed(groups=kept))
            store.audit.append(Kind.AMENDED, person.id, EventDetail(reason="groups"))
    return made


def lost(store: Store, present: Present) -> list[str]:
    return [person.name for person in present.people if not store.people.get(person.id)]


def losses(store: Store, present: Present) -> list[str]:
    """A sentence for each person who has something now that the restored store does not give them."""
    found = []
    for now in present.people:
        if (then := store.people.get(now.id)) and (parts := _parts_lost(now, then, present.rules)):
            found.append(f"{now.name} loses {', '.join(parts)}")
    return found


def _parts_lost(now: Person, then: Person, rules: Rules) -> list[str]:
    groups = [rules.groups[group].name for group in now.groups if group in rules.groups and group not in then.groups]
    others = {
        "a fob": {fob.id for fob in now.fobs} - {fob.id for fob in then.fobs},
        "their fob's PIN": now.fob_pin and now.fob_pin != then.fob_pin,
        "their code": now.code and now.code != then.code,
        f"access after {then.ends}": then.ends and then.ends != now.ends,
        f"access before {then.starts}": then.starts and then.starts != now.starts,
        "all access until they are resumed": then.suspended and not now.suspended,
    }
    return [
        *(f"their {TRAIT_WORDS.get(trait, trait)}" for trait in now.traits if trait not in then.traits),
        *(f"the group {name}" for name in groups),
        *(part for part, is_lost in others.items() if is_lost),
    ]
