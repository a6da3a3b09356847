"""The acts on a person, other than enrolment."""

from __future__ import annotations

import hashlib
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
from device.service.conflicts import Conflict, Seen, Stricter, merge, merge_list
from device.service.newcomers import newcomer, similar_names, starting_groups
from device.store import history, names
from device.store.keys import Damaged
from device.store.people import Person

Terms = Mapping[str, Any]
"""Any of: groups (names), starts and ends (dates, both included), member (text), suspended and consent (bool).
None clears a date or a member number. What is left out stays as it is."""

FOB = re.compile(r"[0-9A-Z]{8,64}")
STRICTER: Stricter = {
    "starts": lambda wanted, present: wanted is not None and wanted > (present or ""),
    "ends": lambda wanted, present: wanted is not None and (present is None or wanted < present),
}


class PersonActs(Acts):
    """Adds, changes and erases people. An act that takes `seen` checks it as device.service.conflicts describes."""

    def people(self) -> list[dict[str, Any]]:
        groups = self._store.rules.read().groups
        return [describe(person, groups) for person in self._store.people.everyone()]

    def person(self, name: str) -> dict[str, Any] | None:
        person = self._store.people.named(name)
        return self._describe(person) if person else None

    def add(self, name: str, terms: Terms | None = None, seen: Seen | None = None) -> dict[str, Any]:
        """The groups in `seen` are the starting groups that the caller was offered, which may no longer apply."""
        with self._store.transaction():
            if seen and "groups" in seen and terms and "groups" in terms:
                terms = {**terms, "groups": merge_list(terms["groups"], seen["groups"], self.starting_groups())}
            person = self._with_terms(newcomer(self._store, name), terms)
            self._store.people.save(person)
            self._log("added", person.id)
            self._log_terms(person, terms)
        return self._describe_new(person)

    def starting_groups(self) -> list[str]:
        """The names of the groups that a new person gets if none is named."""
        groups = self._store.rules.read().groups
        return [groups[group].name for group in starting_groups(self._store)]

    def person_with_revisions(self, person_id: str) -> dict[str, Any] | None:
        """The person and, read at the same moment, the `revisions` that a later act can be checked against."""
        with self._store.database.exclusive():
            person = self._store.people.get(person_id)
            return self._describe(person) | {"revisions": self._revisions(person)} if person else None

    def require_unchanged(self, name: str, seen: Seen | None, part: str) -> None:
        """Raises Conflict if the person's "enrolment", "fob", "code" or "suspension" is not at the revision seen."""
        revisions = (seen or {}).get("revisions", {})
        if not isinstance(revisions, dict):
            raise DoorvaultError("seen: revisions must be as the door gave them")
        if part in revisions and revisions[part] != self._revisions(person := self._named(name))[part]:
            raise Conflict([f"the {part} of {person.name}"])

    def amend(self, name: str, terms: Terms, seen: Seen | None = None) -> dict[str, Any]:
        with self._store.transaction():
            if seen:
                terms = self._merge_terms(self._named(name), terms, seen)
            person = self._with_terms(self._named(name), terms)
            self._store.people.save(person)
            self._log_terms(person, terms)
        return self._describe(person)

    def rename(self, name: str, new_name: str, seen: Seen | None = None) -> dict[str, Any]:
        with self._store.transaction():
            person = self._named(name)
            if not (edited := merge({"name": names.clean(new_name)}, seen or {}, {"name": person.name}, {})):
                return self._describe(person)
            return self._save("renamed", replace(person, name=edited["name"]))

    def revoke(self, name: str) -> dict[str, Any]:
        with self._store.transaction():
            person = self._named(name)
            self._store.people.erase(person.id)
            self._store.audit.anonymise(person.id)
            self._log("revoked")
        self._recognition.refresh(person.id)
        return self._describe(person)

    def issue_code(self, name: str, seen: Seen | None = None) -> str:
        """Replaces any earlier code. This is the only time that it can be read."""
        people = self._store.people
        with self._store.transaction():
            self.require_unchanged(name, seen, "code")
            lengths = [person.code_digits for person in people.everyone() if person.code]
            while people.holder(code := new_code(lengths)):
                pass
            self._save("code-issued", replace(self._named(name), code=people.digest(code), code_digits=len(code)))
        return code

    def issue_fob(self, name: str, number: str, seen: Seen | None = None) -> dict[str, Any]:
        """`number` is what the reader types. It replaces any earlier fob."""
        number = re.sub(r"[\s:-]", "", number).upper()
        if not FOB.fullmatch(number):
            raise DoorvaultError("a fob's number has 8 to 64 digits and letters, as its reader types it")
        with self._store.transaction():
            self.require_unchanged(name, seen, "fob")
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

    def _revisions(self, person: Person) -> dict[str, str]:
        """For each part of a person that `describe` does not show in full, a text that changes whenever it does."""
        latest = next(history.newest(self._store.database, 1, person=person.id, kinds=["suspended"]), None)
        parts = {
            "enrolment": (person.vault, person.traits),
            "fob": person.fob,
            "code": person.code,
            "suspension": (person.suspended, person.suspended_by_roster, latest and latest.seq),
        }
        return {part: hashlib.sha256(repr(value).encode()).hexdigest()[:16] for part, value in parts.items()}

    def _merge_terms(self, person: Person, terms: Terms, seen: Seen) -> Terms:
        """Those of the terms that the caller changed, laid over the person as they are now."""
        present, wanted = self._describe(person), dict(terms)
        dates = {term: parse_date(wanted[term]) for term in ("starts", "ends") if wanted.get(term)}
        edited = merge(
            {term: value for term, value in (wanted | dates).items() if term != "groups"}, seen, present, STRICTER
        )
        if wanted.get("suspended"):
            edited["suspended"] = True
        elif "suspended" in edited and person.suspended:
            self.require_unchanged(person.name, seen, "suspension")
        if "groups" in wanted and "groups" not in seen:
            edited["groups"] = wanted["groups"]
        elif "groups" in wanted:
            groups = merge_list(wanted["groups"], seen["groups"], present["groups"])
            # A group that the caller unticked may have been renamed, and must not stay theirs under its new name.
            known = [group.name for group in self._store.rules.read().groups.values()]
            gone = [name for name in seen["groups"] if name not in wanted["groups"] and name not in known]
            if gone and any(name not in seen["groups"] for name in present["groups"]):
                raise Conflict([f"groups, now {', '.join(present['groups'])}"])
            if groups != present["groups"]:
                edited["groups"] = groups
        return edited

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
        "needs_pin": lead_of(person.traits) not in FINGERS and not person.pin,
    }
