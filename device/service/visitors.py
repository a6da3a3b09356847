"""The operations on visitors: people with a code for a span of time, who are erased afterwards."""

import time
from datetime import datetime

from device import names
from device.access.hours import parse_time
from device.errors import DoorvaultError
from device.rpc.operations import operation
from device.schema.events import Kind
from device.schema.profile import Person, VisitorPass
from device.schema.visitors import NewVisitor, VisitorInfo
from device.service.base import ServicePart
from device.service.erasure import erase_past_visitors
from device.service.fobs import with_new_code
from device.service.joined_door import refuse_if_joined
from device.service.reader_warnings import reader_warnings
from device.site.hub.doors import door_names

MOST_USES = 10_000
TIME_UNKNOWN = "the door does not know the time, and refuses visitors until it does: see `doorvault clock`"


class VisitorOperations(ServicePart):
    """Adds and lists visitors. They are suspended and revoked like anyone else."""

    @operation("viewer")
    def all(self) -> list[VisitorInfo]:
        """Those whose pass ends first come first."""
        with self._store.database.exclusive():
            visitors = sorted(self._store.people.visitors(), key=lambda one: one.visit.ends if one.visit else 0)
            return [self._describe(visitor) for visitor in visitors]

    @operation("enroller")
    def add(
        self, name: str, ends: str, starts: str | None = None, uses: int | None = None, doors: list[str] | None = None
    ) -> NewVisitor:
        """Without a day, `starts` is today and `ends` is on the day of `starts`. On a site, `doors` is needed."""
        refuse_if_joined(self._store, "visitors are added")
        people, now = self._store.people, self._door.clock.now()
        visit = self._read_pass(ends, starts, uses, now.time or time.time())
        with self._store.transaction():
            erase_past_visitors(self._store, now)
            if (namesake := people.named(names.clean(name))) and namesake.visit:
                raise DoorvaultError(f"{namesake.name} is already a visitor; revoke them first, or use another name")
            if namesake:
                raise DoorvaultError(f"there is already someone called {namesake.name}; give the visitor another name")
            visitor, code = with_new_code(
                people, people.new(name).changed(groups=[], visit=visit, doors=self._doors(doors))
            )
            people.save(visitor)
            self._log(Kind.ADDED, visitor.id, "a visitor")
            self._log(Kind.CODE_ISSUED, visitor.id)
        warnings = [*reader_warnings(self._host, visitor, "code"), *[TIME_UNKNOWN] * (not now.source)]
        return NewVisitor(**vars(self._describe(visitor)), new_code=code, warnings=warnings)

    def _doors(self, wanted: list[str] | None) -> list[str]:
        if wanted:
            return door_names(self._store, wanted)
        if len(known := self._store.site.door_names()) > 1:
            raise DoorvaultError(f"say which doors the visitor may use (--door); the doors are {', '.join(known)}")
        return known

    def _read_pass(self, ends: str, starts: str | None, uses: int | None, now: float) -> VisitorPass:
        if uses is not None and not 1 <= uses <= MOST_USES:
            raise DoorvaultError(f"a visitor's code can have 1 to {MOST_USES} uses")
        clock = self._door.clock
        today = datetime.fromtimestamp(now, clock.zone)
        try:
            first = parse_time(starts, today).timestamp() if starts is not None else None
            last = parse_time(ends, datetime.fromtimestamp(first, clock.zone) if first else today).timestamp()
            shown = clock.local(last)
        except (OverflowError, ValueError):
            raise DoorvaultError("that time is too far ahead") from None
        if first and last <= first:
            raise DoorvaultError(f"the pass would end at {shown}, which is not after its start, {clock.local(first)}")
        if last <= now:
            raise DoorvaultError(f"the pass would end at {shown}, which has passed; the door has {clock.local(now)}")
        return VisitorPass(starts=first, ends=last, uses=uses)

    def _describe(self, visitor: Person) -> VisitorInfo:
        assert visitor.visit
        visit, local = visitor.visit, self._door.clock.local
        return VisitorInfo(
            id=visitor.id,
            name=visitor.name,
            starts=local(visit.starts) if visit.starts else None,
            ends=local(visit.ends),
            uses=visit.uses,
            used=self._store.people.uses(visitor.id),
            doors=visitor.doors,
            cancelled=visitor.suspended or not visitor.code,
        )
