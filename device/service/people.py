"""The operations on people, other than enrolment."""

import time
from typing import Any, get_args

from device import names
from device.access.hours import parse_date
from device.errors import DoorvaultError
from device.recognition.record import without
from device.rpc.operations import operation
from device.schema.events import Kind
from device.schema.message import Seen
from device.schema.people import (
    Disclosure,
    PeopleOrder,
    PeoplePage,
    PersonChanges,
    PersonInfo,
    PersonState,
    PersonWithRevisions,
    SavedPerson,
)
from device.schema.profile import Person
from device.schema.samples import FINGER, FINGERS, primary_trait
from device.service.base import ServicePart
from device.service.conflicts import Stricter, conflict, merge, merge_list, require_unchanged, revisions
from device.service.erasure import erase
from device.service.fobs import with_fob, with_new_code
from device.service.joined_door import refuse_if_joined
from device.service.newcomers import newcomer, similar_names, starting_groups
from device.service.person_fields import describe, events_for, group_named, with_changes
from device.store.keys.derived import Damaged

PRESSING = get_args(PersonState)
STRICTER: Stricter = {
    "starts": lambda wanted, present: wanted is not None and wanted > (present or ""),
    "ends": lambda wanted, present: wanted is not None and (present is None or wanted < present),
}


class PeopleOperations(ServicePart):
    """Finds, adds, changes and erases people. `seen` is checked as device.service.conflicts describes."""

    @operation("viewer")
    def find(
        self,
        text: str = "",
        group: str = "",
        offset: int = 0,
        limit: int | None = None,
        state: PersonState | None = None,
        order: PeopleOrder = "name",
    ) -> PeoplePage:
        """Those whose name or member number holds every word of `text`, whatever its case and accents."""
        found, groups = self._store.people.everyone(), self._store.rules.read().groups
        if group:
            group_id = group_named(groups, group)
            found = [person for person in found if group_id in person.groups]
        for word in names.bare(text).split():
            found = [person for person in found if word in names.bare(f"{person.name} {person.member or ''}")]
        if state or order != "name":
            today, by_id = self.today(), {person.id: person for person in found}
            found = [by_id[one.id] for one in _arranged([describe(one, groups) for one in found], state, order, today)]
        shown = [describe(person, groups) for person in found[offset:][:limit]]
        return PeoplePage(total=len(found), people=shown, old_vaults=sum(person.old_vault for person in found))

    @operation("viewer")
    def today(self) -> str:
        """The day by which people's dates are judged, in ISO form."""
        return self._door.clock.local(self._door.clock.now().time or time.time())[:10]

    @operation("viewer")
    def named(self, name: str, member: str | None = None) -> PersonInfo | None:
        """By name, member number or ID. A name that several people share is refused, unless `member` chooses one."""
        person = self._store.people.named(names.clean(name), member)
        return self._person_info(person) if person else None

    @operation("viewer")
    def get(self, person_id: str) -> PersonWithRevisions:
        with self._store.database.exclusive():
            person = self._person(person_id)
            return PersonWithRevisions(**vars(self._person_info(person)), revisions=revisions(self._store, person))

    @operation("viewer")
    def starting_groups(self) -> list[str]:
        """The names of the groups that a new person gets if none is named."""
        groups = self._store.rules.read().groups
        return [groups[group].name for group in starting_groups(self._store)]

    @operation("enroller")
    def add(self, name: str, changes: PersonChanges | None = None, seen: Seen | None = None) -> SavedPerson:
        """The groups in `seen` are the starting groups that the caller was offered, which may no longer apply."""
        changes = changes or PersonChanges()
        with self._store.transaction():
            if seen and "groups" in seen and "groups" in changes.model_fields_set:
                changes = changes.changed(groups=merge_list(changes.groups, seen["groups"], self.starting_groups()))
            person = newcomer(self._store, name)
            self._log(Kind.ADDED, person.id)
            added = self._apply(person, changes)
        return SavedPerson(**vars(added), created=True, similar=similar_names(self._store, person))

    @operation("enroller")
    def amend(self, person_id: str, changes: PersonChanges, seen: Seen | None = None) -> PersonInfo:
        with self._store.transaction():
            person = self._person(person_id)
            return self._apply(person, self._merge(person, changes, seen) if seen else changes)

    @operation("enroller")
    def rename(self, person_id: str, name: str, seen: Seen | None = None) -> PersonInfo:
        with self._store.transaction():
            person = self._person(person_id)
            if not (edited := merge({"name": names.clean(name)}, seen or {}, {"name": person.name}, {})):
                return self._person_info(person)
            return self._save_person(Kind.RENAMED, person.changed(**edited))

    @operation("owner")
    def revoke(self, person_id: str) -> None:
        refuse_if_joined(self._store)
        with self._store.transaction():
            erase(self._store, (person := self._person(person_id)).id, self._signed())
            if not person.visit:
                self._store.people.removals.note_erased(person.member, person.name)
        self._recognition.refresh(person_id)

    @operation("enroller")
    def issue_code(self, person_id: str, seen: Seen | None = None) -> str:
        """Issues a code in place of any earlier one. This is the only time that it can be read."""
        with self._store.transaction():
            require_unchanged(self._store, person := self._person(person_id), seen, "code")
            person, code = with_new_code(self._store.people, person)
            self._save_person(Kind.CODE_ISSUED, person)
        return code

    @operation("enroller")
    def issue_fob(self, person_id: str, number: str, seen: Seen | None = None, add: bool = False) -> PersonInfo:
        """Issues a fob in place of all earlier ones, or with `add` beside them."""
        with self._store.transaction():
            require_unchanged(self._store, person := self._person(person_id), seen, "fob")
            return self._save_person(Kind.FOB_ISSUED, with_fob(self._store, person, number, replace=not add))

    @operation("enroller")
    def withdraw(self, person_id: str, what: str) -> PersonInfo:
        """Erases a person's "fob" (all of them), "fob-pin", "code" or an auxiliary trait such as "face".

        "fingerprints" erases their whole biometric record, since the other traits are sealed under the fingers.
        """
        with self._store.transaction():
            person = self._person(person_id)
            if what in person.traits and what not in (*FINGERS, primary_trait(person.traits)):
                self._store.people.set_record(person.id, without(self._store.people.record(person.id) or b"", what))
                person = person.changed(traits=[trait for trait in person.traits if trait != what])
            elif what == "fingerprints" and FINGER in person.traits:
                self._store.people.erase_record(person.id)
                person = person.without_record(time.time())
            elif what == "fob-pin" and person.fob_pin:
                person = person.changed(fob_pin=None)
            elif what == "fob" and person.fobs:
                person = person.changed(fobs=[])
            elif what == "code" and person.code:
                person = person.changed(code=None, code_digits=0)
            else:
                raise DoorvaultError(f"{person.name} has no {what} that can be withdrawn")
            described = self._save_person(f"{what}-withdrawn", person)
        self._recognition.refresh(person.id)
        return described

    @operation("owner")
    def disclose(self, person_id: str) -> Disclosure:
        """The vault is described but not copied, because the device key is part of its protection."""
        with self._store.transaction():
            person, groups = self._person(person_id), self._store.rules.read().groups
            self._log(Kind.DISCLOSED, person.id)
            try:
                record = self._store.people.record(person.id)
                held = f"{len(record)} bytes: a vault, and templates sealed under its key; no image" if record else None
            except Damaged:
                held = "damaged"
        hours = {groups[group].name: str(groups[group].hours) for group in person.groups if group in groups}
        digits = person.code_digits or None
        visit: dict[str, Any] | None = person.visit.model_dump() | {"doors": person.doors} if person.visit else None
        return Disclosure(**vars(describe(person, groups)), hours=hours, code_digits=digits, record=held, visit=visit)

    def _merge(self, person: Person, changes: PersonChanges, seen: Seen) -> PersonChanges:
        """Those of the changes that the caller made, laid over the person as they are now."""
        present, wanted = self._person_info(person), changes.as_json()
        wanted |= {field: parse_date(wanted[field]) for field in ("starts", "ends") if wanted.get(field)}
        groups = wanted.pop("groups", None)
        edited = merge(wanted, seen, present.as_json(), STRICTER)
        if changes.suspended:
            edited["suspended"] = True
        elif "suspended" in edited and person.suspended:
            require_unchanged(self._store, person, seen, "suspension")
        if groups is not None and "groups" not in seen:
            edited["groups"] = groups
        elif groups is not None and (merged := self._merge_groups(groups, seen["groups"], present)) != present.groups:
            edited["groups"] = merged
        return PersonChanges(**edited)

    def _merge_groups(self, wanted: list[str], seen: object, present: PersonInfo) -> list[str]:
        merged = merge_list(wanted, seen, present.groups)
        # A group that the caller unticked may have been renamed, and must not stay theirs under its new name.
        known = [group.name for group in self._store.rules.read().groups.values()]
        earlier = seen if isinstance(seen, list) else []
        if any(name not in (*wanted, *known) for name in earlier) and any(one not in earlier for one in present.groups):
            raise conflict(f"groups, now {', '.join(present.groups)}")
        return merged

    def _apply(self, person: Person, changes: PersonChanges) -> PersonInfo:
        refuse_if_joined(self._store)
        changed = with_changes(person, changes, self._store.rules.read().groups, self._caller)
        self._store.people.save(changed)
        for kind, reason in events_for(changes, person, changed):
            self._log(kind, person.id, reason)
        return self._person_info(changed)


def _arranged(people: list[PersonInfo], state: PersonState | None, order: PeopleOrder, today: str) -> list[PersonInfo]:
    """Selects and sorts by state. `people` are in the order of their names, which then settles any tie."""
    if state:
        people = [person for person in people if state in person.states(today)]
    match order:
        case "state":
            return sorted(people, key=lambda one: min(map(PRESSING.index, one.states(today)), default=len(PRESSING)))
        case "ends":
            return sorted(people, key=lambda one: (one.ends is None, one.ends))
        case "added":
            return sorted(people, key=lambda one: -one.added)
    return people
