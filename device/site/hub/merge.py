"""Merges the people whom a door had before it joined into the site. They gain access to that door alone."""

import hashlib
import secrets
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Self

from device import names
from device.access.hours import parse_date, parse_hours
from device.errors import DoorvaultError
from device.schema.profile import Person
from device.schema.site import MergePlan
from device.site.hub.enrolments import checked_person
from device.site.messages import OfferedPerson, OfferPage, Rejected, unpack
from device.store.rulebook import GROUP, GROUP_DOORS, HOLIDAYS
from device.store.site import SiteDoor
from device.store.store import Store

OFFER_MB = 256
TWO_VAULTS = (
    "if one of those who are added is also at the hub under another name, stop and correct that name first, "
    "because two vaults of one finger weaken each other"
)


@dataclass(frozen=True, repr=False)
class Offer:
    """A door's own people and rules, as far as they have arrived."""

    people: tuple[OfferedPerson, ...] = ()
    groups: dict[str, tuple[str, str]] = field(default_factory=dict)
    holidays: dict[str, str] = field(default_factory=dict)
    after: str = ""
    size: int = 0
    whole: bool = False

    def with_page(self, page: OfferPage | None) -> Self:
        if self.whole or not page or page.after != self.after:
            return self
        size = self.size + sum(len(one.profile) + len(one.record or b"") for one in page.people)
        if size > OFFER_MB << 20:
            raise Rejected(f"an offer of over {OFFER_MB} MB")
        after = unpack(Person, page.people[-1].profile).id if page.people else self.after
        people = (*self.people, *page.people)
        return replace(
            self, people=people, groups=page.groups, holidays=page.holidays, after=after, size=size, whole=page.last
        )


@dataclass(frozen=True, repr=False)
class Step:
    """What is stored for one of the door's people."""

    person: Person
    record: bytes | None = None
    takes_over: str | None = None
    """The ID of the hub's entry for the same person. A record is bound to its ID, so the door's ID must replace it."""


class Merge:
    """Works out a merge, and applies it inside the caller's transaction."""

    def __init__(self, store: Store, door: SiteDoor, offer: Offer, *, same_names: bool) -> None:
        """With `same_names`, an equal name is enough to be the same person, unless the member numbers differ."""
        self._store, self._door, self._offer, self._same_names = store, door, offer, same_names
        everyone = store.people.everyone()
        self._by_number = {person.member.casefold(): person for person in everyone if person.member}
        self._by_name: dict[str, list[Person]] = {}
        for person in everyone:
            self._by_name.setdefault(names.key(person.name), []).append(person)
        self._group_ids: dict[str, str] = {}
        """The site's new groups, by the door's IDs for them."""
        self._steps: list[Step] = []
        self._matched: set[str] = set()
        self._plan = MergePlan(
            door=door.name, same_names=same_names, added=[], matched=[], conflicts=[], fobs_and_codes=[], notes=[]
        )
        for offered in offer.people:
            self._consider(offered)

    def plan(self) -> MergePlan:
        groups = [": ".join(self._group(door_group)) for door_group in self._group_ids]
        notes = [*self._plan.notes, *[TWO_VAULTS] * bool(self._plan.added and self._by_name)]
        if holidays := self._new_holidays():
            notes.append(f"the door's holidays become the site's: {', '.join(holidays)}")
        plan = self._plan.changed(groups=groups, notes=notes, applied=False)
        return plan.changed(confirm=hashlib.sha256(plan.model_dump_json().encode()).hexdigest()[:16])

    def apply(self) -> list[str]:
        """Returns the IDs of those whose records have changed."""
        rules, people = self._store.rules, self._store.people
        for door_group, group_id in self._group_ids.items():
            rules.put(GROUP + group_id, self._group(door_group))
            rules.put(GROUP_DOORS + group_id, [self._door.name])
        if holidays := self._new_holidays():
            rules.put(HOLIDAYS, {**(rules.read().holidays or {}), **holidays})
        for step in self._steps:
            if step.takes_over:
                people.erase(step.takes_over)
                self._store.audit.attribute(step.takes_over, step.person.id)
            people.save(step.person)
            if step.record:
                people.set_record(step.person.id, step.record)
        self._store.site.save_door(self._door.changed(stage="member"))
        return [step.person.id for step in self._steps if step.record]

    def _consider(self, offered: OfferedPerson) -> None:
        plan, at_door = self._plan, unpack(Person, offered.profile)
        theirs = checked_person(offered)
        if self._store.people.is_revoked(theirs.id):
            plan.notes.append(f"{theirs.name} has been revoked at the hub, and is left out")
            return
        try:
            ours = self._counterpart(theirs)
        except DoorvaultError as conflict:
            plan.conflicts.append(str(conflict))
            return
        if at_door.digests - (ours.digests if ours else set()):
            plan.fobs_and_codes.append(theirs.name)
        if ours:
            plan.matched.append(ours.name)
            self._matched.add(ours.id)
            self._steps.append(self._combined(ours, theirs, offered.record))
        else:
            plan.added.append(theirs.name)
            self._steps.append(Step(theirs.changed(groups=self._site_groups(theirs)), offered.record))

    def _counterpart(self, theirs: Person) -> Person | None:
        """The hub's entry for the same person. A name alone is no proof, as a namesake would get their access."""
        ours = self._store.people.get(theirs.id) or self._by_number.get((theirs.member or "").casefold())
        if ours and ours.id != theirs.id and names.key(ours.name) != names.key(theirs.name):
            raise DoorvaultError(
                f"the member number {theirs.member} belongs to {theirs.name} at the door, and to {ours.name} at the "
                "hub; change the name or the number at the hub"
            )
        namesakes = [one for one in self._by_name.get(names.key(theirs.name), ()) if not (one.member and theirs.member)]
        if not ours and namesakes:
            if not self._same_names or len(namesakes) > 1:
                raise DoorvaultError(
                    f"{theirs.name} is at the door and at the hub, with no member number to show that they are the "
                    "same person; confirm that equal names are the same people, or else rename the one at the hub"
                )
            ours = namesakes[0]
        if ours and (ours.id in self._matched or ours.damaged or ours.visit):
            raise DoorvaultError(
                f"the hub's {ours.name} is damaged, a visitor, or matches two at the door; rename or revoke them"
            )
        if not ours:
            self._store.people.require_distinct(theirs)
        return ours

    def _combined(self, ours: Person, theirs: Person, record: bytes | None) -> Step:
        """The hub's profile and record are kept, and gain the door's groups if that gives nothing that it withheld."""
        if _narrower(theirs, ours):
            self._plan.notes.append(
                f"{ours.name} was suspended or had narrower dates at the door, and is not given its groups"
            )
        else:
            ours = ours.changed(groups=[*ours.groups, *self._site_groups(theirs)])
        if record and not ours.traits:
            self._plan.notes.append(f"{ours.name} keeps the door's vault, which will work at all of their doors")
            person = ours.with_record_of(theirs).changed(id=theirs.id, member=ours.member or theirs.member)
            if ours.fob_pin and ours.id != theirs.id:  # Its hash is bound to the ID.
                self._plan.notes.append(f"{ours.name} needs their fob's PIN set again")
                person = person.changed(fob_pin=None)
            return Step(person, record, ours.id if ours.id != theirs.id else None)
        if record and ours.vault != theirs.vault:
            self._plan.notes.append(f"{ours.name} keeps the hub's vault, not the door's with its PIN, keys and logins")
        return Step(ours)

    def _site_groups(self, theirs: Person) -> list[str]:
        known = [group for group in theirs.groups if group in self._offer.groups]
        return [self._group_ids.setdefault(group, secrets.token_hex(8)) for group in known]

    def _group(self, door_group: str) -> tuple[str, str]:
        """The name and hours for one of the door's groups. No existing group is used, as it may open other doors."""
        name, hours = self._offer.groups[door_group]
        taken = {names.key(group.name) for group in self._store.rules.read().groups.values()}
        name = names.clean(f"{name[:50]} at {self._door.name[:50]}")
        numbered = (name, *(f"{name} {number}" for number in range(2, len(taken) + 2)))
        return next(one for one in numbered if names.key(one) not in taken), str(parse_hours(hours))

    def _new_holidays(self) -> dict[str, str]:
        known, today = self._store.rules.read().holidays or {}, date.today().isoformat()
        offered = {parse_date(day): label and names.clean(label) for day, label in self._offer.holidays.items()}
        return {day: label for day, label in sorted(offered.items()) if day >= today and day not in known}


def _narrower(theirs: Person, ours: Person) -> bool:
    later_start = (theirs.starts or "") > max(ours.starts or "", date.today().isoformat())
    earlier_end = (theirs.ends or "9999") < (ours.ends or "9999")
    return later_start or earlier_end or (theirs.suspended and not ours.suspended)
