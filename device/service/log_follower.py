"""Follows the audit log, which is the queue of the links and of scripts: it is on disk, in order, and forgets those who
are revoked.

A place is an event's number and time. The number alone will not do, since a restored log uses old numbers again.
"""

import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from device.errors import DoorvaultError
from device.schema.events import Event, LogQuery
from device.service.service import Service

PAGE = 100
REPLACED = "log-replaced"
CURSOR = re.compile(r"([0-9]{1,18})(?:@([0-9]{1,12}(?:\.[0-9]{1,20})?))?")


class Place(NamedTuple):
    """How far a reader has got in the log."""

    seq: int
    time: float | None = None
    """None for an event that was never seen."""


def end(door: Service) -> Place:
    newest = _read(door, door.log.before_last(1), 1)
    return _place(newest[0]) if newest else Place(0)


def following(door: Service, place: Place, backlog: int) -> list[tuple[Event, Place]]:
    """The next few events, each with the place that it leads to. A break in the log comes as a notice of its own."""
    page: list[Event] = _read(door, place.seq - 1, PAGE + 1)
    marked = page.pop(0) if page and page[0].seq == place.seq else None
    if marked and place.time not in (None, marked.timestamp):
        return _replaced(door, place, backlog)
    if marked and not page:
        return []
    newest = door.log.before_last(0)
    if not page:  # Unless retention has emptied the log, it now ends before this place.
        return _replaced(door, place, backlog) if 0 < newest < place.seq else []
    lost = page[0].seq - 1
    if (last := max(lost, newest - backlog)) > place.seq:
        reason = "the log no longer holds them" if last == lost else f"more than {backlog} events were waiting"
        seen = _read(door, last - 1, 1)
        after = _place(seen[0]) if seen and seen[0].seq == last else Place(last)
        return [(_notice("skipped", first=place.seq + 1, last=last, reason=reason), after)]
    return [(event, _place(event)) for event in page]


def parse_cursor(cursor: str) -> Place:
    """Reads an event's `cursor`, or its bare `seq`."""
    if not (match := CURSOR.fullmatch(cursor.strip())):
        raise DoorvaultError(f"{cursor[:40]!r} is not a place in the log; give an event's cursor or its seq")
    return Place(int(match[1]), float(match[2]) if match[2] else None)


def resume_after(door: Service, place: Place) -> int:
    """The number of the last event that a reader at this place has seen, even if a backup has been restored since."""
    page = following(door, place, backlog=2**62) if place.time is not None else []
    return page[0][1].seq if page and page[0][0].kind == REPLACED else place.seq


def _replaced(door: Service, place: Place, backlog: int) -> list[tuple[Event, Place]]:
    """After a restore, resumes at the last event that is no newer than the place, so old events are not resent."""
    newest = door.log.before_last(0)
    resume = Place(max(newest - backlog, 0))
    for after in range(newest - PAGE, resume.seq - PAGE, -PAGE):
        if old := [event for event in _read(door, after, PAGE) if event.timestamp <= (place.time or time.time())]:
            resume = _place(old[-1])
            break
    return [(_notice(REPLACED, next=resume.seq + 1), resume)]


def _read(door: Service, after: int, limit: int) -> list[Event]:
    return door.log.read(LogQuery(after=max(after, 0), limit=limit))


def _place(event: Event) -> Place:
    return Place(event.seq, event.timestamp)


def _notice(kind: str, **detail: object) -> Event:
    """Tells of a break in the log. It is in no log itself, so its number is 0."""
    head = {"seq": 0, "time": "", "timestamp": time.time(), "kind": kind, "person": None, "person_id": None}
    return Event.model_validate(head | detail)


def read_events(door: Service, query: LogQuery) -> Iterator[Event]:
    """Every event that the query selects, in its order, read a page at a time."""
    while page := door.log.read(query):
        yield from page
        query = query.changed(**{"before" if query.newest_first else "after": page[-1].seq})
