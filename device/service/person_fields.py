"""Checks and applies changes to a person's fields, whichever route they come by, and describes the result."""

import time
from collections.abc import Mapping

from device import names
from device.access.claim import LONGEST_NUMBER, is_number
from device.access.hours import parse_date
from device.access.rules import Group
from device.errors import DoorvaultError
from device.rpc.operations import Caller
from device.schema.events import Kind
from device.schema.fobs import FobInfo
from device.schema.people import Consent, PersonChanges, PersonInfo
from device.schema.profile import Person
from device.schema.samples import FINGER, primary_trait
from device.schema.strength import strength_in_words

Groups = Mapping[str, Group]
"""A door's groups, by ID."""


def group_named(groups: Groups, name: str) -> str:
    """The ID of the group with this name."""
    for group_id, group in groups.items():
        if names.key(group.name) == names.key(name):
            return group_id
    known = ", ".join(sorted(group.name for group in groups.values()))
    raise DoorvaultError(f"there is no group called {names.clean(name)}; the groups are {known}")


def with_changes(person: Person, changes: PersonChanges, groups: Groups, caller: Caller) -> Person:
    """The person as the changes leave them. The store checks that their name and member number are their own."""
    fields = {}
    for field, value in changes.as_json().items():
        match field:
            case "add_groups" | "remove_groups":
                continue
            case "groups":
                value = list(dict.fromkeys(group_named(groups, name) for name in value))
            case "starts" | "ends" if value is not None:
                value = parse_date(value)
            case "member" if value is not None:
                value = names.clean(value, "member number")
            case "consent":
                value = Consent(time=time.time(), by=caller.user, account=caller.account) if value else None
            case "suspended":
                fields["suspended_by_roster"] = False
        fields[field] = value
    person = person.changed(**fields)
    if changes.add_groups or changes.remove_groups:
        added, removed = (
            [group_named(groups, name) for name in one] for one in (changes.add_groups, changes.remove_groups)
        )
        person = person.changed(groups=[one for one in dict.fromkeys([*person.groups, *added]) if one not in removed])
    if person.starts and person.ends and person.ends < person.starts:
        raise DoorvaultError(f"the end date, {person.ends}, is before the start date, {person.starts}")
    if person.pin and not is_number(person.member):
        raise DoorvaultError(f"someone with a PIN needs a member number to type, of up to {LONGEST_NUMBER} digits")
    return person


def events_for(changes: PersonChanges, before: Person, after: Person) -> list[tuple[Kind, str | None]]:
    """The kinds and reasons to log. A date or a member number would identify a revoked person, so none is given."""
    fields, events = changes.as_json(), list[tuple[Kind, str | None]]()
    if "suspended" in fields:
        events.append((Kind.SUSPENDED if fields.pop("suspended") else Kind.RESUMED, None))
    if "consent" in fields:
        events.append((Kind.CONSENT_GIVEN if fields.pop("consent") else Kind.CONSENT_ENDED, None))
    amended = ["groups"] * (set(before.groups) != set(after.groups))
    amended += [field for field in ("member", "starts", "ends") if getattr(before, field) != getattr(after, field)]
    return [*events, (Kind.AMENDED, ", ".join(amended))] if amended else events


def describe(person: Person, groups: Groups) -> PersonInfo:
    derived = {
        "groups": [groups[group].name for group in person.groups if group in groups],
        "fob": bool(person.fobs),
        "fobs": [FobInfo(id=fob.id, ending=fob.ending, issued=fob.issued) for fob in person.fobs],
        "fob_pin": bool(person.fob_pin),
        "code": bool(person.code),
        "visitor": bool(person.visit),
        "needs_pin": primary_trait(person.traits) != FINGER and not person.pin,
        "old_vault": person.old_vault,
        "strength": strength_in_words(person.vault_bits) if person.vault_bits else None,
    }
    return PersonInfo.model_validate(vars(person) | derived)
