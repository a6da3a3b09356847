"""A backup goes out through the console and comes back, under the real daemon."""

import io
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from device.console.accounts import Accounts
from device.console.app import create_app
from tests.service.helpers import everyone, id_of

SECRETS = {"password": "correct horse battery", "passphrase": "five words that nobody guesses"}


def signed_in(site):
    with site.service(write=True) as door:
        Accounts(site.folder).add(door, "p01", "owner", SECRETS["password"])
    client = (app := create_app(site.folder)).test_client()
    client.post("/sign-in", data={"name": "p01", "password": SECRETS["password"]})
    caller = app.extensions["console"].sessions.find(client.get_cookie("doorvault").value)
    client.environ_base["HTTP_X_CSRF_TOKEN"] = caller.csrf
    return client


def once_read(pipe):
    with suppress(OSError):  # fifo(7): ENXIO until the other end is open.
        return os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb")


def test_the_door_carries_on_with_the_restored_store(site, resident, neighbour, stranger):
    client, rig, pid = signed_in(site), site.rig, site.status()["pid"]
    body = SECRETS | {"passphrase_again": SECRETS["passphrase"]}
    content = client.post("/api/backup/download", json=body, buffered=True).data
    stranger.enrol(site)
    with site.service(write=True) as door:
        door.people.revoke(id_of(door, neighbour.name))
    report = client.post("/api/backup/check", data=SECRETS | {"file": (io.BytesIO(content), "a.backup")}).json
    assert (report["people"], report["revoked"], report["unknown"]) == (1, [neighbour.name], [])
    assert [event["account"] for event in site.events("backup-downloaded", "backup-checked")] == ["p01", "p01"]
    assert client.post("/api/door/hold", json={"minutes": 10}).status_code < 300
    rig.wait_until(lambda: rig.unlocked)

    # The restore reads the settings, so a pipe in their place holds it there.
    settings = site.folder.settings.read_bytes()
    site.folder.settings.unlink()
    os.mkfifo(site.folder.settings)
    with ThreadPoolExecutor() as pool:
        body = SECRETS | {"confirm": report["confirm"], "replace": True}
        answer = pool.submit(client.post, "/api/backup/restore", json=body)
        with rig.wait_until(lambda: once_read(site.folder.settings), what="the restore") as pipe:
            rig.wait_until(lambda: not rig.unlocked, what="the door to lock")
            unlocks = rig.unlocks
            rig.press_exit()
            rig.wait_until(lambda: rig.unlocks > unlocks, what="the exit button to work")
            site.folder.settings.unlink()
            site.folder.settings.write_bytes(settings)
            pipe.write(settings)
        assert answer.result().json["revoked"] == [neighbour.name]

    assert resident.enter(site)["kind"] == "granted"
    assert [site.visit([person.touch()])["kind"] for person in (neighbour, stranger)] == ["refused", "refused"]
    assert [event["account"] for event in site.events("restored")] == ["p01"] and site.events("exit")
    with site.service() as door:
        assert door.log.verify() and [person.name for person in everyone(door)] == [resident.name]
    assert site.status()["pid"] == pid and "store" not in site.status()["alarms"]
    for path in [site.output, *site.folder.root.iterdir()]:
        assert not path.is_file() or SECRETS["passphrase"].encode() not in path.read_bytes()


def test_a_restore_neither_revives_a_hold_nor_ends_a_lockdown(site):
    with site.service(write=True) as door:
        door.lock.hold_open(600)
        site.rig.wait_until(lambda: site.rig.unlocked)
        door.backups.begin_download(SECRETS["passphrase"])
        content = b"".join(iter(door.backups.download_part, b""))
        door.lock.end_hold()
        door.lock.lock_down()
        site.rig.wait_until(lambda: not site.rig.unlocked)
        unlocks = site.rig.unlocks
        door.backups.upload_part(content)
        report = door.backups.restore_upload(
            door.backups.check_upload(SECRETS["passphrase"]).confirm, SECRETS["passphrase"]
        )
        assert "locked down" in " ".join(report.kept) and door.lock.mode().lockdown
        door.lock.end_lockdown()
        assert door.lock.mode().held_open is None and site.rig.unlocks == unlocks
