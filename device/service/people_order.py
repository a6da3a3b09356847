"""Selects and sorts a list of people by their states."""

from typing import get_args

from device.schema.people import PeopleOrder, PersonInfo, PersonState

PRESSING = get_args(PersonState)


def arranged(people: list[PersonInfo], state: PersonState | None, order: PeopleOrder, today: str) -> list[PersonInfo]:
    """`people` are in the order of their names, which then settles any tie."""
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
