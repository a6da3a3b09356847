"""The operation that brings the people into line with a roster, by member number."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from device import names
from device.errors import DoorvaultError
from device.inputs.access_columns import GROUP_SEPARATORS
from device.inputs.roster import Line
from device.rpc.operations import operation
from device.schema.events import Kind
from device.schema.people import PersonChanges, RosterChange, RosterPlan, StillSuspended
from device.service.base import ServicePart
from device.service.newcomers import newcomer
from device.service.person_fields import Groups, with_changes
from device.service.roster_suspensions import RosterSuspensions
from device.store.people import ROSTER_USED, Person

FIELDS = ("name", "groups", "starts", "ends", "suspended")
FEWEST_LOSSES = 3
"""Changes of groups or dates need a go-ahead only from this many people, so that a small door is seldom asked."""
MOST_NAMED = 3


@dataclass(frozen=True)
class Change:
    """One person before and after a roster. A newcomer has no `old`."""

    old: Person | None
    new: Person


class RosterOperations(ServicePart):
    """Previews and applies rosters."""

    @operation("owner")
    def sync(self, lines: list[Line], confirm: str | None = None, allow_many: bool = False) -> RosterPlan:
        """Says what would change. With the `confirm` of that answer, makes exactly those changes, or none.

        If the answer has a `many_affected` warning, applying also needs `allow_many`.
        """
        everyone, groups = self._store.people.everyone(), self._store.rules.read().groups
        suspensions = RosterSuspensions(self._store)
        changes = list(self._changes(lines, everyone, groups, suspensions))
        told = [_tell(change, groups) for change in changes]
        digest = hashlib.sha256(repr(told).encode()).hexdigest()
        warning = _many_affected(changes, everyone, groups)
        if confirm is not None:
            with self._store.transaction():
                now = self._store.people.everyone(), self._store.rules.read().groups
                if confirm != digest or now != (everyone, groups):
                    raise DoorvaultError("people or groups have changed since the preview; look at it again")
                if warning and not allow_many:
                    raise DoorvaultError(f"{warning}; check that the file is whole, and if so confirm with allow_many")
                self._apply(changes, told, suspensions)
        kept = [StillSuspended(member=one.member, name=one.name, reason=reason) for one, reason in suspensions.kept]
        applied = confirm is not None
        return RosterPlan(changes=told, still_suspended=kept, many_affected=warning, confirm=digest, applied=applied)

    def _apply(self, changes: Sequence[Change], told: Sequence[RosterChange], suspensions: RosterSuspensions) -> None:
        for change, telling in zip(changes, told, strict=True):
            self._store.people.save(change.new, check_number=False)
            action, terms = Kind(telling.action), list(telling.terms)
            if terms[-1] == "suspended" and change.new.suspended:
                if terms[:-1]:
                    first = Kind.AMENDED if change.old else Kind.ADDED
                    self._log(first, change.new.id, reason=f"by the roster: {', '.join(terms[:-1])}")
                self._log(Kind.SUSPENDED, change.new.id, reason=suspensions.log_reason(change.new))
            else:
                self._log(action, change.new.id, reason=f"by the roster: {', '.join(terms)}")
        suspensions.save(self._store.people.everyone())
        self._store.database.set_fact(ROSTER_USED, 1)
        self._log(Kind.ROSTER_SYNCED, reason=f"{len(changes)} changed")

    def _changes(
        self,
        lines: Sequence[Line],
        everyone: Sequence[Person],
        groups: Groups,
        suspensions: RosterSuspensions,
    ) -> Iterator[Change]:
        by_number = {person.member.casefold(): person for person in everyone if person.member}
        by_name = {names.key(person.name): person for person in everyone}
        seen: dict[tuple[str, str], int] = {}
        for line, cells in lines:
            try:
                number, name = names.clean(cells["member"], "member number"), names.clean(cells["name"])
                for mark in (("member number", number.casefold()), ("name", names.key(name))):
                    if seen.setdefault(mark, line) != line:
                        raise DoorvaultError(f"line {seen[mark]} has the same {mark[0]}")
                old, namesake = by_number.pop(number.casefold(), None), by_name.get(names.key(name))
                # A name is no proof: taking a namesake for this member would hand their rights to another's finger.
                if namesake and namesake is not old:
                    theirs = f"the member number {namesake.member}" if namesake.member else "no member number"
                    raise DoorvaultError(f"{name} is already here, with {theirs}; change that, or this name")
                new = (old or newcomer(self._store, name, by_roster=True).changed(member=number)).changed(name=name)
                new = with_changes(new, _changes_in(cells, groups), groups, self._caller)
                if old and set(new.groups) == set(old.groups) & groups.keys():  # The same groups in another order.
                    new = new.changed(groups=old.groups)
            except DoorvaultError as error:
                raise DoorvaultError(f"line {line}: {error}") from None
            new = suspensions.listed(new, cells["suspended"] != "no" if "suspended" in cells else None)
            if old is None or any(getattr(new, term) != getattr(old, term) for term in FIELDS):
                yield Change(old, new)
        yield from (Change(gone, suspensions.missing(gone)) for gone in by_number.values() if not gone.suspended)


def _many_affected(changes: Sequence[Change], everyone: Sequence[Person], groups: Groups) -> str | None:
    """A warning if many members would be shut out or lose their end date, as by a cut-off file or an emptied column."""
    today = date.today().isoformat()

    def has_access(person: Person) -> bool:
        in_date = (person.starts or today) <= today <= (person.ends or today)
        return in_date and not person.suspended and any(group in groups for group in person.groups)

    members = [person for person in everyone if person.member and not person.suspended]
    suspended = [one.old for one in changes if one.old and one.new.suspended and not one.old.suspended]
    if 5 * len(suspended) > len(members):
        return f"this roster would suspend {len(suspended)} of {len(members)} members ({_some_names(suspended)})"
    admitted = sum(map(has_access, members))
    losing = [one.old for one in changes if one.old and has_access(one.old) and not has_access(one.new)]
    if 5 * len(losing) > admitted and len(losing) >= FEWEST_LOSSES:
        return f"this roster would shut out {len(losing)} of the {admitted} members with access ({_some_names(losing)})"
    ending = sum(bool(person.ends) for person in members)
    endless = [one.old for one in changes if one.old and one.old.ends and not one.new.ends]
    if 5 * len(endless) > ending and len(endless) >= FEWEST_LOSSES:
        return f"this roster would remove the end dates of {len(endless)} members ({_some_names(endless)})"
    return None


def _some_names(people: Sequence[Person]) -> str:
    more = f" and {len(people) - MOST_NAMED} more" if len(people) > MOST_NAMED else ""
    return ", ".join(person.name for person in people[:MOST_NAMED]) + more


def _changes_in(cells: Mapping[str, str], groups: Groups) -> PersonChanges:
    """A row's groups and dates. A column that is missing leaves its field alone."""
    changes = PersonChanges.model_validate(
        {field: cells[field] or None for field in ("starts", "ends") if field in cells}
    )
    if "groups" not in cells:
        return changes
    is_one_name = any(names.key(group.name) == names.key(cells["groups"]) for group in groups.values())
    listed = [cells["groups"]] if is_one_name else GROUP_SEPARATORS.split(cells["groups"])
    return changes.changed(groups=[name for name in listed if names.key(name)])


def _tell(change: Change, groups: Groups) -> RosterChange:
    old, new = change.old, change.new
    terms = {term: getattr(new, term) for term in FIELDS if getattr(new, term) != (old and getattr(old, term))}
    if old is None and not new.suspended:
        del terms["suspended"]
    if "groups" in terms:
        terms["groups"] = [groups[group].name for group in new.groups]
    action = {True: "suspended", False: "resumed", None: "amended"}[terms.get("suspended")] if old else "added"
    no_group = not new.suspended and not any(group in groups for group in new.groups)
    return RosterChange.model_validate(
        {"action": action, "member": new.member, "name": (old or new).name, "terms": terms, "no_group": no_group}
    )
