"""Gives people fobs and codes, whichever route the request comes by."""

import time
from collections.abc import Collection

from device.access.fob_numbers import FobNumber, parse_fob
from device.access.guessing import new_code
from device.errors import DoorvaultError
from device.schema.profile import Fob, Person
from device.store.people import People
from device.store.store import Store

MOST_FOBS = 10


def read_fob(store: Store, text: str) -> FobNumber:
    """The number that this text means on this site."""
    if (site := store.rules.fob_format()) is None:
        raise DoorvaultError("the site's fob format is damaged; set it again with `doorvault fob-format`")
    return parse_fob(text, site)


def with_fob(
    store: Store, person: Person, number: str | FobNumber, *, replace: bool = False, given_up: Collection[str] = ()
) -> Person:
    """The person with this fob beside their others, or with `replace` as their only one. The caller saves them.

    A fob that they already have stays as it is. Raises DoorvaultError for a bad number, or for someone else's fob,
    unless its ID is among those `given_up` in the same change.
    """
    people = store.people
    number = read_fob(store, number) if isinstance(number, str) else number
    holders = [held for held in people.fob_holders(number, store.rules.fob_format()) if held[1].id not in given_up]
    if other := next((holder for holder, _ in holders if holder.id != person.id), None):
        raise DoorvaultError(f"this fob is already issued, to {other.name}")
    if other := people.holder(number.characters, ["code"]):
        raise DoorvaultError(f"this number is already issued, to {other.name}, as a code")
    fob = Fob(
        number=people.digest(number.by_value) if number.by_value else None,
        characters=people.digest(number.by_characters) if number.by_characters else None,
        ending=number.ending,
        issued=time.time(),
    )
    stored = [held for _, held in holders]
    fob = next((held for held in person.fobs if held in stored or held.id == fob.id), fob)
    if replace:
        return person.changed(fobs=[fob])
    if fob in person.fobs:
        return person
    if len(person.fobs) >= MOST_FOBS:
        raise DoorvaultError(f"a person can have at most {MOST_FOBS} fobs; withdraw one first")
    return person.changed(fobs=[*person.fobs, fob])


def with_new_code(people: People, person: Person) -> tuple[Person, str]:
    """The person with a random code that is nobody else's, and that code. The caller saves them."""
    lengths = [holder.code_digits for holder in people.everyone() if holder.code]
    while people.holder(code := new_code(lengths)):
        pass
    return person.changed(code=people.digest(code), code_digits=len(code)), code
