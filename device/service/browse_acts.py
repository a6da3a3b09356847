"""The acts that look things up a page at a time, and sum up how recognition is doing."""

from __future__ import annotations

import statistics
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from device.access.hours import parse_date
from device.service.acts import Acts
from device.service.person_acts import describe
from device.store import history, names
from device.store.audit import Event

LONGEST_PAGE = 1000
RECENT_VISITS = 2000
RETRY_SECONDS = 45
"""A refused touch names nobody. It is put down to whoever is let in next, if that is within this time."""
FEWEST_STRUGGLES, STRUGGLING_SHARE = 3, 0.2


class BrowseActs(Acts):
    def note(self, kind: str, reason: str | None = None) -> None:
        """Logs an act that was done outside the store, such as a change of accounts or settings."""
        self._log(kind, reason=reason)

    def find_people(self, text: str = "", group: str = "", offset: int = 0, limit: int = 50) -> dict[str, Any]:
        """Those whose name or member number holds every word of `text`, whatever its case and accents."""
        words, found = names.bare(text).split(), self._store.people.everyone()
        if group:
            group_id = self._group(group)[0]
            found = [person for person in found if group_id in person.groups]
        for word in words:
            found = [person for person in found if word in names.bare(f"{person.name} {person.member or ''}")]
        groups = self._store.rules.read().groups
        return {"total": len(found), "people": [describe(person, groups) for person in found[offset : offset + limit]]}

    def person_by_id(self, person_id: str) -> dict[str, Any] | None:
        person = self._store.people.get(person_id)
        return describe(person, self._store.rules.read().groups) if person else None

    def history(
        self,
        limit: int = 50,
        before: int | None = None,
        person_id: str = "",
        kinds: Sequence[str] = (),
        start: str = "",
        end: str = "",
    ) -> list[dict[str, Any]]:
        """One page, newest first. `start` and `end` are days, both included. Times are the door's own."""
        events = list(
            history.newest(
                self._store.database,
                min(limit, LONGEST_PAGE),
                before=before,
                person=person_id or None,
                kinds=kinds,
                start=self._midnight(start, 0) if start else None,
                end=self._midnight(end, 1) if end else None,
            )
        )
        people = {who: self._store.people.get(who) for who in {event.person for event in events} if who}
        return [
            {"seq": event.seq, "time": self._door.clock.local(event.time), "kind": event.kind}
            | {"person": person and person.name, "person_id": event.person, **event.detail}
            for event in events
            for person in [people.get(event.person or "")]
        ]

    def security(self) -> dict[str, Any]:
        """The rate and tree in force, and what they have cost in the latest visits by finger."""
        events = history.newest(self._store.database, RECENT_VISITS, kinds=("granted", "refused"))
        visits = [event for event in events if "steps" in event.detail][::-1]
        grants = [event.detail for event in visits if event.kind == "granted"]
        entries, struggles = _struggles(visits)
        struggling = [
            {"id": who, "name": person.name, "entries": entries[who], "retried": count}
            for who, count in struggles.most_common()
            if count >= max(FEWEST_STRUGGLES, STRUGGLING_SHARE * entries[who])
            and (person := self._store.people.get(who))
            and person.traits
        ]
        return self._recognition.judging() | {
            "granted": len(grants),
            "unrecognised": sum(event.kind == "refused" and not event.person for event in visits),
            "early": sum(grant["traits"] == ["finger"] for grant in grants),
            "with_face": sum("face" in grant["traits"] for grant in grants),
            "with_second_touch": sum("finger2" in grant["traits"] for grant in grants),
            "retried": struggles.total(),
            "median_ms": round(statistics.median(grant["ms"] for grant in grants)) if grants else None,
            "struggling": struggling,
        }

    def _midnight(self, day: str, later: int) -> float:
        date = min(datetime.fromisoformat(parse_date(day)), datetime(9000, 1, 1)) + timedelta(later)
        return date.replace(tzinfo=self._door.clock.zone).timestamp()


def _struggles(visits: Sequence[Event]) -> tuple[Counter[str], Counter[str]]:
    """For each person: their entries, and those of them that followed a touch which was not recognised."""
    entries, struggles, missed = Counter[str](), Counter[str](), None
    for visit in visits:
        if visit.kind == "granted" and visit.person:
            entries[visit.person] += 1
            struggles[visit.person] += missed is not None and 0 <= visit.time - missed <= RETRY_SECONDS
        missed = visit.time if visit.kind == "refused" and not visit.person else None
    return entries, struggles
