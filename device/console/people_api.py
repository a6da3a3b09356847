"""The operations on people: their terms, fobs and codes, and their enrolment."""

from __future__ import annotations

from typing import Annotated, Any

from flask import g, url_for
from pydantic import Field

from device.console.context import console, door
from device.console.enrolment import Guide
from device.console.operation import Fields, Seen, found, note_changes, operation
from device.errors import DoorvaultError

PAGE = 50


class Terms(Fields):
    groups: list[str] = Field([], max_length=200, description="All of their groups, by name.")
    member: str | None = Field(None, description="Their number in your own records. Null clears it.")
    starts: str | None = Field(None, description="Their first day. Null clears it.")
    ends: str | None = Field(None, description="Their last day. Null clears it.")
    suspended: bool = False


def _their_page(person: dict[str, Any]) -> str:
    return url_for("pages.person", person_id=person["id"])


@operation("GET /people", "viewer")
def people(
    text: Annotated[str, Field(max_length=120)] = "",
    group: str = "",
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Field(ge=1, le=1000)] = PAGE,
) -> dict[str, Any]:
    """One page of those whose name or member number holds the text."""
    return door().find_people(text, group, offset, limit)


@operation("POST /people", "enroller", "Added. Now give them a way in.", then=_their_page, more=Terms)
def add_person(name: str, seen: Seen = None, **terms: Any) -> dict[str, Any]:
    """Add a person, who has no way in yet. The answer lists `similar` names, in case this one is a slip."""
    return door().add(name, {term: value for term, value in terms.items() if value not in ("", None)}, seen)


@operation("GET /people/<person_id>", "viewer")
def person(person_id: str) -> dict[str, Any]:
    """One person, with the `revisions` that `seen` needs."""
    return found(door().person_with_revisions(person_id), "person")


@operation("PATCH /people/<person_id>", "enroller", "Saved.", more=Terms)
def amend(person_id: str, seen: Seen = None, **terms: Any) -> dict[str, Any]:
    """Change a person's groups, dates or member number, or suspend them. What is left out stays."""
    note_changes(seen, lambda: person(person_id))
    return door().amend(_name(person_id), _cleared(terms), seen)


@operation("PUT /people/<person_id>/name", "enroller", "Renamed.")
def rename(person_id: str, name: str, seen: Seen = None) -> dict[str, Any]:
    """Change a person's name."""
    return door().rename(_name(person_id), name, seen)


@operation("DELETE /people/<person_id>", "owner", "Revoked and erased.", then=lambda _: url_for("pages.people"))
def revoke(person_id: str) -> None:
    """Erase a person, and make their events anonymous."""
    door().revoke(_name(person_id))


@operation("POST /people/<person_id>/code", "enroller", "This is their code. It cannot be shown again.")
def issue_code(person_id: str, seen: Seen = None) -> dict[str, str]:
    """Issue a code in place of any earlier one."""
    return {"new_code": door().issue_code(_name(person_id), seen)}


@operation("POST /people/<person_id>/fob", "enroller", "The fob is issued.")
def issue_fob(person_id: str, number: str, seen: Seen = None) -> dict[str, Any]:
    """Issue a fob in place of any earlier one."""
    return door().issue_fob(_name(person_id), number, seen)


@operation("POST /people/<person_id>/withdraw", "enroller", "Withdrawn.")
def withdraw(person_id: str, what: str) -> dict[str, Any]:
    """Erase a person's "face", further trait, "fob" or "code", and leave the rest."""
    return door().withdraw(_name(person_id), what)


@operation("POST /people/<person_id>/enrolment", "enroller", "", then=lambda _: url_for("pages.enrolment"))
def begin_enrolment(
    person_id: str,
    consent: bool,
    traits: list[str],
    keep: bool = False,
    pin: str = "",
    new_pin: str = "",
    card: str = "",
    seen: Seen = None,
) -> dict[str, Any]:
    """Take the door's sensors to enrol these traits. With `keep`, all else stays, and their `pin` is needed if any."""
    if not consent:
        raise DoorvaultError("enrolment needs the person's consent; offer a fob or a code instead")
    who = person(person_id)
    if seen:  # The guide checks these again before it saves.
        who["revisions"] = seen.get("revisions", who["revisions"])
    sealing = {name: text for name, text in {"pin": pin, "new_pin": new_pin, "card": card}.items() if text}
    guide = Guide(*console().dial(g.caller.name), g.caller.name, who, list(filter(None, traits)), keep, sealing)
    earlier, console().guide = console().guide, guide
    if earlier:
        earlier.close()
    return guide.state()


@operation("GET /enrolment", "enroller")
def enrolment() -> dict[str, Any]:
    """How the caller's enrolment stands."""
    return own_guide().state()


@operation("POST /enrolment/step", "enroller", "")
def enrolment_step() -> dict[str, Any]:
    """Wait for the next touch or picture; or save; or judge the trial entry. Repeat until `stage` is done or failed."""
    return own_guide().step()


@operation("DELETE /enrolment", "enroller", "The door is back at work.", then=_their_page)
def end_enrolment() -> dict[str, Any]:
    """Give the sensors back to the door. What was not saved is dropped."""
    guide = own_guide()
    door().end_sitting(guide.token)
    guide.close()
    console().guide = None
    return guide.person


def own_guide() -> Guide:
    guide = console().guide
    return found(guide and guide.account == g.caller.name and guide, "enrolment")


def _name(person_id: str) -> str:
    return found(door().person_by_id(person_id), "person")["name"]


def _cleared(terms: dict[str, Any]) -> dict[str, Any]:
    return {term: None if value == "" else value for term, value in terms.items()}
