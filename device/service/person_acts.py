"""The acts on a person, other than enrolment."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from device.access.claim import LONGEST_NUMBER, is_number
from device.access.guessing import new_code
from device.access.hours import parse_date
from device.access.rules import Group
from device.errors import DoorvaultError
from device.recognition.record import FINGERS, lead_of, without
from device.service.acts import Acts
from device.service.newcomers import newcomer, similar_names, starting_groups
from device.store import names
from device.store.keys import Damaged
from device.store.people import Person

Terms = Mapping[str, Any]
"""Any of: groups (names), starts and ends (dates, both included), member (text), suspended and consent (bool).
None clears a date or a member number. What is left out stays as it is."""

FOB = re.compile(r"[0-9A-Z]{8,64}")


class PersonActs(Acts):
    def people(self) -> list[dict[str, Any]]:
        groups = self._store.rules.read().groups
        return [describe(person, groups) for person in self._store.people.everyone()]

    def person(self, name: str) -> dict[str, Any] | None:
        person = self._store.people.named(name)
        return self._describe(person) if person else None

    def add(self, name: str, terms: Terms | None = None) -> dict[str, Any]:
        with self._store.transaction():
            person = self._with_terms(newcomer(self._store, name), terms)
            self._store.people.save(person)
            self._log("added", person.id)
            self._log_terms(person, terms)
        return self._describe_new(person)

    def starting_groups(self) -> list[str]:
        """The names of the groups that a new person gets if none is named."""
        groups = self._store.rules.read().groups
        return [groups[group].name for group in starting_groups(self._store)]

    def amend(self, name: str, terms: Terms) -> dict[str, Any]:
        with self._store.transaction():
            person = self._with_terms(self._named(name), terms)
            self._store.people.save(person)
            self._log_terms(person, terms)
        return self._describe(person)

    def rename(self, name: str, new_name: str) -> dict[str, Any]:
        with self._store.transaction():
            return self._save("renamed", replace(self._named(name), name=names.clean(new_name)))

    def revoke(self, name: str) -> dict[str, Any]:
        with self._store.transaction():
            person = self._named(name)
            self._store.people.erase(person.id)
            self._store.audit.anonymise(person.id)
            self._log("revoked")
        self._recognition.refresh(person.id)
        return self._describe(person)

    def issue_code(self, name: str) -> str:
        """Replaces any earlier code. This is the only time that it can be read."""
        people = self._store.people
        with self._store.transaction():
            lengths = [person.code_digits for person in people.everyone() if person.code]
            while people.holder(code := new_code(lengths)):
                pass
            self._save("code-issued", replace(self._named(name), code=people.digest(code), code_digits=len(code)))
        return code

    def issue_fob(self, name: str, number: str) -> dict[str, Any]:
        """`number` is what the reader types. It replaces any earlier fob."""
        number = re.sub(r"[\s:-]", "", number).upper()
        if not FOB.fullmatch(number):
            raise DoorvaultError("a fob's number has 8 to 64 digits and letters, as its reader types it")
        with self._store.transaction():
            person, holder = self._named(name), self._store.people.holder(number)
            if holder and holder.id != person.id:
                raise DoorvaultError(f"this fob is already issued, to {holder.name}")
            return self._save("fob-issued", replace(person, fob=self._store.people.digest(number)))

    def withdraw(self, name: str, what: str) -> dict[str, Any]:
        """Erases a person's "fob", "code" or a trait that only supports, such as "face", and leaves the rest."""
        with self._store.transaction():
            person = self._named(name)
            if what in person.traits and what not in (*FINGERS, lead_of(person.traits)):
                person = self._without(person, what)
            elif what == "fob" and person.fob:
                person = replace(person, fob=None)
            elif what == "code" and person.code:
                person = replace(person, code=None, code_digits=0)
            else:
                raise DoorvaultError(f"{person.name} has no {what} that can be withdrawn")
            described = self._save(f"{what}-withdrawn", person)
        self._recognition.refresh(person.id)
        return described

    def disclose(self, name: str) -> dict[str, Any]:
        """All that is held about a person but their `events`. The vault stays here: outside its seal it is weak."""
        with self._store.transaction():
            person = self._named(name)
            self._log("disclosed", person.id)
            try:
                record = self._store.people.record(person.id)
                held = record and f"{len(record)} bytes: a vault, and templates sealed under its key; no image"
            except Damaged:
                held = "damaged"
            groups = self._store.rules.read().groups
        hours = {groups[group].name: str(groups[group].hours) for group in person.groups if group in groups}
        return describe(person, groups) | {"hours": hours, "code_digits": person.code_digits or None, "record": held}

    def _without(self, person: Person, gone: str) -> Person:
        self._store.people.set_record(person.id, without(self._store.people.record(person.id) or b"", gone))
        return replace(person, traits=[trait for trait in person.traits if trait != gone])

    def _save(self, kind: str, person: Person) -> dict[str, Any]:
        self._store.people.save(person)
        self._log(kind, person.id)
        return self._describe(person)

    def _with_terms(self, person: Person, terms: Terms | None) -> Person:
        changes: dict[str, Any] = {}
        for term, value in (terms or {}).items():
            match term, value:
                case "groups", [*groups]:
                    changes[term] = list(dict.fromkeys(self._group(group)[0] for group in groups))
                case (("starts" | "ends" | "member"), None) | ("suspended", bool()):
                    changes[term] = value
                case (("starts" | "ends"), str()):
                    changes[term] = parse_date(value)
                case "member", str():
                    changes[term] = self._free_number(person, value)
                case "consent", bool():
                    changes[term] = {"time": time.time(), **self._actor} if value else None
                case _:
                    raise DoorvaultError(f"{term} is not one of a person's terms, or cannot have that value")
        if "suspended" in changes:
            changes["suspended_by_roster"] = False
        person = replace(person, **changes)
        if person.starts and person.ends and person.ends < person.starts:
            raise DoorvaultError(f"the end date, {person.ends}, is before the start date, {person.starts}")
        if person.pin and not is_number(person.member):
            raise DoorvaultError(f"someone with a PIN needs a member number to type, of up to {LONGEST_NUMBER} digits")
        return person

    def _free_number(self, person: Person, number: str) -> str:
        number = names.clean(number, "member number")
        for other in self._store.people.everyone():
            if other.member and other.id != person.id and other.member.casefold() == number.casefold():
                raise DoorvaultError(f"{other.name} already has the member number {number}")
        return number

    def _log_terms(self, person: Person, terms: Terms | None) -> None:
        """Dates and member numbers would tell whose an event was after they are revoked, so only the term is named."""
        terms = dict(terms or {})
        for term, yes, no in (("suspended", "suspended", "resumed"), ("consent", "consent-given", "consent-ended")):
            if term in terms:
                self._log(yes if terms.pop(term) else no, person.id)
        if terms:
            self._log("amended", person.id, reason=", ".join(terms))

    def _describe_new(self, person: Person) -> dict[str, Any]:
        return self._describe(person) | {"created": True, "similar": similar_names(self._store, person)}

    def _describe(self, person: Person) -> dict[str, Any]:
        return describe(person, self._store.rules.read().groups)


def describe(person: Person, groups: Mapping[str, Group]) -> dict[str, Any]:
    plain = ("name", "id", "traits", "added", "damaged", "member", "starts", "ends", "suspended", "consent", "pin")
    return {field: getattr(person, field) for field in plain} | {
        "groups": [groups[group].name for group in person.groups if group in groups],
        "fob": bool(person.fob),
        "code": bool(person.code),
    }
