"""Bringing the people into line with a roster, by member number."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from device.access.hours import parse_date
from device.access.rules import Group
from device.errors import DoorvaultError
from device.inputs.access_columns import GROUP_SEPARATORS
from device.inputs.roster import Line
from device.service.acts import Acts
from device.service.newcomers import ROSTER_USED, newcomer
from device.service.roster_suspensions import RosterSuspensions
from device.store import names
from device.store.people import Person

TERMS = ("name", "groups", "starts", "ends", "suspended")
FEWEST_LOSSES = 3
"""Changes of groups or dates need a go-ahead only from this many people, so that a small door is seldom asked."""
MOST_NAMED = 3


@dataclass(frozen=True)
class Change:
    """One person before and after a roster. A newcomer has no `old`."""

    old: Person | None
    new: Person


class RosterActs(Acts):
    """Previews and applies rosters."""

    def sync_roster(
        self, lines: Sequence[Line], confirm: str | None = None, allow_many: bool = False
    ) -> dict[str, Any]:
        """Says what would change. With the `confirm` of that answer, makes exactly those changes, or none.

        If the answer has a `many_lose_access` warning, applying also needs `allow_many`.
        """
        everyone, groups = self._store.people.everyone(), self._store.rules.read().groups
        suspensions = RosterSuspensions(self._store)
        changes = list(self._changes(lines, everyone, groups, suspensions))
        told = [_tell(change, groups) for change in changes]
        digest = hashlib.sha256(repr(told).encode()).hexdigest()
        warning = _many_lose_access(changes, everyone, groups)
        if confirm is not None:
            with self._store.transaction():
                now = self._store.people.everyone(), self._store.rules.read().groups
                if confirm != digest or now != (everyone, groups):
                    raise DoorvaultError("people or groups have changed since the preview; look at it again")
                if warning and not allow_many:
                    raise DoorvaultError(f"{warning}; check that the file is whole, and if so confirm with allow_many")
                self._apply(changes, told, suspensions)
        kept = [{"member": one.member, "name": one.name, "reason": reason} for one, reason in suspensions.kept]
        return {
            "changes": told,
            "still_suspended": kept,
            "many_lose_access": warning,
            "confirm": digest,
            "applied": confirm is not None,
        }

    def _apply(self, changes: Sequence[Change], told: Sequence[dict[str, Any]], suspensions: RosterSuspensions) -> None:
        for change, telling in zip(changes, told, strict=True):
            self._store.people.save(change.new)
            action, terms = telling["action"], list(telling["terms"])
            if terms[-1] == "suspended" and change.new.suspended:
                if terms[:-1]:
                    first = "amended" if change.old else "added"
                    self._log(first, change.new.id, reason=f"by the roster: {', '.join(terms[:-1])}")
                self._log("suspended", change.new.id, reason=suspensions.log_reason(change.new))
            else:
                self._log(action, change.new.id, reason=f"by the roster: {', '.join(terms)}")
        suspensions.save(self._store.people.everyone())
        self._store.database.set_fact(ROSTER_USED, 1)
        self._log("roster-synced", reason=f"{len(changes)} changed")

    def _changes(
        self,
        lines: Sequence[Line],
        everyone: Sequence[Person],
        groups: Mapping[str, Group],
        suspensions: RosterSuspensions,
    ) -> Iterator[Change]:
        by_number = {person.member.casefold(): person for person in everyone if person.member}
        by_name = {names.key(person.name): person for person in everyone}
        group_ids = {names.key(group.name): group_id for group_id, group in groups.items()}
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
                new = replace(old or replace(newcomer(self._store, name, by_roster=True), member=number), name=name)
                new = _with_cells(new, cells, group_ids)
            except DoorvaultError as error:
                raise DoorvaultError(f"line {line}: {error}") from None
            new = suspensions.listed(new, cells["suspended"] != "no" if "suspended" in cells else None)
            if old is None or any(getattr(new, term) != getattr(old, term) for term in TERMS):
                yield Change(old, new)
        yield from (Change(gone, suspensions.missing(gone)) for gone in by_number.values() if not gone.suspended)


def _many_lose_access(changes: Sequence[Change], everyone: Sequence[Person], groups: Mapping[str, Group]) -> str | None:
    """A warning if more than a fifth of the members would be shut out, as by a cut-off file or an emptied column."""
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
    return None


def _some_names(people: Sequence[Person]) -> str:
    more = f" and {len(people) - MOST_NAMED} more" if len(people) > MOST_NAMED else ""
    return ", ".join(person.name for person in people[:MOST_NAMED]) + more


def _with_cells(person: Person, cells: Mapping[str, str], group_ids: Mapping[str, str]) -> Person:
    """The person with the row's groups and dates. A column that is missing leaves its term alone."""
    terms: dict[str, Any] = {end: cells[end] and parse_date(cells[end]) for end in ("starts", "ends") if end in cells}
    terms = {term: value or None for term, value in terms.items()}
    if "groups" in cells:
        whole = names.key(cells["groups"])
        wanted = [whole] if whole in group_ids else list(filter(None, map(names.key, GROUP_SEPARATORS.split(whole))))
        if unknown := [group for group in wanted if group not in group_ids]:
            raise DoorvaultError(f"there is no group called {unknown[0][: names.LONGEST]}")
        if (ids := {group_ids[group] for group in wanted}) != set(person.groups) & set(group_ids.values()):
            terms["groups"] = sorted(ids)
    person = replace(person, **terms)
    if person.starts and person.ends and person.ends < person.starts:
        raise DoorvaultError(f"the end date, {person.ends}, is before the start date, {person.starts}")
    return person


def _tell(change: Change, groups: Mapping[str, Group]) -> dict[str, Any]:
    old, new = change.old, change.new
    terms = {term: getattr(new, term) for term in TERMS if getattr(new, term) != (old and getattr(old, term))}
    if old is None and not new.suspended:
        del terms["suspended"]
    if "groups" in terms:
        terms["groups"] = [groups[group].name for group in new.groups]
    action = {True: "suspended", False: "resumed", None: "amended"}[terms.get("suspended")] if old else "added"
    no_group = not new.suspended and not any(group in groups for group in new.groups)
    return {"action": action, "member": new.member, "name": (old or new).name, "terms": terms, "no_group": no_group}
