"""The operations that read the audit log from its oldest event, and check it."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from device.errors import DoorvaultError
from device.service.acts import Acts
from device.service.browse_acts import LONGEST_PAGE
from device.service.event_kinds import known_kinds
from device.store.audit import Kinds


class LogActs(Acts):
    """What `doorvault log` and the links ask of the audit log."""

    def events(
        self, after: int = 0, limit: int = LONGEST_PAGE, name: str | None = None, kind: Kinds = None
    ) -> list[dict[str, Any]]:
        """One page, oldest first. Names are looked up as they are now; the log itself holds none."""
        events = self._store.audit.events(after, max(0, min(limit, LONGEST_PAGE)), person=self._id(name), kind=kind)
        people = {who: self._store.people.get(who) for who in {event.person for event in events} if who}
        return [
            {"seq": event.seq, "time": event.time, "kind": event.kind, "person": person and person.name, **event.detail}
            for event in events
            for person in [people.get(event.person or "")]
        ]

    def before_last(self, count: int, name: str | None = None, kind: Kinds = None) -> int:
        """The `after` from which `events` gives the newest `count`."""
        return self._store.audit.before_last(count, person=self._id(name), kind=kind)

    def check_kinds(self, kinds: Sequence[str]) -> None:
        """Refuses a kind that doorvault does not write and that the log does not hold, since it must be a slip."""
        known = known_kinds()
        for kind in kinds:
            if kind not in known and not (kind and self._store.audit.events(0, 1, kind=kind)):
                close = difflib.get_close_matches(kind.casefold(), known)
                advice = f"did you mean {' or '.join(close)}?" if close else f"the kinds are {', '.join(sorted(known))}"
                raise DoorvaultError(f"there is no kind of event called {kind[:40]!r}; {advice}")

    def local_times(self, times: Sequence[float]) -> list[str]:
        """In ISO form, in the door's time zone."""
        try:
            clock = self._door.clock
        except DoorvaultError:  # The log must be readable while the settings are not. Each time states its offset.
            return [datetime.fromtimestamp(time).astimezone().isoformat(timespec="seconds") for time in times]
        return [clock.local(time) for time in times]

    def verify_log(self) -> dict[str, Any]:
        head = self._store.audit.verify()
        return {"first": head.base + 1, "last": head.last, "link": head.last_link.hex()}

    def _id(self, name: str | None) -> str | None:
        return None if name is None else self._named(name).id
