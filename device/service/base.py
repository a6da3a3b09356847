"""What every group of operations works with: the door's parts, and the caller."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from device.access.unknown_fobs import UnknownFobs
from device.errors import NotFound
from device.rpc.operations import Caller
from device.schema.door import DaemonStatus
from device.schema.events import EventDetail
from device.schema.people import PersonInfo
from device.schema.profile import Person
from device.sensors.lease import SensorLender
from device.service.joined_door import OWN_KINDS, refuse_if_joined
from device.service.person_fields import describe
from device.settings import Settings
from device.store.database import StoreFault
from device.store.store import Store
from device.store.timekeeper import Timekeeper
from device.worker.recognition import Recognition

if TYPE_CHECKING:
    from device.site.door.member import Member
    from device.site.hub.hub import Hub


class Doorway(Protocol):
    """The running door, as the service sees it. Each method raises DoorvaultError if it cannot do its work."""

    @property
    def clock(self) -> Timekeeper: ...

    @property
    def settings(self) -> Settings:
        """The settings in force."""

    def status(self) -> DaemonStatus: ...

    def require_release(self) -> None:
        """Checks that the strike can be released now."""

    def pulse(self) -> None: ...

    def shut(self) -> None:
        """Ends any hold-open until the next review. The caller holds the database's mutex."""

    def pair(self, key: bytes | None) -> None:
        """Gives the link to the access panel this key, or with None lets the panel set one."""

    def end_pairing(self) -> None: ...

    def restart(self) -> None: ...

    def retune(self, settings: Settings) -> None:
        """Puts these settings in force. They differ from the present ones only in the timings and the lockout."""

    def review(self, fault: str | None = None) -> None:
        """The rules have changed, or a `fault` of the store kept them from changing."""


@dataclass
class Host:
    """What all callers share."""

    store: Store
    recognition: Recognition
    sensors: SensorLender
    door: Doorway
    enrolling: threading.Lock = field(default_factory=threading.Lock)
    """An enrolment's search for a duplicate finger holds only until the next record is stored."""
    trying: threading.Lock = field(default_factory=threading.Lock)
    """Keys and logins are tried one at a time, or tries made side by side would all pass the lockout."""
    checked_backup: dict[str, list[bytes]] = field(default_factory=dict)
    """The one uploaded backup that awaits its confirmation, under the token that confirms it."""
    unknown_fobs: UnknownFobs = field(default_factory=UnknownFobs)
    site_side: Hub | Member | None = None
    """This store's side of its site, once that is in use. Dropping it only ends its sessions."""


class ServicePart:
    """The base of a class that works on the door for one caller."""

    def __init__(self, host: Host, caller: Caller) -> None:
        self._host, self._caller = host, caller
        self._store, self._recognition, self._door = host.store, host.recognition, host.door

    def _signed(self, detail: EventDetail | None = None) -> EventDetail:
        signed = (detail or EventDetail()).changed(by=self._caller.user)
        return signed.changed(account=self._caller.account) if self._caller.account else signed

    def _log(self, kind: str, person: str | None = None, reason: str | None = None) -> None:
        """On a joined door this refuses a change to people or groups, which undoes the caller's transaction."""
        if kind not in OWN_KINDS:
            refuse_if_joined(self._store)
        self._store.audit.append(kind, person, self._signed(EventDetail(reason=reason) if reason else None))

    def _person(self, person_id: str) -> Person:
        if person := self._store.people.get(person_id):
            return person
        raise NotFound("there is no such person")

    def _save_person(self, kind: str, person: Person) -> PersonInfo:
        self._store.people.save(person)
        self._log(kind, person.id)
        return self._person_info(person)

    def _person_info(self, person: Person) -> PersonInfo:
        return describe(person, self._store.rules.read().groups)

    @contextmanager
    def _changing_rules(self) -> Iterator[None]:
        """A transaction after which the door reads its rules again."""
        try:
            with self._store.transaction():
                yield
        except StoreFault as fault:  # A door that cannot be told to lock must not stand open.
            self._door.review(str(fault))
            raise
        self._door.review()
