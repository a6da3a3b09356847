"""What a new person starts with. A mistyped name creates a person, so that must not be enough to give access."""

import difflib

from device import names
from device.access.rules import DEFAULT_GROUP
from device.schema.profile import Person
from device.store.people import ROSTER_USED
from device.store.store import Store

SIMILARITY = 0.8
MOST_SIMILAR = 3


def newcomer(store: Store, name: str, *, by_roster: bool = False) -> Person:
    """A person who is not yet stored, in the groups that they get if none is named."""
    return store.people.new(name).changed(groups=starting_groups(store, by_roster=by_roster))


def starting_groups(store: Store, *, by_roster: bool = False) -> list[str]:
    """The default group, unless this door decides who comes in by groups of its own or by a roster."""
    has_own_groups = len(store.rules.read().groups) > 1
    return [] if has_own_groups or (store.database.fact(ROSTER_USED) and not by_roster) else [DEFAULT_GROUP]


def similar_names(store: Store, person: Person) -> list[str]:
    """The names of others that this person's name could be a slip for, closest first."""
    others = {_comparable(other.name): other for other in store.people.everyone() if other.id != person.id}
    wanted = _comparable(person.name)
    # Names that differ only in their digits, such as p01 and p02, belong to a numbered series.
    unnumbered = [other for other in others if _without_digits(other) != _without_digits(wanted) or other == wanted]
    return [
        store.people.label(others[other])
        for other in difflib.get_close_matches(wanted, unnumbered, MOST_SIMILAR, SIMILARITY)
    ]


def _comparable(name: str) -> str:
    """Without case, accents, commas or word order, so that "Berg, Zoë" equals "zoe berg"."""
    return " ".join(sorted(names.bare(name).replace(",", " ").split()))


def _without_digits(name: str) -> str:
    return "".join(character for character in name if not character.isdigit())
