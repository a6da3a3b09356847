"""Reads events from the audit log."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from device.schema.decisions import Reason
from device.schema.events import EventDetail
from device.store.audit import LogBroken
from device.store.database import Database

WINDOW = 20_000
"""A search takes the database for this many events at a time, so a visit never waits for all of it."""
OWN = ""
DOOR_IS = "coalesce(CASE WHEN json_valid(detail) THEN json_extract(detail, '$.door') END, '') = ?"
CODES = {reason.text: reason.value for reason in Reason}
"""Version 0.1.0 stored only the text of a reason."""


@dataclass(frozen=True)
class StoredEvent:
    """An event as it is stored, with the person's ID."""

    seq: int
    time: float
    kind: str
    person: str | None
    detail: EventDetail


@dataclass(frozen=True)
class Search:
    """The events that meet all of these conditions. `after` and `before` are event numbers, and are not included."""

    database: Database
    kinds: Sequence[str] = ()
    person: str | None = None
    after: int | None = None
    before: int | None = None
    from_time: float | None = None
    until_time: float | None = None
    door: str | None = OWN
    """A hub's log also holds its doors' events. This is the name of one of them, or OWN, or None for all."""

    def oldest(self, limit: int) -> Iterator[StoredEvent]:
        return itertools.starmap(_read, self._rows(limit, "ASC"))

    def newest(self, limit: int) -> Iterator[StoredEvent]:
        return itertools.starmap(_read, self._rows(limit, "DESC"))

    def latest(self) -> StoredEvent | None:
        return next(self.newest(1), None)

    def times_and_people(self) -> Iterator[tuple[float, str]]:
        """The time and the person's ID of each of these events that has a person. It is much faster than `oldest`."""
        return (row for row in self._rows(2**62, "ASC", "CAST(time AS REAL), person") if row[1])

    def before_last(self, count: int) -> int:
        """The `after` that leaves only the newest `count` of these events."""
        return next(itertools.islice(self._rows(count + 1, "DESC", "seq"), count, None), [0])[0]

    def _rows(self, limit: int, order: str, columns: str = "seq, time, kind, person, detail") -> Iterator[Any]:
        """A clock can go backwards, so times say nothing of where in the log to look."""
        tests = {
            "person = ?": self.person,
            "time >= ?": self.from_time,
            "time < ?": self.until_time,
            DOOR_IS: self.door,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        # With a person, their index is the shorter; a unary plus keeps SQLite off the other.
        of_kind = [f"{'+' if self.person else ''}kind IN ({', '.join('?' * len(self.kinds))})"] if self.kinds else []
        where = " AND ".join(["seq >= ?", "seq < ?", *given, *of_kind])
        query = f"SELECT {columns} FROM events WHERE {where} ORDER BY seq {order} LIMIT ?"
        ((first, last),) = self.database.run("SELECT (SELECT min(seq) FROM events), (SELECT max(seq) FROM events)")
        low = max(first or 0, (self.after or 0) + 1)
        high = (last or 0) + 1 if self.before is None else min((last or 0) + 1, self.before)
        starts = range(low, high, WINDOW)
        for start in starts if order == "ASC" else reversed(starts):
            rows = self.database.run(query, (start, min(start + WINDOW, high), *given.values(), *self.kinds, limit))
            yield from rows
            if not (limit := limit - len(rows)):
                return


def _read(seq: int, time: float, kind: str, person: str | None, text: str) -> StoredEvent:
    try:
        detail = EventDetail.model_validate_json(text)
        if detail.reason in CODES and not detail.reason_code:
            detail = detail.changed(reason_code=CODES[detail.reason])
        return StoredEvent(seq, float(time), kind, person, detail)
    except (ValidationError, ValueError, TypeError):
        raise LogBroken("the log holds an unreadable event; `doorvault log verify` says which") from None
