"""Decides which suspensions a roster may end. An administrator's is never one of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from device.store.people import Person
from device.store.store import Store

MARKED = "marked suspended by the roster"
"""The name of a stored fact: the IDs of those whom a roster's `suspended` column suspended, separated by spaces."""
OLD_REASON = "by the roster:"
"""How the reason began when version 0.1.0 logged a roster's suspension. It kept no other record of one."""


class RosterSuspensions:
    """Follows each member's suspension through one roster. Nothing is stored until `save`."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._marked = set((store.database.fact(MARKED) or b"").decode().split())
        self.kept: list[tuple[Person, str]] = []
        """Those who stay suspended although the roster lists them, each with the reason."""

    def listed(self, person: Person, marked: bool | None) -> Person:
        """The person as a row leaves them. `marked` is the row's `suspended` cell, or None with no such column."""
        if person.suspended and not (person.suspended_by_roster or self._logged_as_rosters(person)):
            if not marked:
                self.kept.append((person, "an administrator suspended them, and only an administrator can resume them"))
            return person
        if marked:
            self._marked.add(person.id)
            return person if person.suspended else replace(person, suspended=True, suspended_by_roster=True)
        if marked is None and person.suspended and person.id in self._marked:
            self.kept.append((person, "an earlier roster marked them suspended, and this one has no such column"))
            return person
        self._marked.discard(person.id)
        return replace(person, suspended=False, suspended_by_roster=False)

    def missing(self, person: Person) -> Person:
        """A member who is not suspended, as a roster that omits them leaves them."""
        self._marked.discard(person.id)
        return replace(person, suspended=True, suspended_by_roster=True)

    def log_reason(self, person: Person) -> str:
        return f"by the roster, which {'marks them suspended' if person.id in self._marked else 'no longer lists them'}"

    def save(self, everyone: Iterable[Person]) -> None:
        still = self._marked & {person.id for person in everyone if person.suspended}
        self._store.database.set_fact(MARKED, " ".join(sorted(still)).encode())

    def _logged_as_rosters(self, person: Person) -> bool:
        audit = self._store.audit
        events = [
            event
            for kind in ("added", "suspended", "resumed")
            for event in audit.events(audit.before_last(1, person=person.id, kind=kind), 1, person=person.id, kind=kind)
        ]
        latest = max(events, key=lambda event: event.seq, default=None)
        reason = str(latest.detail.get("reason", "")) if latest and latest.kind != "resumed" else ""
        if not (reason.startswith(OLD_REASON) and reason.endswith("suspended")):
            return False
        if latest and latest.kind == "added":  # Only a `suspended` column could add someone as suspended.
            self._marked.add(person.id)
        return True
