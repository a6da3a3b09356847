"""The operations on the audit log."""

import difflib
from datetime import datetime, timedelta
from typing import TypeVar

from device import names
from device.access.hours import parse_date
from device.errors import DoorvaultError, NotFound
from device.rpc.operations import operation
from device.schema.attendance import Attendance
from device.schema.events import LONGEST_PAGE, Event, EventDetail, Kind, LogQuery, Topic, VerifiedLog, Walked, kinds_of
from device.schema.profile import Person
from device.service.attendance import summarise
from device.service.base import ServicePart
from device.store.log_reader import OWN, Search, StoredEvent
from device.traits.registry import catalogue

NOTED = (*kinds_of(Topic.SIGN_IN, Topic.ACCOUNT), Kind.SETTINGS_CHANGED, Kind.LOG_EXPORTED, Kind.BACKUP_FAILED)
"""The kinds of event that happen outside the daemon, and that a caller may therefore report."""

AnyWalked = TypeVar("AnyWalked", bound=Walked)


class LogOperations(ServicePart):
    """Reads and verifies the log, and adds what happened elsewhere."""

    @operation("viewer", "link")
    def read(self, query: LogQuery) -> list[Event]:
        """One page of events. Names are looked up as they are now, since the log itself holds none."""
        search, limit = self._search(query), min(query.limit, LONGEST_PAGE)
        events = list(search.newest(limit) if query.newest_first else search.oldest(limit))
        people = {person: self._store.people.get(person) for person in {event.person or "" for event in events}}
        return [self._shown(event, people[event.person or ""]) for event in events]

    @operation("viewer")
    def attendance(self, start: str = "", end: str = "", person_id: str = "") -> list[Attendance]:
        """Each person's first and last entry, on the first few days from `start` on which anyone came in."""
        entries = self._search(LogQuery(kinds=(Kind.GRANTED,), person_id=person_id, start=start, end=end))
        people = {person.id: person for person in self._store.people.everyone()}
        return list(summarise(entries.times_and_people(), people, self._door.clock.zone))

    @operation("viewer", "link")
    def before_last(self, count: int, query: LogQuery | None = None) -> int:
        """The `after` from which `read` gives the newest `count` events."""
        return self._search(query or LogQuery()).before_last(count)

    @operation("viewer")
    def check_kinds(self, kinds: list[str]) -> None:
        """Refuses a kind that doorvault does not write and that the log does not hold, since it must be a slip."""
        known = {*map(str, Kind), *(f"{trait}-withdrawn" for trait in catalogue())}
        for kind in kinds:
            if kind not in known and not Search(self._store.database, [kind], door=None).latest():
                close = difflib.get_close_matches(kind.casefold(), known)
                advice = f"did you mean {' or '.join(close)}?" if close else f"the kinds are {', '.join(sorted(known))}"
                raise DoorvaultError(f"there is no kind of event called {kind[:40]!r}; {advice}")

    @operation("viewer")
    def local_time(self, timestamp: float) -> str:
        return self._door.clock.local(timestamp)

    @operation("owner")
    def verify(self) -> VerifiedLog:
        head = self._store.audit.verify()
        return VerifiedLog(first=head.base + 1, last=head.last, link=head.last_link.hex())

    @operation("viewer")
    def note(self, kind: Kind, reason: str | None = None) -> None:
        """Logs something that was done outside the store, such as a change of accounts or settings."""
        if kind not in NOTED:
            raise DoorvaultError(f"only the door itself logs {kind}")
        self._store.audit.append(kind, None, self._signed(EventDetail(reason=reason)))

    @operation("link")
    def note_refused_command(self, reason: str) -> None:
        self._log(Kind.REMOTE_REFUSED, reason=reason)

    def _search(self, query: LogQuery) -> Search:
        start, end = (self._midnight(day, later) if day else None for later, day in enumerate((query.start, query.end)))
        person, door = query.person_id or None, self._door_in_log(query.door) if query.door else None
        return Search(self._store.database, query.kinds, person, query.after, query.before, start, end, door)

    def _door_in_log(self, name: str) -> str:
        """A door that has been expelled can still be asked for, as it was spelt."""
        if names.key(name) == names.key(self._store.site.require_hub().name):
            return OWN
        try:
            return self._store.site.door_named(name).name
        except NotFound:
            if Search(self._store.database, [Kind.DOOR_EXPELLED], door=name).latest():
                return name
            raise

    def _midnight(self, day: str, days_later: int) -> float:
        date = min(datetime.fromisoformat(parse_date(day)), datetime(9000, 1, 1)) + timedelta(days_later)
        return date.replace(tzinfo=self._door.clock.zone).timestamp()

    def _shown(self, event: StoredEvent, person: Person | None) -> Event:
        detail = with_path(event.detail)
        if detail.steps:
            detail = detail.changed(steps=tuple(map(with_path, detail.steps)))
        head = {"seq": event.seq, "time": self._door.clock.local(event.time), "timestamp": event.time}
        who = {"kind": event.kind, "person": person and person.name, "person_id": event.person}
        head |= {"cursor": f"{event.seq}@{event.time!r}", "member": person and person.member}
        return Event.model_validate(detail.model_dump(exclude_unset=True) | head | who)


def with_path(walked: AnyWalked) -> AnyWalked:
    """Adds the steps of a walk as text."""
    return walked.changed(path=tuple(map(str, walked.walk))) if "walk" in walked.model_fields_set else walked
