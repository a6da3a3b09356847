"""The operations that read the audit log from its oldest event, and check it."""

from __future__ import annotations

from typing import Any

from device.service.acts import Acts
from device.service.browse_acts import LONGEST_PAGE


class LogActs(Acts):
    """What `doorvault log` and the links ask of the audit log."""

    def events(
        self, after: int = 0, limit: int = LONGEST_PAGE, name: str | None = None, kind: str | None = None
    ) -> list[dict[str, Any]]:
        """One page, oldest first. Names are looked up as they are now; the log itself holds none."""
        events = self._store.audit.events(after, max(0, min(limit, LONGEST_PAGE)), person=self._id(name), kind=kind)
        people = {who: self._store.people.get(who) for who in {event.person for event in events} if who}
        return [
            {"seq": event.seq, "time": event.time, "kind": event.kind, "person": person and person.name, **event.detail}
            for event in events
            for person in [people.get(event.person or "")]
        ]

    def before_last(self, count: int, name: str | None = None, kind: str | None = None) -> int:
        """The `after` from which `events` gives the newest `count`."""
        return self._store.audit.before_last(count, person=self._id(name), kind=kind)

    def verify_log(self) -> dict[str, Any]:
        head = self._store.audit.verify()
        return {"first": head.base + 1, "last": head.last, "link": head.last_link.hex()}

    def _id(self, name: str | None) -> str | None:
        return None if name is None else self._named(name).id
