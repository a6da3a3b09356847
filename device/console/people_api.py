"""The API's operations on people: their groups and dates, their fobs and codes, and their enrolment."""

from typing import Annotated, Any

from flask import g, url_for
from pydantic import BeforeValidator, Field, JsonValue

from device.access.fob_numbers import could_be_hex
from device.console.context import console, door
from device.console.enrolment import OpenEnrolment
from device.console.guards import in_api
from device.console.operation import Fields, Seen, note_changes, operation
from device.errors import DoorvaultError, NotFound
from device.schema.enrolment import EnrolmentRequest, EnrolmentState
from device.schema.message import Message
from device.schema.people import (
    PeopleOrder,
    PeoplePage,
    PersonChanges,
    PersonInfo,
    PersonState,
    PersonWithRevisions,
    SavedPerson,
)
from device.service.disclosure import disclosure

PAGE = 50


class PeopleFilters(Fields):
    """Which people are wanted, and in what order."""

    text: str = Field("", max_length=120)
    group: str = ""
    state: Annotated[PersonState | None, BeforeValidator(lambda state: state or None)] = None
    order: PeopleOrder = Field("name", description="By `state`, the most pressing first; by `added`, the newest.")


class NewCode(Message):
    """A person's code. This is the only time that it can be read."""

    new_code: str
    warnings: list[str] = Field(description="Why the code would not open this door, such as a missing keypad.")


class IssuedFob(PersonInfo):
    """A person who has just been issued a fob."""

    warnings: list[str] = Field(description="Why the fob would not open this door, such as a missing reader.")
    format_assumed: bool = Field(description="The digits had several readings, and the site has not chosen one yet.")


def with_warnings(person: PersonInfo, number: str = "") -> IssuedFob:
    assumed = could_be_hex(number) and not door().fobs.format().chosen
    return IssuedFob(**vars(person), warnings=door().fobs.warnings(person.id, "fob"), format_assumed=assumed)


def _their_page(person: PersonInfo) -> str:
    return url_for("pages.person", person_id=person.id)


@operation("GET /people", "viewer", more=PeopleFilters)
def people(
    offset: Annotated[int, Field(ge=0, le=10**9)] = 0,
    limit: Annotated[int, Field(ge=1, le=1000)] = PAGE,
    **filters: Any,
) -> PeoplePage:
    """One page of those whose name or member number holds the text."""
    return door().people.find(offset=offset, limit=limit, **filters)


@operation("POST /people", "enroller", "Added. Now give them a way in.", then=_their_page, more=PersonChanges)
def add_person(name: str, seen: Seen = None, **fields: Any) -> SavedPerson:
    """Add a person, who has no way in yet. The answer lists `similar` names, in case this one is a slip."""
    return door().people.add(
        name, PersonChanges(**{key: value for key, value in fields.items() if value not in ("", None)}), seen
    )


@operation("GET /people/<person_id>", "viewer")
def person(person_id: str) -> PersonWithRevisions:
    """One person, with the `revisions` that `seen` needs."""
    return door().people.get(person_id)


@operation("GET /people/<person_id>/data", "owner")
def person_data(person_id: str) -> dict[str, JsonValue]:
    """All that is held about a person, with their events, to be given to them. The request is logged."""
    return disclosure(door(), person_id)


@operation("PATCH /people/<person_id>", "enroller", "Saved.", more=PersonChanges)
def amend(person_id: str, seen: Seen = None, **fields: Any) -> PersonInfo:
    """Change a person's groups, dates or member number, or suspend them. What is left out stays."""
    note_changes(seen, lambda: person(person_id).as_json())
    changes = PersonChanges.model_validate({key: None if value == "" else value for key, value in fields.items()})
    return door().people.amend(person_id, changes, seen)


@operation("PUT /people/<person_id>/name", "enroller", "Renamed.")
def rename(person_id: str, name: str, seen: Seen = None) -> PersonInfo:
    """Change a person's name."""
    return door().people.rename(person_id, name, seen)


@operation("DELETE /people/<person_id>", "owner", "Revoked and erased.", then=lambda _: url_for("pages.people"))
def revoke(person_id: str) -> None:
    """Erase a person, and make their events anonymous."""
    door().people.revoke(person_id)


@operation("POST /people/<person_id>/code", "enroller", "This is their code. It cannot be shown again.")
def issue_code(person_id: str, seen: Seen = None) -> NewCode:
    """Issue a code in place of any earlier one."""
    return NewCode(new_code=door().people.issue_code(person_id, seen), warnings=door().fobs.warnings(person_id, "code"))


@operation("POST /people/<person_id>/fob", "enroller", "The fob is issued.")
def issue_fob(person_id: str, number: str, add: bool = False, seen: Seen = None) -> IssuedFob:
    """Issue a fob in place of all earlier ones, or with `add` beside them."""
    return with_warnings(door().people.issue_fob(person_id, number, seen, add), number)


@operation("POST /people/<person_id>/withdraw", "enroller", "Withdrawn.")
def withdraw(person_id: str, what: str) -> PersonInfo:
    """Erase a person's "fingerprints", "face", auxiliary trait, "fob" (all of them), "fob-pin" or "code"."""
    return door().people.withdraw(person_id, what)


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
) -> EnrolmentState:
    """Take the door's sensors to enrol these traits. With `keep`, all else stays, and their `pin` is needed if any."""
    if not consent:
        raise DoorvaultError("enrolment needs the person's consent; offer a fob or a code instead")
    if keep and not (any(traits) or new_pin or card):
        raise DoorvaultError("choose what to add, for someone who is already enrolled")
    revisions = person(person_id).as_json()["revisions"]
    request = EnrolmentRequest(
        person_id=person_id,
        replace=True,
        keep=keep,
        changes=PersonChanges(consent=True),
        pin=pin or None,
        new_pin=new_pin or None,
        card=card or None,
        seen={"revisions": revisions} | (seen or {}),  # An enrolment that nobody has seen is not replaced.
    )
    wanted = list(filter(None, traits))
    if not in_api() and (own := unfinished_enrolment()):  # The enroller went Back, and has sent the form again.
        if own.asked == (request, wanted):
            return own.state
        end_enrolment()
    begun = OpenEnrolment(*console().dial(g.caller), g.caller.name, request, wanted)
    earlier, console().enrolment = console().enrolment, begun
    if earlier:
        earlier.close()
    return begun.state


@operation("GET /enrolment", "enroller")
def enrolment() -> EnrolmentState:
    """How the caller's enrolment stands."""
    return own_enrolment().state


@operation("POST /enrolment/step", "enroller", "")
def enrolment_step() -> EnrolmentState:
    """Wait for the next touch or picture; or save; or judge the trial entry. Repeat until `stage` is done or failed."""
    return own_enrolment().step()


@operation("POST /enrolment/skip", "enroller", "")
def skip_stage(stage: str) -> EnrolmentState:
    """Go on without the face or an auxiliary trait, if that is the present `stage`. The other samples are kept."""
    return own_enrolment().skip(stage)


@operation("DELETE /enrolment", "enroller", "The door is back at work.", then=_their_page)
def end_enrolment() -> PersonWithRevisions:
    """Give the sensors back to the door. What was not saved is dropped. Returns the person as they were before."""
    own = own_enrolment()
    door().enrolment.end(own.token)
    own.close()
    console().enrolment = None
    return own.person


def find_own_enrolment() -> OpenEnrolment | None:
    own = console().enrolment
    return own if own and g.caller and own.account == g.caller.name else None


def unfinished_enrolment() -> OpenEnrolment | None:
    """The caller's enrolment, while it holds the sensors."""
    own = find_own_enrolment()
    return own if own and own.holds_sensors else None


def own_enrolment() -> OpenEnrolment:
    if own := find_own_enrolment():
        return own
    raise NotFound("there is no such enrolment")
