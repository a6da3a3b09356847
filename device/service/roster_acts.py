"""Bringing the people into line with a roster, by member number."""

from __future__ import annotations

import hashlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from device.access.hours import parse_date
from device.access.rules import Group
from device.errors import DoorvaultError
from device.inputs.table import read_table
from device.service.acts import Acts
from device.service.newcomers import ROSTER_USED, newcomer
from device.store import names
from device.store.people import Person

MOST_ROWS = 20_000
TERMS = ("name", "groups", "starts", "ends", "suspended")
YES, NO = ("yes", "y", "true", "1"), ("no", "n", "false", "0", "")

Line = tuple[int, Mapping[str, str]]


@dataclass(frozen=True)
class Change:
    old: Person | None
    new: Person


def read_roster(path: Path) -> list[Line]:
    rows = read_table(path, ("member", "name"))
    if not 0 < len(rows) <= MOST_ROWS:
        raise DoorvaultError(f"a roster needs 1 to {MOST_ROWS} people, and this has {len(rows)}")
    # Passing over "group" or "end date" would let people in at all hours, for good.
    for column, term in itertools.product(rows[0].cells, TERMS[1:]):
        if column.startswith(term.removesuffix("ed").removesuffix("s")) and term not in rows[0].cells:
            raise DoorvaultError(f"call the column {column[: names.LONGEST]!r} {term}, or remove it")
    return [(row.line, row.cells) for row in rows]


class RosterActs(Acts):
    def sync_roster(self, lines: Sequence[Line], confirm: str | None = None) -> dict[str, Any]:
        """Says what would change. With the `confirm` of that answer, makes exactly those changes, or none."""
        everyone, groups = self._store.people.everyone(), self._store.rules.read().groups
        changes = list(self._changes(lines, everyone, groups))
        told = [_tell(change, groups) for change in changes]
        digest = hashlib.sha256(repr(told).encode()).hexdigest()
        if confirm is not None:
            with self._store.transaction():
                now = self._store.people.everyone(), self._store.rules.read().groups
                if confirm != digest or now != (everyone, groups):
                    raise DoorvaultError("people or groups have changed since the preview; look at it again")
                self._apply(changes, told)
        ignored = sorted({column for _, cells in lines for column in cells} - {"member", *TERMS})
        return {"changes": told, "ignored_columns": ignored, "confirm": digest, "applied": confirm is not None}

    def _apply(self, changes: Sequence[Change], told: Sequence[dict[str, Any]]) -> None:
        for change, telling in zip(changes, told, strict=True):
            self._store.people.save(change.new)
            self._log(telling["action"], change.new.id, reason=f"by the roster: {', '.join(telling['terms'])}")
        self._store.database.set_fact(ROSTER_USED, 1)
        self._log("roster-synced", reason=f"{len(changes)} changed")

    def _changes(
        self, lines: Sequence[Line], everyone: Sequence[Person], groups: Mapping[str, Group]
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
            if new != old:
                yield Change(old, new)
        yield from (Change(gone, replace(gone, suspended=True)) for gone in by_number.values() if not gone.suspended)


def _with_cells(person: Person, cells: Mapping[str, str], group_ids: Mapping[str, str]) -> Person:
    """A column that is missing leaves its term alone. So a suspension ends only if the roster says so."""
    terms: dict[str, Any] = {end: cells[end] and parse_date(cells[end]) for end in ("starts", "ends") if end in cells}
    terms = {term: value or None for term, value in terms.items()}
    if "groups" in cells:
        whole = names.key(cells["groups"])
        wanted = [whole] if whole in group_ids else list(filter(None, map(names.key, re.split("[,;|]", whole))))
        if unknown := [group for group in wanted if group not in group_ids]:
            raise DoorvaultError(f"there is no group called {unknown[0][: names.LONGEST]}")
        if (ids := {group_ids[group] for group in wanted}) != set(person.groups) & set(group_ids.values()):
            terms["groups"] = sorted(ids)
    if "suspended" in cells:
        if cells["suspended"].casefold() not in YES + NO:
            raise DoorvaultError("suspended must be yes or no")
        terms["suspended"] = cells["suspended"].casefold() in YES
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
    return {"action": action, "member": new.member, "name": (old or new).name, "terms": terms}
