"""Decides which suspensions a roster may end. An administrator's is never one of them."""

from collections.abc import Iterable

from device.schema.profile import Person
from device.store.people import MARKED_BY_ROSTER
from device.store.store import Store


class RosterSuspensions:
    """Follows each member's suspension through one roster. Nothing is stored until `save`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._marked = set((store.database.fact(MARKED_BY_ROSTER) or b"").decode().split())
        self.kept: list[tuple[Person, str]] = []
        """Those who stay suspended although the roster lists them, each with the reason."""

    def listed(self, person: Person, marked: bool | None) -> Person:
        """The person as a row leaves them. `marked` is the row's `suspended` cell, or None with no such column."""
        if person.suspended and not person.suspended_by_roster:
            if not marked:
                self.kept.append((person, "an administrator suspended them, and only an administrator can resume them"))
            return person
        if marked:
            self._marked.add(person.id)
            return person if person.suspended else person.changed(suspended=True, suspended_by_roster=True)
        if marked is None and person.suspended and person.id in self._marked:
            self.kept.append((person, "an earlier roster marked them suspended, and this one has no such column"))
            return person
        self._marked.discard(person.id)
        return person.changed(suspended=False, suspended_by_roster=False)

    def missing(self, person: Person) -> Person:
        """A member who is not suspended, as a roster that omits them leaves them."""
        self._marked.discard(person.id)
        return person.changed(suspended=True, suspended_by_roster=True)

    def log_reason(self, person: Person) -> str:
        return f"by the roster, which {'marks them suspended' if person.id in self._marked else 'no longer lists them'}"

    def save(self, everyone: Iterable[Person]) -> None:
        still = self._marked & {person.id for person in everyone if person.suspended}
        self._store.database.set_fact(MARKED_BY_ROSTER, " ".join(sorted(still)).encode())
