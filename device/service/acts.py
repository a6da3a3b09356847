"""What all acts share: the store, the door, and who is acting."""

from __future__ import annotations

import copy
import os
import pwd
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from device.access.rules import Group
from device.errors import DoorvaultError
from device.service.ports import Doorway, Recognition
from device.store import names
from device.store.database import StoreFault
from device.store.people import Person
from device.store.store import Store


class Acts:
    def __init__(self, store: Store, recognition: Recognition, door: Doorway) -> None:
        self._store = store
        self._recognition = recognition
        self._door = door
        self._actor = {"by": _user(os.getuid())}
        self._unfinished: list[Callable[[], None]] = []
        # An enrolment's search for a duplicate finger holds only until the next record is stored.
        self._enrolling = threading.Lock()
        self._releasing = threading.Lock()

    def for_user(self, uid: int) -> Self:
        """The same service for one client. It is not an act, so no client can choose its own user."""
        theirs = copy.copy(self)
        theirs._actor = {"by": _user(uid)}
        theirs._unfinished = []
        return theirs

    def leave(self) -> None:
        """The client has gone, perhaps in the middle of an act. Nothing that it began may keep the door out of work."""
        while self._unfinished:
            self._unfinished.pop()()

    def act_for(self, account: str) -> None:
        """Logs this client's further acts under an account of the caller's own, beside its Unix user."""
        self._actor = {"by": self._actor["by"], "account": names.clean(account)}

    def _log(self, kind: str, person: str | None = None, **detail: object) -> None:
        self._store.audit.append(kind, person, detail | self._actor)

    @contextmanager
    def _change(self) -> Iterator[None]:
        try:
            with self._store.transaction():
                yield
        except StoreFault as fault:  # A door that cannot be told to lock must not stand open.
            self._door.review(str(fault))
            raise
        self._door.review()

    def _named(self, name: str) -> Person:
        if person := self._store.people.named(name):
            return person
        raise DoorvaultError(f"there is nobody called {names.clean(name)}")

    def _group(self, name: str) -> tuple[str, Group]:
        groups = self._store.rules.read().groups
        for group_id, group in groups.items():
            if names.key(group.name) == names.key(name):
                return group_id, group
        known = ", ".join(sorted(group.name for group in groups.values()))
        raise DoorvaultError(f"there is no group called {names.clean(name)}; the groups are {known}")


def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"
