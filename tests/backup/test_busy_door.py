"""A backup is made while the door writes, and holds neither a lock nor the database in memory."""

import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from device.backup import create as backup
from device.backup import dump as backup_dump
from device.backup.restore import restore
from device.errors import DoorvaultError
from device.schema.events import EventDetail
from device.service.connect import connect
from device.store.folder import Folder
from device.store.store import Store

PASSPHRASE = "five words chosen at random"


@pytest.fixture
def store(tmp_path):
    (folder := Folder(tmp_path / "old")).make()
    with closing(Store.create(folder)) as store:
        with store.transaction():
            for number in range(60):
                store.people.save(person := store.people.new(f"p{number:02}"))
                store.people.set_record(person.id, b"first")
                for _ in range(100):
                    store.audit.append("granted", person.id, EventDetail(reason="x" * 500))
        store.database.run("PRAGMA busy_timeout=0")  # A write fails if the backup holds a lock.
        yield store


def contents(folder):
    with closing(sqlite3.connect(folder.database)) as sql:
        return {table: set(sql.execute(f"SELECT * FROM {table}")) for table in ("people", "records", "events")}


def test_a_write_after_every_part_neither_waits_nor_tears_the_backup(store, new, drive):
    people, states = store.people.everyone(), {}
    with (drive / "a.backup").open("wb") as file:
        for number, part in enumerate(backup.export(store.folder, PASSPHRASE)[1]):
            file.write(part)
            with store.transaction():
                store.people.erase(gone := people.pop().id)
                store.audit.anonymise(gone)
                store.people.set_record(people[0].id, b"%d" % number)
                store.people.save(added := store.people.new(f"new {number}"))
                store.people.set_record(added.id, b"new")
                store.audit.append("added", added.id)
                store.audit.prune(keep=5990 - 10 * number)
            states[store.audit.verify().last] = contents(store.folder)
    assert restore(new, drive / "a.backup", PASSPHRASE, "file").warnings == []
    restored = contents(new)
    restored["events"].remove(last := max(restored["events"]))
    assert last[2] == "restored" and restored == states[last[0] - 1] and last[0] - 1 > min(states) + 10


def test_a_download_holds_one_batch_at_a_time(store, monkeypatch):
    monkeypatch.setattr(backup_dump, "EVENTS_A_BATCH", 50)
    with connect(store.folder, write=True) as door:
        tracemalloc.start()
        door.backups.begin_download(PASSPHRASE)
        size = sum(map(len, iter(door.backups.download_part, b"")))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert size > 3_000_000 and peak < size / 3


def test_a_stalled_download_holds_up_no_restore_and_then_fails(store, drive):
    _, parts = backup.export(store.folder, PASSPHRASE)
    next(parts)
    backup.set_up(store.folder, drive, PASSPHRASE, same_disk=True)
    restore(store.folder, drive, PASSPHRASE, "file", replace=True)
    with pytest.raises(DoorvaultError, match="restored during the download"):
        next(parts)
