"""What each door has yet to confirm.

Triggers put every changed item into `site_changes`, in the change's own transaction. `distribute` moves them on to
`site_replicas`, which has a row for each item at each door. A row has a priority until the door confirms it.
"""

from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum

from device.site.hub.notices import write_notice
from device.site.hub.views import View, Views
from device.site.messages import GONE, PAGE_BYTES, PERSON, REVOKED, RULE, Change, HeldItem, digest_of
from device.store.keys.derived import Damaged
from device.store.rulebook import ENROLMENT_DOORS, GROUP_DOORS, LOCKDOWN, SITE_LOCKDOWN
from device.store.site import SiteDoor
from device.store.store import Store

ITEMS_A_BATCH = 200


class Priority(IntEnum):
    """The order in which changes are sent. Up to CHANGED, a change may take access away."""

    REMOVAL = 0
    CHANGED = 1
    NEW_RULE = 2
    NEW_PERSON = 3


class Outbox:
    """The hub's record of what each door holds and lacks. Methods that write are called inside a transaction."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._run = store.database.run

    def note(self, item: str) -> None:
        self._run("INSERT OR REPLACE INTO site_changes (item) VALUES (?)", (item,))

    def undistributed(self) -> bool:
        return bool(self._run("SELECT 1 FROM site_changes LIMIT 1"))

    def distribute(self) -> None:
        """Works out which doors a batch of changes concerns. Revocations and rules go first, then the newest."""
        query = "SELECT item FROM site_changes ORDER BY urgent DESC, rowid DESC LIMIT ?"
        views, doors = Views(self._store), [door for door in self._store.site.doors() if door.stage == "member"]
        for (item,) in self._run(query, (ITEMS_A_BATCH,)):
            self._run("DELETE FROM site_changes WHERE item = ?", (item,))
            item = RULE + SITE_LOCKDOWN if item == RULE + LOCKDOWN else item
            held = dict(self._run("SELECT door, version FROM site_replicas WHERE item = ?", (item,)))
            for door in doors:
                self._want(door, item, views.of(item, door.name), held.get(door.id))
            for person_id in self._moved_by(item):
                self.note(PERSON + person_id)

    def reconcile(self, door: SiteDoor, inventory: Mapping[str, HeldItem]) -> None:
        """Starts again from what the door says that it holds."""
        self._run("DELETE FROM site_replicas WHERE door = ? AND version != ?", (door.id, REVOKED))
        held = {name: one for name, one in inventory.items() if one.version not in (GONE, REVOKED)}
        for one in held.values():
            row = (door.id, one.item, one.version, one.enrolment)
            self._run("INSERT OR REPLACE INTO site_replicas (door, item, version, enrolment) VALUES (?, ?, ?, ?)", row)
        views = Views(self._store)
        for item in dict.fromkeys([*views.items(), *held]):
            self._want(door, item, views.of(item, door.name), held[item].version if item in held else None)

    def send_afresh(self, door: SiteDoor, item: str) -> None:
        """Has the item sent whole, whatever the door was thought to hold."""
        self._run("DELETE FROM site_replicas WHERE door = ? AND item = ?", (door.id, item))
        self._want(door, item, Views(self._store).of(item, door.name), b"")

    def first_priority(self, door_id: str) -> Priority | None:
        ((priority,),) = self._run(
            "SELECT min(priority) FROM site_replicas WHERE door = ? AND priority IS NOT NULL", (door_id,)
        )
        return None if priority is None else Priority(priority)

    def next_changes(self, door: SiteDoor, views: Views) -> list[Change]:
        """The most urgent of the door's unconfirmed changes, for the revision `door.revision`."""
        query = (
            "SELECT item, enrolment FROM site_replicas WHERE door = ? AND priority IS NOT NULL "
            "ORDER BY priority LIMIT ?"
        )
        changes, size = [], 0
        for item, confirmed_enrolment in self._run(query, (door.id, ITEMS_A_BATCH)):
            view = views.of(item, door.name)
            self._run("UPDATE site_replicas SET version = ? WHERE door = ? AND item = ?", (view.version, door.id, item))
            record = self._record(item) if view.enrolment not in (b"", confirmed_enrolment) else None
            notice = write_notice(self._store, views, door, item)
            changes.append(
                Change(
                    item=item,
                    version=view.version,
                    value=view.value,
                    enrolment=view.enrolment,
                    record=record,
                    notice=notice,
                )
            )
            if (size := size + len(view.value or b"") + len(record or b"") + len(notice)) > PAGE_BYTES:
                break
        return changes

    def confirm(self, door_id: str, changes: Sequence[Change]) -> None:
        """An item that has changed again since it was sent stays unconfirmed."""
        for change in changes:
            row, same = (door_id, change.item, change.version), "door = ? AND item = ? AND version = ?"
            if change.version in (GONE, REVOKED):
                self._run(f"DELETE FROM site_replicas WHERE {same}", row)
            else:
                self._run(
                    f"UPDATE site_replicas SET priority = NULL, enrolment = ? WHERE {same}", (change.enrolment, *row)
                )

    def behind(self, door_id: str) -> tuple[int, int]:
        """How many changes the door has not confirmed, and how many of those may take access away."""
        query = "SELECT count(*), total(priority <= ?) FROM site_replicas WHERE door = ? AND priority IS NOT NULL"
        ((changes, removals),) = self._run(query, (Priority.CHANGED, door_id))
        return changes, int(removals)

    def digest(self, door_id: str) -> bytes:
        return digest_of(self._run("SELECT item, version FROM site_replicas WHERE door = ?", (door_id,)))

    def people_at(self, door_id: str) -> list[str]:
        """The IDs of those whom the door holds, or may still hold."""
        items = self._run("SELECT item FROM site_replicas WHERE door = ?", (door_id,))
        return [item.removeprefix(PERSON) for (item,) in items if item.startswith(PERSON)]

    def _want(self, door: SiteDoor, item: str, view: View, held: bytes | None) -> None:
        """Every door is told of a revocation, so that any of them can remind a restored hub of it."""
        if view.version == (GONE if held is None else held):
            return
        if held is None and view.version != REVOKED:
            priority = Priority.NEW_PERSON if item.startswith(PERSON) else Priority.NEW_RULE
        else:
            priority = Priority.REMOVAL if view.takes_away else Priority.CHANGED
        self._run(
            "INSERT INTO site_replicas (door, item, version, priority) VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET version = excluded.version, priority = min(coalesce(priority, excluded.priority), excluded.priority)",
            (door.id, item, view.version, priority),
        )

    def _moved_by(self, item: str) -> Iterable[str]:
        """The people whom a change of this rule may move on to a door, or off it."""
        if item == RULE + ENROLMENT_DOORS:
            return [person.id for person in self._store.people.everyone()]
        if item.startswith(RULE + GROUP_DOORS):
            group = item.removeprefix(RULE + GROUP_DOORS)
            return [person.id for person in self._store.people.everyone() if group in person.groups]
        return ()

    def _record(self, item: str) -> bytes | None:
        try:
            return self._store.people.enrolment(item.removeprefix(PERSON))
        except Damaged:  # The hub's own alarm names the person. The rest of the change must still go.
            return None
