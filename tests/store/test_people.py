import os
import random
import sqlite3

import pytest

from device import names
from device.errors import DoorvaultError
from device.store.database import StoreFault
from device.store.keys.derived import Damaged
from device.store.migrations import migrations
from device.store.store import Store


def add(store, name, record=b"record"):
    person = store.people.new(name)
    with store.transaction():
        store.people.save(person)
        store.people.set_record(person.id, record)
    return person


def on_disk(folder):
    return b"".join(path.read_bytes() for path in folder.root.iterdir())


def sealed(store, person):
    query = "SELECT profile, record FROM people JOIN records USING (id) WHERE id = ?"
    return store.database.run(query, (person.id,))[0]


def test_people_last_and_nothing_of_them_is_in_the_clear(folder, store):
    person = add(store, "resident-Ω", b"a plain template")
    again = Store(folder, writable=False)
    assert again.people.named("RESIDENT-ω") == person
    assert again.people.enrolled() == [person.id]
    assert again.people.record(person.id) == b"a plain template"
    assert b"resident" not in on_disk(folder) and b"plain template" not in on_disk(folder)
    with pytest.raises(StoreFault, match="readonly"):
        add(again, "p02")


def test_commits_are_durable(store):
    assert store.database.run("PRAGMA synchronous") == [(2,)]


def test_erased_and_replaced_bytes_are_in_no_file_however_the_pages_were_shuffled(folder, store):
    rng, present, gone = random.Random(1), [], []
    for _ in range(12):
        with store.transaction():
            present += [add(store, f"p{rng.random()}", os.urandom(rng.choice([50, 900, 9000]))) for _ in range(40)]
        with store.transaction():
            for person in rng.sample(present, 25):
                profile, record = sealed(store, person)
                if rng.random() < 0.7:
                    store.people.erase(person.id)
                    present.remove(person)
                else:
                    store.people.set_record(person.id, os.urandom(700))
                    store.people.save(person.changed(name=f"renamed {rng.random()}"))
                gone += [profile[:16], profile[-16:], record[:16], record[-16:]]
    disk = on_disk(folder)
    assert all(sealed(store, person)[0][:16] in disk for person in present[:20])
    assert [piece for piece in gone if piece in disk] == []
    assert store.database.run("SELECT count(*) FROM tombstones") == [(12 * 40 - len(present),)]


def test_a_record_moved_to_another_person_does_not_open_and_spoils_nobody_else(store):
    first, second = add(store, "p01", b"one"), add(store, "p02", b"two")
    store.database.run("UPDATE records SET record = ? WHERE id = ?", (sealed(store, first)[1], second.id))
    with pytest.raises(Damaged):
        store.people.record(second.id)
    assert store.people.record(first.id) == b"one"


def test_a_damaged_profile_goes_by_its_id(folder, store):
    person = add(store, "p01")
    store.database.run("UPDATE people SET profile = 'x'")
    assert Store(folder, writable=False).people.named(person.id).damaged


def test_a_failed_transaction_leaves_neither_change_nor_event(store):
    with pytest.raises(KeyError), store.transaction():
        store.audit.append("added", add(store, "p01").id)
        raise KeyError
    assert store.people.everyone() == []
    assert store.audit.verify().last == 1


def test_a_full_disk_loses_nothing(store):
    kept = add(store, "p01")
    store.database.run(f"PRAGMA max_page_count={store.database.run('PRAGMA page_count')[0][0] + 3}")
    with pytest.raises(StoreFault, match="full"):
        add(store, "p02", bytes(100_000))
    assert store.people.everyone() == [kept]


@pytest.mark.parametrize(("first", "second"), [("Straße", "STRASSE"), ("é", "E\u0301"), ("a b", " a\u00a0 b ")])
def test_names_are_unique_whatever_their_case_or_encoding(store, first, second):
    add(store, first)
    with pytest.raises(DoorvaultError, match="already someone"):
        add(store, second)


@pytest.mark.parametrize("name", ["", " \u200d", "a\nb", "\x1b[2J", "a\u202eb", "\udcff", "x" * 121])
def test_bad_names(name):
    with pytest.raises(DoorvaultError):
        names.clean(name)


@pytest.mark.parametrize("name", ["住民一", "می\u200cروم", "<b>'; DROP TABLE people--", "=1+1"])
def test_any_other_text_is_a_name(store, name):
    assert store.people.get(add(store, name).id).name == name


def test_another_key_is_refused_and_a_lost_one_is_not_replaced(folder, store):
    folder.key.write_bytes(bytes(32))
    with pytest.raises(DoorvaultError, match="device key is not the one"):
        Store(folder, writable=True)
    folder.key.unlink()
    with pytest.raises(DoorvaultError, match="cannot read the device key"):
        Store.create(folder)


def add_migration(monkeypatch, *statements):
    def later(database):
        for statement in statements:
            database.run(statement)

    monkeypatch.setattr("device.store.store.migrations", lambda keys: [*migrations(keys), later])


def test_an_old_schema_is_migrated_whole_or_not_at_all_and_a_newer_one_refused(folder, store, monkeypatch):
    person = add(store, "p01")
    add_migration(monkeypatch, "CREATE TABLE later (a)", "NONSENSE")
    with pytest.raises(StoreFault):
        Store(folder, writable=True)
    add_migration(monkeypatch, "CREATE TABLE later (a)")
    assert Store(folder, writable=True).people.everyone() == [person]
    assert sqlite3.connect(folder.database).execute("SELECT * FROM later").fetchall() == []
    monkeypatch.undo()
    with pytest.raises(DoorvaultError, match="newer doorvault"):
        Store(folder, writable=True)


def test_a_reader_sees_an_old_schema_migrated_and_leaves_the_file_alone(folder, store, monkeypatch):
    person, before = add(store, "p01"), folder.database.read_bytes()
    add_migration(monkeypatch, "CREATE TABLE later (a)")
    with folder.try_lock():
        reader = Store(folder, writable=False)
    assert reader.people.everyone() == [person] and reader.database.run("SELECT * FROM later") == []
    with pytest.raises(StoreFault, match="readonly"):
        reader.audit.append("lost")
    assert folder.database.read_bytes() == before
