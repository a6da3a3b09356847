"""A hub or a door goes back to a backup, and nobody's access comes back with it."""

import pytest

from device.backup import create
from device.backup.restore import restore
from device.schema.events import Kind
from device.schema.people import PersonChanges
from device.store.folder import Folder

PASSPHRASE = "five random words make one"


def back_up(party, path):
    path.write_bytes(b"".join(create.export(party.folder, PASSPHRASE)[1]))
    return path


def restore_elsewhere(party, backup):
    """On a new card, where nothing but the backup knows of the old store."""
    party.store.close()
    party.folder = Folder(party.folder.root.with_name(f"{party.folder.root.name}-again"))
    restore(party.folder, backup, PASSPHRASE, "file")
    party.open()


@pytest.fixture
def doors(wired):
    street, workshop = wired.admit("street"), wired.admit("workshop", enrols=True)
    wired.group("members", "street", "workshop")
    return street, workshop


def test_a_restored_hub_learns_from_its_doors_what_was_taken_away(wired, doors, tmp_path):
    (street, workshop), cellar, hub = doors, wired.admit("cellar"), wired.hub.service
    wired.group("night", "street")
    people = {name: wired.add(name, "members") for name in ("Revoked", "Suspended", "Moved", "Coded", "Untouched")}
    code = hub.people.issue_code(people["Coded"])
    wired.pump()
    backup = back_up(wired.hub, tmp_path / "hub.backup")
    hub.people.revoke(people["Revoked"])
    hub.people.amend(people["Suspended"], PersonChanges(suspended=True))
    hub.people.amend(people["Moved"], PersonChanges(groups=[]))
    hub.people.withdraw(people["Coded"], "code")
    hub.rules.delete_group("night")
    hub.rules.change_group("members", "mon-fri 08:00-18:00")
    hub.site.mark_for_enrolment("workshop", False)
    hub.site.set_group_doors("members", ["street"])
    hub.site.expel("cellar")
    hub.lock.lock_down()
    wired.pump()
    expected = street.store.people.everyone(), street.store.rules.values()

    restore_elsewhere(wired.hub, backup)
    hub, cellar.online = wired.hub.service, False
    assert "Revoked" in wired.hub.names()
    for _ in range(12):  # Not even for a moment does a door get anything back.
        wired.round()
        assert (street.store.people.everyone(), street.store.rules.values()) == expected and workshop.names() == []
    assert wired.hub.names() == ["Coded", "Moved", "Suspended", "Untouched"]
    assert wired.hub.person("Suspended").suspended and not wired.hub.store.people.holder(code)
    assert [(door.name, door.enrols, door.behind) for door in hub.site.doors()] == [
        ("street", False, 0),
        ("workshop", False, 0),
    ]
    assert hub.lock.mode().lockdown
    hub.people.amend(people["Suspended"], PersonChanges(suspended=False))
    wired.reconnect(street)
    wired.pump()
    assert not street.person("Suspended").suspended


def test_a_door_that_never_held_someone_still_knows_that_they_were_revoked(wired, doors, tmp_path):
    cellar, revoked = wired.admit("cellar"), wired.add("Revoked", "members")
    wired.pump()
    backup = back_up(wired.hub, tmp_path / "hub.backup")
    wired.hub.service.people.revoke(revoked)
    wired.pump()
    restore_elsewhere(wired.hub, backup)
    for door in (*doors, cellar):
        door.online = False
    wired.hub.service.site.set_group_doors("members", ["street", "cellar"])
    newcomer = wired.admit("new board", "street", replace=True)
    assert newcomer.names() == [] and "restored" in wired.hub.service.site.doors()[1].problem
    wired.reconnect(cellar)
    wired.add("Member", "members")
    wired.pump()
    assert wired.hub.names() == cellar.names() == newcomer.names() == ["Member"]


def test_a_door_cannot_use_old_notices_against_anyone(wired, doors):
    street, person = doors[0], wired.add("Greta", "members", suspended=True)
    wired.pump()
    ((notice,),) = street.store.database.run("SELECT notice FROM site_items WHERE item = ?", (f"person {person}",))
    wired.hub.service.people.amend(person, PersonChanges(suspended=False))
    wired.pump()
    street.store.database.run("UPDATE site_items SET notice = ?, revision = 9999", (notice,))
    street.store.database.set_fact("revision of the site", 9999)
    wired.reconnect(street)
    wired.pump()
    assert not wired.hub.person("Greta").suspended


def test_a_restored_door_catches_up_and_no_event_is_doubled(wired, doors, tmp_path):
    street, leaver = doors[0], wired.add("Leaver", "members")
    street.service.log.note(Kind.LOG_EXPORTED, "before the backup")
    wired.pump()
    backup = back_up(street, tmp_path / "street.backup")
    wired.hub.service.people.revoke(leaver)
    wired.add("Newcomer", "members")
    for _ in range(3):
        street.service.log.note(Kind.LOG_EXPORTED, "after the backup")
    wired.pump()
    restore_elsewhere(street, backup)
    street.service.log.note(Kind.LOG_EXPORTED, "after the restore")
    wired.pump()
    assert street.names() == ["Newcomer"] and wired.hub.service.site.verify_log("street")
    reasons = [event.reason for event in wired.hub.events(kinds=[Kind.LOG_EXPORTED])]
    assert reasons == ["before the backup", *["after the backup"] * 3, "after the restore"]
