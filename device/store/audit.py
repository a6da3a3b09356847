"""The audit log: a chain of keyed tags, whose two ends are held in a tagged head.

    link[n]       = tag("event", link[n - 1], n, time, kind, detail)
    person_tag[n] = tag("person", link[n], person)

The person is tagged beside the chain, not in it, so the key's holder can make an event anonymous and leave no trace of
whose it was. No write may put a valid tag on something forged: one that meets damage leaves it, or records it in the
chain as a log-damaged event, which fails verification for as long as it is kept.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from typing import Any

import msgpack

from device.errors import DoorvaultError
from device.schema.events import EventDetail, Kind
from device.store.database import Database
from device.store.keys.derived import Keys

BATCH = 1000
"""Long work takes the database this many events at a time, so a visit never waits for all of it."""
COLUMNS = "seq, time, kind, detail, link, person, person_tag"


class LogBroken(DoorvaultError):
    """The log was altered, cut or damaged."""


@dataclass(frozen=True)
class Head:
    """The two ends of the chain."""

    base: int = 0
    """The last event that retention has dropped."""
    base_link: bytes = b""
    last: int = 0
    last_link: bytes = b""


@dataclass(frozen=True)
class ChainedEvent:
    """An event as it is stored, and what is wrong with its place in the chain, if anything."""

    seq: int
    time: float
    kind: str
    detail: str
    link: bytes
    person: str | None
    fault: str | None


class Audit:
    """Appends to the log, prunes it and verifies it. `log_reader` reads it."""

    def __init__(self, database: Database, keys: Keys) -> None:
        self._database = database
        self._tag = keys.tag

    def begin(self) -> None:
        self._set_head(Head())

    def append(
        self, kind: str, person: str | None = None, detail: EventDetail | None = None, at: float | None = None
    ) -> None:
        with self._database.transaction():
            head = self._mended_head()
            seq, now, text = (
                head.last + 1,
                at or time.time(),
                detail.model_dump_json(exclude_unset=True) if detail else "{}",
            )
            link = self._tag("event", head.last_link, seq, now, kind, text)
            row = (seq, now, kind, text, link, person, self._tag("person", link, person))
            self._database.run(f"INSERT INTO events ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            self._set_head(replace(head, last=seq, last_link=link))

    def anonymise(self, person: str) -> None:
        self.attribute(person, None)

    def attribute(self, person: str, successor: str | None) -> None:
        """Gives the person's events to another ID, or to nobody."""
        with self._database.transaction():
            for seq, link, tag in self._database.run(
                "SELECT seq, link, person_tag FROM events WHERE person = ?", (person,)
            ):
                honest = tag == self._tag("person", link, person)
                values = (successor, self._tag("person", link, successor) if honest else b"", seq)
                self._database.run("UPDATE events SET person = ?, person_tag = ? WHERE seq = ?", values)

    def prune(self, *, keep: int) -> int:
        """Drops one batch of the events that come before the newest `keep`. Returns how many."""
        with self._database.transaction():
            head = self._mended_head()
            seq, link, dropped, fault = head.base, head.base_link, 0, None
            for row in self._rows(head.base, head.last):
                if row[0] > head.last - keep:
                    break
                fault = fault or self._fault(row, seq, link)
                seq, link, dropped = row[0], row[4], dropped + 1
            if dropped:
                self._database.run("DELETE FROM events WHERE seq <= ?", (seq,))
                self._set_head(replace(head, base=seq, base_link=link))
            if fault:
                self.append(Kind.LOG_DAMAGED, detail=EventDetail(reason=fault))
            return dropped

    def verify(self) -> Head:
        """Raises LogBroken at the first fault."""
        head = self._checked_head()
        seq, link = head.base, head.base_link
        while seq < head.last:
            rows = self._rows(seq, head.last)
            if (now := self._checked_head()).base > seq:  # Retention overtook the walk.
                head, seq, link = now, now.base, now.base_link
                continue
            if not rows:
                raise LogBroken(f"the log was cut short: events {seq + 1} to {head.last} are missing")
            for row in rows:
                if fault := self._fault(row, seq, link):
                    raise LogBroken(fault)
                if row[2] == Kind.LOG_DAMAGED:
                    raise LogBroken(f"event {row[0]} records earlier damage: {json.loads(row[3])['reason']}")
                seq, link = row[0], row[4]
        if link != head.last_link:
            raise LogBroken("the log's events do not belong to its head")
        return head

    def head(self) -> Head:
        with self._database.transaction():
            return self._mended_head()

    def link(self, seq: int) -> bytes | None:
        """None if the log has no such event, and it is not the last that retention dropped."""
        if rows := self._database.run("SELECT link FROM events WHERE seq = ?", (seq,)):
            return rows[0][0]
        return head.base_link if (head := self.head()).base == seq else None

    def chained(self, after: int, limit: int) -> Iterator[ChainedEvent]:
        """The events that follow `after`, each checked against the one before it."""
        rows = self._rows(after, 2**62, limit)
        seq, link = after, (self.link(after) or b"") if rows else b""
        for row in rows:
            yield ChainedEvent(*row[:6], fault=self._fault(row, seq, link))  # type: ignore[misc]
            seq, link = row[0], row[4]

    def _rows(self, after: int, last: int, limit: int | None = None) -> list[Any]:
        query = f"SELECT {COLUMNS} FROM events WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?"
        return self._database.run(query, (after, last, limit or BATCH))

    def _fault(self, row: Any, previous: int, previous_link: bytes) -> str | None:
        seq, at, kind, detail, link, person, person_tag = row
        if seq != previous + 1:
            return f"events {previous + 1} to {seq - 1} were deleted from the log"
        if link != self._tag("event", previous_link, seq, at, kind, detail):
            return f"event {seq} was altered"
        if person_tag != self._tag("person", link, person):
            return f"the person in event {seq} was altered"
        return None

    def _checked_head(self) -> Head:
        ((stored, first, last),) = self._database.run(
            "SELECT (SELECT value FROM facts WHERE name = 'log head'),"
            " (SELECT min(seq) FROM events), (SELECT max(seq) FROM events)"
        )
        if not isinstance(stored, bytes) or stored[:32] != self._tag("head", stored[32:]):
            raise LogBroken("the log's head was altered or removed, so events may be missing")
        head = Head(*msgpack.unpackb(stored[32:]))
        if first is not None and not head.base < first <= last <= head.last:
            raise LogBroken("the log holds events that its head does not cover")
        return head

    def _mended_head(self) -> Head:
        """The door must go on logging after damage, without hiding it."""
        try:
            return self._checked_head()
        except LogBroken as broken:
            ends = [
                self._database.run(f"SELECT seq, link FROM events ORDER BY seq {order} LIMIT 1")
                for order in ("ASC", "DESC")
            ]
            self._set_head(Head(ends[0][0][0] - 1, b"", *ends[1][0]) if ends[0] else Head())
            self.append(Kind.LOG_DAMAGED, detail=EventDetail(reason=str(broken)))
            return self._checked_head()

    def _set_head(self, head: Head) -> None:
        packed = msgpack.packb(astuple(head))
        self._database.set_fact("log head", self._tag("head", packed) + packed)
