"""A restore gives back no fob, PIN, fingerprint or visitor's use, and does not start the open hours."""

import time
from contextlib import closing

from device.backup import create as backup
from device.backup.restore import restore
from device.service.connect import connect
from device.store.store import Store
from tests.backup.test_taken_away import PASSPHRASE, bring_back, door  # noqa: F401
from tests.service.helpers import id_of


def test_what_was_withdrawn_or_used_stays_so(door, bring_back):  # noqa: F811
    with connect(door, write=True) as service:
        for number in ("9549657", "101:4711"):
            lost = service.people.issue_fob(p01 := id_of(service, "p01"), number, add=True).fobs[0]
        service.fobs.set_pin(p01)
        service.rules.add_group("staff", "always")
        visitor = service.visitors.add("v01", "2090-01-01 12:00", uses=1).id
    with closing(Store(door, writable=True)) as store, store.transaction():
        store.people.save(store.people.get(p01).changed(traits=["finger", "face"], vault="00"))
        store.people.set_record(p01, b"a record")
        store.rules.note_keyholder(time.time())
    old = backup.back_up(door)
    with connect(door, write=True) as service:
        service.fobs.withdraw_one(p01, lost.id)
        service.fobs.set_pin(p01, "12345678")
        service.people.withdraw(p01, "fingerprints")
        service.fobs.set_format({"reader": "hex"})
        service.rules.set_keyholders(["staff"])
        service.lock.lock_now()
    with closing(Store(door, writable=True)) as store:
        store.people.count_use(visitor)
    target, told = bring_back(old)
    with closing(Store(target, writable=False)) as store:
        person, rules = store.people.get(p01), store.rules.read()
        assert [fob.ending for fob in person.fobs] == ["11"] and person.fob_pin is None
        assert (person.traits, store.people.record(p01), person.suspended) == ([], None, False)
        assert store.people.uses(visitor) == 1 and store.rules.fob_format().reader == "hex"
        assert [rules.groups[group].name for group in rules.keyholders] == ["staff"] and "keyholders" in told
        assert rules.day.keyholder_came is None and rules.day.locked_through


def test_a_code_whose_uses_are_unknown_is_withdrawn(door, new):  # noqa: F811
    with connect(door, write=True) as service:
        service.visitors.add("v01", "2090-01-01 12:00", uses=1)
        service.visitors.add("v02", "2090-01-02 12:00")
    assert "v01 may have used up" in restore(new, backup.back_up(door), PASSPHRASE, "file").warnings[0]
    with connect(new, write=False) as service:
        assert [visitor.cancelled for visitor in service.visitors.all()] == [True, False]
