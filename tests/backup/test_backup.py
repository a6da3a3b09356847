import dataclasses
import json
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from device.backup import create as backup
from device.backup import format as backup_file
from device.backup.plan import Plan
from device.backup.restore import rehearse, restore
from device.errors import DoorvaultError
from device.service.connect import connect
from device.service.setup import initialise
from device.store.folder import Folder
from device.store.store import Store
from device.traits.base import Sample
from device.traits.face import models
from sim.hardware import Rig
from sim.simulated_door import SimulatedDoor
from sim.synthetic.bodies import vein
from sim.synthetic.portraits import models_dir, portrait
from sim.synthetic.prints import Finger
from tests.service.helpers import enrol, everyone, id_of

PASSPHRASE = "five wörds chosen at random"


@pytest.fixture
def door(tmp_path, drive):
    """Three people, and one backup."""
    folder = Folder(tmp_path / "old")
    initialise(folder)
    act(folder, "add", "p01", "p02", "p03")
    backup.set_up(folder, drive, PASSPHRASE, keep=3, same_disk=True)
    return folder


def act(folder, what, *people):
    with connect(folder, write=True) as service:
        for name in people:
            getattr(service.people, what)(name if what == "add" else id_of(service, name))


def names(folder):
    with connect(folder, write=False) as service:
        service.log.verify()
        return [person.name for person in everyone(service)]


def record_of(folder, name):
    with closing(Store(folder, writable=False)) as store:
        person = store.people.named(name)
        return person.traits, store.people.record(person.id)


def files(folder):
    return {path.name: path.read_bytes() for path in folder.root.iterdir()}


def first(drive):
    return min(drive.iterdir())


def edit_plan(folder, **changes):
    dataclasses.replace(Plan.load(folder.backup_plan), **changes).save(folder.backup_plan)


def test_a_new_device_needs_only_the_passphrase(door, drive, new):
    content, key, settings = first(drive).read_bytes(), door.key.read_bytes(), door.settings.read_text() + "# ours\n"
    assert key not in content and b"SQLite" not in content and b"gpio" not in content
    assert PASSPHRASE.encode() not in b"".join(files(door).values())
    door.settings.write_text(settings)
    backup.back_up(door)
    shutil.rmtree(door.root)
    done = restore(new, drive, PASSPHRASE.replace("ö", "o\u0308") + "\r\n", "file")
    assert names(new) == ["p01", "p02", "p03"] and new.settings.read_text() == settings
    assert [start for start, _ in done.unknown] == [done.made]
    assert rehearse(new, backup.back_up(new), PASSPHRASE).people == 3


def test_revocations_come_from_newer_backups_whatever_their_passphrase(door, drive, new):
    act(door, "revoke", "p01")
    time.sleep(1)  # The report gives its times in whole seconds.
    backup.set_up(door, drive, "another passphrase altogether", same_disk=True)
    act(door, "revoke", "p02")
    done = restore(new, first(drive), PASSPHRASE, "file")
    assert names(new) == ["p02", "p03"] and done.revoked == ["p01"]
    known_until, made = (datetime.fromisoformat(text).timestamp() for text in (done.unknown[0][0], done.made))
    assert known_until == int(Plan.load(door.backup_plan).last) > made
    # The restored store knows no more than the backups did, and does not claim to.
    assert restore(new, first(drive), PASSPHRASE, "file", replace=True).unknown == done.unknown


def test_revocations_come_from_the_current_store_even_without_its_key(door, drive):
    act(door, "revoke", "p02")
    door.key.unlink()
    done = restore(door, drive, PASSPHRASE, "file", replace=True)
    assert names(door) == ["p01", "p03"] and done.unknown == []


def test_revocations_of_later_people_outlive_a_restore(door, drive, tmp_path):
    act(door, "add", "p04")
    later = backup.back_up(door).rename(tmp_path / "later")
    act(door, "revoke", "p04")
    restore(door, drive, PASSPHRASE, "file", replace=True)
    assert restore(door, later, PASSPHRASE, "file", replace=True).revoked == ["p04"]


@pytest.mark.parametrize("witness", ["store", "newer backup"])
def test_access_that_was_taken_away_does_not_come_back(door, drive, new, witness):
    with connect(door, write=True) as service:
        for name, number in (("p01", "11111111"), ("p03", "33333333")):
            service.people.issue_fob(id_of(service, name), number)
            service.people.issue_code(id_of(service, name))
        old = backup.back_up(door)
        service.people.withdraw(id_of(service, "p01"), "fob")
        service.people.issue_code(id_of(service, "p01"))
        service.people.amend(id_of(service, "p02"), {"suspended": True, "ends": "2030-01-01", "groups": []})
    target = door if witness == "store" else new
    if witness == "newer backup":
        backup.back_up(door)
    assert restore(target, old, PASSPHRASE, "file", replace=True).restricted == ["p01", "p02"]
    with connect(target, write=False) as service:
        p01, p02, p03 = everyone(service)
    assert not p01.fob and not p01.code and p03.fob and p03.code and p03.groups
    assert (p02.suspended, p02.ends, p02.groups) == (True, "2030-01-01", [])


def test_a_withdrawn_face_or_further_trait_is_erased_again(door, drive):
    models.fetch(door.models, models_dir())
    touches, pictures = [Finger(1).impression(n) for n in range(4)], [portrait(0, n) for n in range(3)]
    veins = {"vein": [vein.sample(1, 0)]}
    with connect(door, write=True) as service:
        enrol(service, "p01", {"finger": [*map(Sample, touches)], "face": [*map(Sample, pictures)], **veins})
        backup.back_up(door)
        service.people.withdraw(id_of(service, "p01"), "face")
        service.people.withdraw(id_of(service, "p01"), "vein")
    withdrawn = record_of(door, "p01")
    restore(door, drive, PASSPHRASE, "file", replace=True)
    assert record_of(door, "p01") == withdrawn


def test_another_or_a_ruined_store_vouches_for_nothing(door, drive, new):
    initialise(new)
    door.database.write_bytes(b"ruined" * 1000)
    for folder in (new, door):
        assert restore(folder, drive, PASSPHRASE, "file", replace=True).unknown and len(names(folder)) == 3


def test_edited_settings_and_a_newer_passphrase_are_kept(door, drive):
    door.settings.write_text("[pins]\nlock = { gpio = 4, active_low = true }\n")
    backup.set_up(door, drive, "another passphrase altogether", same_disk=True)
    restore(door, first(drive), PASSPHRASE, "file", replace=True)
    assert "gpio = 4" in door.settings.read_text() and (door.root / "settings.toml.restored").exists()
    assert rehearse(door, backup.back_up(door), "another passphrase altogether").people == 3


def test_a_refused_restore_changes_nothing(door, drive, tmp_path):
    act(door, "add", "p04")
    before, good, bad = files(door), first(drive).read_bytes(), tmp_path / "bad"
    with pytest.raises(DoorvaultError, match="--replace"):
        restore(door, drive, PASSPHRASE, "file")
    with pytest.raises(DoorvaultError, match="not the passphrase"):
        restore(door, drive, "something else entirely", "file", replace=True)
    flipped = [
        good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in (0, 17, 19, 22, 90, 130, 5000, len(good) - 1)
    ]
    versions = [good[:17] + bytes([version]) + good[18:] for version in (0, 1, 3)]
    for content in [b"", good[:18], good[:-20], good[:5000], *versions, *flipped]:
        bad.write_bytes(content)
        with pytest.raises(DoorvaultError, match=r"damaged|not a doorvault backup|newer doorvault"):
            restore(door, bad, PASSPHRASE, "file", replace=True)
    assert files(door) == before


def test_a_backup_cannot_be_forged_from_its_header(door, drive, new, tmp_path):
    with first(drive).open("rb") as file, (tmp_path / "forged").open("wb") as forged:
        seen = backup_file.Reader(file)
        recipient = backup_file.Recipient(seen._salt, seen._public, bytes(32))
        forged.writelines(backup_file.encode(recipient, seen.ledger, {}, [b"mine"]))
    with pytest.raises(DoorvaultError, match="damaged"):
        restore(new, tmp_path / "forged", PASSPHRASE, "file")


@pytest.mark.parametrize("moved", range(4))
def test_a_power_cut_after_the_commit_is_rolled_forward(door, drive, new, monkeypatch, moved):
    initialise(new)
    real, done = Path.replace, []

    def replace(path, target):
        if path.parent == new.restored:
            if len(done) == moved:
                raise KeyboardInterrupt
            done.append(path)
        return real(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace)
        restore(new, drive, PASSPHRASE, "file", replace=True)
    assert names(new) == ["p01", "p02", "p03"] and not new.restored.exists()


def test_tables_that_a_later_version_adds_are_carried(door, drive, new):
    with closing(sqlite3.connect(door.database)) as sql:
        sql.executescript("CREATE TABLE later (x); INSERT INTO later VALUES (randomblob(6000000))")
    restore(new, backup.back_up(door), PASSPHRASE, "file")
    with closing(sqlite3.connect(new.database)) as sql:
        assert sql.execute("SELECT length(x) FROM later").fetchall() == [(6_000_000,)]


def test_rotation_follows_the_count_and_spares_other_files(door, drive, monkeypatch):
    others = {drive / "notes.txt", drive / "doorvault-00000000-000001-20200101T0000Z.backup"}
    for other in others:
        other.touch()
    monkeypatch.setattr(time, "gmtime", lambda: time.localtime(0))
    written = [backup.back_up(door) for _ in range(4)]
    assert set(drive.iterdir()) == others | set(written[1:])


def test_a_damaged_database_pushes_no_backup_out(door, drive):
    with door.database.open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 4096)
    with pytest.raises(DoorvaultError, match=r"damaged|malformed"):
        backup.back_up(door)
    assert len(list(drive.iterdir())) == 1


def test_an_unmounted_drive_is_not_written_to_and_ends_in_an_alarm(door, drive):
    assert backup.staleness(door) is None
    edit_plan(door, same_disk=False, last=time.time() - 3 * 86400)
    with pytest.raises(DoorvaultError, match="own disk"):
        backup.back_up(door)
    assert len(list(drive.iterdir())) == 1 and "mount the backup drive" in backup.staleness(door)
    edit_plan(door, same_disk=True)
    backup.back_up(door)
    assert backup.staleness(door) is None
    door.backup_plan.write_text(json.dumps({"version": 1}))
    assert "damaged" in backup.staleness(door)
    backup.turn_off(door)
    assert backup.staleness(door) is None


def test_a_restore_says_when_it_replaces_the_plan_for_nightly_backups(door, drive, new, tmp_path):
    initialise(new)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    backup.set_up(new, elsewhere, "another passphrase altogether", same_disk=True)
    said = f"nightly backups now go to {drive} with this backup's passphrase"
    assert said in " ".join(restore(new, drive, PASSPHRASE, "file", replace=True).warnings)
    assert Plan.load(new.backup_plan).destination == str(drive)
    assert said not in " ".join(restore(new, drive, PASSPHRASE, "file", replace=True).warnings)


def test_a_bad_set_up_keeps_the_old_plan(door, drive):
    plan = door.backup_plan.read_bytes()
    for place, passphrase, cause in [
        (drive, "short", "12 to"),
        (drive / "missing", PASSPHRASE, "no folder"),
        (Path("/dev/shm"), PASSPHRASE, "in memory|own disk"),
    ]:
        with pytest.raises(DoorvaultError, match=cause):
            backup.set_up(door, place, passphrase)
    assert door.backup_plan.read_bytes() == plan


def test_the_commands_work_beside_a_busy_daemon(tmp_path, drive, new):
    def command(folder, *arguments):
        line = [sys.executable, "-m", "device.cli", "--state", folder.root, *arguments]
        return subprocess.run(line, input=PASSPHRASE, capture_output=True, text=True)

    def keep_adding():
        while not stop.wait(0.01):
            act(site.folder, "add", name := f"p{len(added):04}")
            added.append(name)

    added, stop = [], threading.Event()
    with Rig() as rig, SimulatedDoor(tmp_path, rig) as site:
        site.start(wait=False)
        rig.wait_until(lambda: site.status()["running"])
        (writer := threading.Thread(target=keep_adding)).start()
        try:
            rig.wait_until(lambda: added)
            assert command(site.folder, "backup", "setup", drive, "--same-disk").returncode == 0
        finally:
            stop.set()
            writer.join()
        assert "stop it first" in command(site.folder, "restore", drive, "--replace", "--key", "file").stderr
    assert "are unknown" in command(new, "restore", drive, "--key", "file").stdout
    assert names(new) and names(new) == added[: len(names(new))]
