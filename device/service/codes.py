"""Gives people codes."""

from device.access.guessing import new_code
from device.schema.profile import Person
from device.store.people import People


def with_new_code(people: People, person: Person) -> tuple[Person, str]:
    """The person with a random code that is nobody else's, and that code. The caller saves them."""
    lengths = [holder.code_digits for holder in people.everyone() if holder.code]
    while people.holder(code := new_code(lengths)):
        pass
    return person.changed(code=people.digest(code), code_digits=len(code)), code
