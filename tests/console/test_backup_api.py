"""Downloading and restoring, as an owner does it."""

import io
import re
import threading

import pytest

from device.backup import create, restore
from device.backup import format as backup_file
from device.schema.events import EventDetail
from device.service import backups
from device.service.setup import initialise
from device.store.folder import Folder
from device.store.store import Store
from tests.console.lookups import everyone, id_of, logged

PHRASE = "five words that nobody guesses"


@pytest.fixture
def owner(web, monkeypatch):
    scrypt = backup_file.hashlib.scrypt
    monkeypatch.setattr(backup_file.hashlib, "scrypt", lambda typed, **cost: scrypt(typed, **cost | {"n": 16}))
    return Owner(web)


class Owner:
    def __init__(self, web):
        self.client, self.secrets = web.signed_in(), {"password": web.password, "passphrase": PHRASE}

    def download(self, **more):
        body = self.secrets | {"passphrase_again": PHRASE} | more
        return self.client.post("/api/backup/download", json=body, buffered=True)

    def check(self, content, **more):
        return self.client.post("/api/backup/check", data=self.secrets | {"file": (io.BytesIO(content), "a")} | more)

    def restore(self, confirm, **more):
        return self.client.post("/api/backup/restore", json=self.secrets | {"confirm": confirm, "replace": True} | more)


def names(web):
    return [person["name"] for person in everyone(web.door)]


def test_refusals_name_their_cause_and_lose_nothing(web, owner, monkeypatch):
    content = owner.download().data
    web.door.people.add("p01")
    confirm, mark = owner.check(content).json["confirm"], web.door.log.before_last(0)
    refusals = [
        (owner.download(password="wrong"), "password is wrong"),
        (owner.download(passphrase_again="another"), "differ"),
        (owner.download(passphrase="short", passphrase_again="short"), "12 to 1000"),
        (owner.check(content, password="wrong"), "password is wrong"),
        (owner.check(content, passphrase="wrong"), "not the passphrase of this file"),
        (owner.check(content[:-30]), "this file is damaged"),
        (owner.check(b""), "not a doorvault backup"),
        (owner.client.post("/api/backup/check", data=owner.secrets), "choose a backup"),
        (owner.restore(confirm, password="wrong"), "password is wrong"),
        (owner.restore(confirm, passphrase="wrong"), "not the passphrase"),
        (owner.restore(confirm, replace=False), "agree to replace"),
        (owner.restore("unchecked"), "check the backup again"),
    ]
    monkeypatch.setattr(backups, "UPLOAD_MB", 1)
    for answer, cause in [*refusals, (owner.check(bytes(2 << 20)), "over 1 MB")]:
        assert answer.status_code == 400 and cause in answer.json["error"], cause
    too_long = {"CONTENT_LENGTH": str(33 << 20)}
    assert "32 MB" in owner.client.post("/api/backup/check", environ_overrides=too_long).json["error"]
    for step in ("download", "check", "restore"):
        assert web.with_token().post(f"/api/backup/{step}").status_code == 403
    assert names(web) == ["p01"] and all(event["kind"].startswith("token") for event in logged(web.door, mark))
    assert owner.restore(confirm).json["people"] == 0 and names(web) == []
    assert owner.restore(confirm).status_code == 400


def test_a_download_of_many_parts_is_restored_by_the_command(web, owner, tmp_path):
    with web.store.transaction():
        for number in range(600):
            web.door.people.add(f"p{number}")
            web.store.audit.append("fault", detail=EventDetail(reason="x" * 4000))
    (file := tmp_path / "a.backup").write_bytes(owner.download().data)
    assert file.stat().st_size > 2 * backup_file.PART_BYTES and owner.check(file.read_bytes()).json["people"] == 600
    assert restore.restore(new := Folder(tmp_path / "new"), file, PHRASE, "file").people == 600
    assert not new.backup_plan.exists()


def test_the_pages_restore_onto_a_new_card_and_name_the_unknown_period(web, owner, tmp_path):
    initialise(old := Folder(tmp_path / "old"))
    old.settings.write_text("# another wiring")
    store, file, settings = Store(old, writable=True), io.BytesIO(), web.folder.settings.read_bytes()
    with store.transaction():
        store.people.save(store.people.new("p02"))
    store.close()
    file.writelines(create.export(old, PHRASE)[1])
    web.door.people.add("p01")

    def submit(operation, **form):
        form |= owner.secrets | {"back": "/settings"}
        page = owner.client.post(f"/do/{operation}", data=form, follow_redirects=True).text
        assert PHRASE not in page
        return page

    page = submit("check_backup", file=(io.BytesIO(file.getvalue()), "a.backup"))
    assert "cannot be known" in page and names(web) == ["p01"]
    confirm = re.search(r'name="confirm" value="(\w+)"', page)[1]
    assert confirm in submit("restore_backup", confirm=confirm) and names(web) == ["p01"]
    assert "What was restored" in submit("restore_backup", confirm=confirm, replace="true")
    web.door.people.add("p03")
    assert names(web) == ["p02", "p03"] and web.door.log.verify()
    assert web.folder.key.read_bytes() == old.key.read_bytes() and web.folder.settings.read_bytes() == settings


def test_a_revocation_during_a_restore_is_not_lost(web, owner, monkeypatch):
    web.door.people.add("p01")
    confirm = owner.check(owner.download().data).json["confirm"]
    place, revoker = restore._place_plan, threading.Thread(target=web.door.people.revoke, args=[id_of(web.door, "p01")])

    def after_the_ledger_is_read(*arguments):
        revoker.start()
        revoker.join(0.3)
        place(*arguments)

    monkeypatch.setattr(restore, "_place_plan", after_the_ledger_is_read)
    assert owner.restore(confirm).json["people"] == 1
    revoker.join()
    assert names(web) == []
