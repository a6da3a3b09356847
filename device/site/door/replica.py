"""A joined door's copy of the hub's items. `site_items` notes the hub's version of each."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import msgpack

from device.files import write_private
from device.schema.events import EventDetail, Kind
from device.schema.profile import Person
from device.site.messages import (
    ACCOUNTS,
    GONE,
    PERSON,
    REVOKED,
    RULE,
    Change,
    HeldItem,
    OfferedPerson,
    digest_of,
    pack,
    unpack,
)
from device.store.keys.derived import Damaged
from device.store.rulebook import ENROLMENT_DOORS, HOLD, KEYHOLDERS, LOCAL_RULES, OPEN_HOURS, SITE_LOCKDOWN, THIS_DOOR
from device.store.store import Store

REVISION = "revision of the site"
"""The name of the fact that holds the last revision that was applied."""
UNKNOWN = b"unknown"
"""The version of something that the door holds, but not as the hub sent it."""


class Replica:
    """Applies the hub's changes, and lists what the door holds. Methods that write are called inside a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._run = store.database.run

    @property
    def revision(self) -> int:
        return self._store.database.fact(REVISION) or 0

    @property
    def adopted(self) -> bool:
        """Whether the hub's rules are in force. Until then the door goes by its own."""
        return self._store.rules.value(THIS_DOOR) is not None

    @property
    def open_hours_would_widen(self) -> bool:
        """Whether the hub's rules would drop keyholders or holidays that limit this door's open hours.

        A merge carries holidays to the hub, but a door with no people of its own is not merged.
        """
        if self.adopted:
            return False
        rules, is_merged = self._store.rules.read(), any(not one.visit for one in self.own_people())
        return bool(rules.open_hours.spans and (rules.keyholders or (rules.holidays and not is_merged)))

    @property
    def enrols(self) -> bool:
        return self._store.rules.value(THIS_DOOR) in (self._store.rules.value(ENROLMENT_DOORS) or ())

    def own_people(self) -> list[Person]:
        """Those whom the door had before it joined, for as long as it goes by its own rules."""
        return [] if self.adopted else self._store.people.everyone()

    def apply(self, revision: int, name: str, changes: Sequence[Change]) -> list[str]:
        """Returns the IDs of those whose records have changed. An old revision changes nothing."""
        if revision <= self.revision:
            return []
        self._store.database.set_fact(REVISION, revision)
        if self.open_hours_would_widen:
            self._store.rules.put(OPEN_HOURS, "never")
            self._store.audit.append(Kind.OPEN_HOURS, detail=EventDetail(reason="never, on joining the site"))
        self._store.rules.put(THIS_DOOR, name)
        changed = []
        for change in changes:
            version, enrolment = change.version, change.enrolment
            if change.item.startswith(PERSON):
                before = self._held(change.item)
                version, enrolment = self._apply_person(change, *before)
                changed += [change.item.removeprefix(PERSON)] if enrolment != before[0] or not change.value else []
            elif change.item.startswith(RULE):
                self._apply_rule(change.item.removeprefix(RULE), change.value)
            elif change.item == ACCOUNTS and change.value:
                write_private(self._store.folder.site_accounts, change.value)
            self._run(
                "INSERT INTO site_items (item, version, enrolment, revision, notice) VALUES (?1, ?2, ?3, ?4, ?5) "
                "ON CONFLICT DO UPDATE SET version = ?2, revision = ?4, notice = ?5, enrolment = ?3, "
                "offered = offered AND enrolment = ?3 AND ?6",
                (change.item, version, enrolment, revision, change.notice, change.value is not None),
            )
        return changed

    def inventory(self, notices_after: int) -> list[HeldItem]:
        """All items by name, with the notices of every revocation and of all later revisions."""
        rows = {
            item: row for item, *row in self._run("SELECT item, version, enrolment, revision, notice FROM site_items")
        }
        versions, listed = dict(self._versions()), []
        for item in sorted({*rows, *versions}):
            version, enrolment, revision, notice = rows.get(item, (GONE, b"", 0, b""))
            notice = notice if version == REVOKED or revision > notices_after else b""
            if item in versions or notice:
                listed.append(HeldItem(item=item, version=versions.get(item, GONE), enrolment=enrolment, notice=notice))
        return listed

    def digest(self) -> bytes:
        return digest_of(self._versions())

    def offer_enrolment(self, person_id: str) -> None:
        """Notes that the hub has yet to take the person's new record. Call it in the transaction that stores that."""
        self._run(
            "INSERT INTO site_items (item, version, offered) VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET offered = 1",
            (PERSON + person_id, UNKNOWN),
        )

    def is_offered(self, person_id: str) -> bool:
        return self._held(PERSON + person_id)[1]

    def next_enrolment(self) -> OfferedPerson | None:
        for item, replaces in self._run("SELECT item, enrolment FROM site_items WHERE offered"):
            with suppress(Damaged):
                if person := self._store.people.get(item.removeprefix(PERSON)):
                    return OfferedPerson(
                        profile=pack(person), record=self._store.people.record(person.id), replaces=replaces
                    )
        return None

    def settle(self, person_id: str) -> None:
        """The hub has answered, and sends the person again as it has them."""
        self._run(
            "UPDATE site_items SET offered = 0, version = ?1, enrolment = ?1 WHERE item = ?2 AND offered",
            (UNKNOWN, PERSON + person_id),
        )

    def forget_versions(self, *, keep_revocations: bool) -> None:
        self._run("DELETE FROM site_items WHERE NOT (? AND version = ?)", (keep_revocations, REVOKED))
        self._store.database.set_fact(REVISION, 0)

    def _held(self, item: str) -> tuple[bytes, bool]:
        """The hub's version of the person's record, and whether the door has since made another."""
        rows = self._run("SELECT enrolment, offered FROM site_items WHERE item = ?", (item,))
        return (rows[0][0], bool(rows[0][1])) if rows else (b"", False)

    def _apply_person(self, change: Change, enrolment: bytes, offered: bool) -> tuple[bytes, bytes]:
        """Returns the versions of the profile and of the record that the door then holds."""
        people, person_id = self._store.people, change.item.removeprefix(PERSON)
        if change.version == REVOKED or people.is_revoked(person_id):
            people.erase(person_id)
            self._store.audit.anonymise(person_id)
            return REVOKED, b""
        if change.value is None:
            people.remove(person_id)
            return GONE, b""
        person, before = unpack(Person, change.value), people.get(person_id)
        if before and not before.damaged and enrolment == change.enrolment and (enrolment or offered):
            people.put(person.with_record_of(before))  # The record has what this door has learnt of them.
            return change.version, enrolment
        people.put(person)
        people.set_record(person_id, change.record) if change.record else people.erase_record(person_id)
        return (change.version, change.enrolment) if change.record or not change.enrolment else (UNKNOWN, b"")

    def _apply_rule(self, name: str, value: bytes | None) -> None:
        rules = self._store.rules
        if name in LOCAL_RULES:
            return
        before, after = rules.value(name), None if value is None else msgpack.unpackb(value)
        rules.drop(name) if value is None else rules.put(name, after)
        if name == KEYHOLDERS and after != before:
            rules.note_keyholder(None)
        if name == SITE_LOCKDOWN and bool(after) != bool(before):
            if after:
                rules.drop(HOLD)
                rules.note_keyholder(None)
            kind = Kind.LOCKDOWN if after else Kind.LOCKDOWN_ENDED
            self._store.audit.append(kind, detail=EventDetail(reason="for the whole site"))

    def _versions(self) -> Iterator[tuple[str, bytes]]:
        """What the door really holds. Whatever is damaged or not from the hub is UNKNOWN, so that the hub mends it."""
        rows = self._run("SELECT item, version, offered FROM site_items")
        versions = {item: version for item, version, _ in rows if version not in (GONE, REVOKED)}
        new = {item for item, version, offered in rows if offered and version == UNKNOWN}
        damaged_rules = self._store.rules.read().damaged
        sound = {PERSON + person.id: not person.damaged for person in self._store.people.everyone()}
        sound |= {
            RULE + name: name not in damaged_rules for name in self._store.rules.values() if name not in LOCAL_RULES
        }
        sound |= {ACCOUNTS: True} if self._store.folder.site_accounts.exists() else {}
        return ((item, versions.get(item, UNKNOWN) if sound[item] else UNKNOWN) for item in sound.keys() - new)
