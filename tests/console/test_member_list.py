"""A club's own member list: its fobs, its namesakes, its faults, and those who were erased from it."""

import io
import json

import pytest
from click.testing import CliRunner

from device.backup import create, restore
from device.cli import doorvault
from device.errors import DoorvaultError
from device.store.folder import Folder
from device.store.store import Store
from tests.console.test_roster import hidden_fields, sync, upload  # noqa: F401
from tests.inputs.test_roster_file import WORKBOOKS

# ruff: noqa: F811

TWO_SAMS = "member,name,groups\n5,Sam Lee,default\n7,sam lee,staff\n"
PASSPHRASE = "five words chosen at random"


@pytest.fixture
def run(web, tmp_path):
    def run(*words, file=None):
        (tmp_path / "r.csv").write_text(file or "")
        words = [*words, str(tmp_path / "r.csv")] if file else words
        return CliRunner().invoke(doorvault, ["--state", str(web.folder.root), *words])

    return run


def holder(web, typed):
    """The member number of the person whom a reader's characters let in."""
    person = web.store.people.holder(typed, ["fob"], web.store.rules.fob_format())
    return person and person.member


def fobs(*cells):
    return "member,name,fob\n" + "".join(f"{n},p{n:02},{cell}\n" for n, cell in enumerate(cells, 1))


def test_a_workbook_brings_its_fobs_in_one_request_with_a_roster_token(web):
    api = web.app.test_client()
    secret = web.accounts.issue_token(web.door, "nightly", None, "owner", job="roster").token
    for expected in (2, 0):
        form = {"file": (io.BytesIO((WORKBOOKS / "members.xlsx").read_bytes()), "m.xlsx"), "apply": "true"}
        plan = api.post("/api/roster/file", data=form, headers={"Authorization": f"Bearer {secret}"}).json
        assert plan["applied"] and len(plan["changes"]) == expected and "9549657" not in json.dumps(plan)
    assert (holder(web, "0009549657"), holder(web, f"{101 << 16 | 4711:010}")) == ("417", "0418")


def test_a_roster_withdraws_and_moves_only_the_fobs_that_it_listed(web, sync):
    sync(fobs("1000001;1000002", "1000003", "1000004"))
    web.door.people.issue_fob(web.door.people.named("1").id, "0001000009", add=True)
    sync(fobs("1000003;1000004", "1000001"), allow_many=True)
    assert [holder(web, f"000100000{n}") for n in (1, 2, 3, 4, 9)] == ["2", None, "1", "1", "1"]
    sync("member,name\n1,p01\n2,p02\n")
    assert holder(web, "0001000001") == "2"
    assert "already issued, to p01" in sync(fobs("", "1000009"))["error"]
    assert "line 2 has the same fob" in sync(fobs("0x0F4245", "1000005"))["error"]


def test_a_list_that_was_read_in_the_wrong_format_is_mended_by_syncing_it_again(web, sync):
    assert "read as decimal" in sync(fobs("03426034"))["notes"][0]
    web.door.fobs.set_format({"written": "facility"})
    assert len(sync(fobs("03426034"))["changes"]) == 1 and sync(fobs("03426034"))["changes"] == []
    assert (holder(web, f"{34 << 16 | 26034:010}"), holder(web, "0003426034")) == ("1", None)


def test_a_lost_fob_is_not_issued_again_by_the_next_sync(web, sync):
    sync(fobs("9549657"))
    web.door.people.withdraw(web.door.people.named("1").id, "fob")
    plan = sync(fobs("00:91:B7:59"))
    assert "was withdrawn" in plan["skipped"][0]["reason"] and holder(web, "0009549657") is None


def test_an_emptied_column_of_fobs_needs_a_go_ahead(web, sync):
    sync(listed := fobs("1000001", "1000002", "1000003"))
    assert "withdraw fobs from 3" in sync(fobs("", "", ""))["error"]
    sync(fobs("", "", ""), allow_many=True)
    assert holder(web, "0001000001") is None and sync(listed)["skipped"] == [] and holder(web, "0001000001") == "1"


def test_a_preview_of_one_fob_does_not_confirm_another(web, sync):
    confirm = sync(fobs("1000057"), apply=False)["confirm"]
    assert "since the preview" in sync(fobs("2000057"), apply=False, confirm=confirm)["error"]


def test_a_suspended_member_does_not_come_back_under_a_new_number(web, sync):
    sync(fobs("1000001"))
    web.door.people.amend(web.door.people.named("1").id, {"suspended": True})
    assert "the same person" in sync("member,name\n11,p01\n")["error"]
    assert "already issued" in sync("member,name,fob\n11,P. 01,1000001\n")["error"]


def test_a_number_that_lost_its_zeros_is_the_same_member_only_under_the_same_name(web, sync):
    sync("member,name\n0417,p01\n")
    for number in ("417", "417.0", "\uff14\uff11\uff17"):
        assert sync(f"member,name\n{number},p01\n")["changes"] == []
    assert "leading zeros" in sync("member,name\n417,p02\n")["error"]


BAD = "member,name,groups,ends,fob\n1,p01,cooks,soon,\n2,p02,,,\n2,p03,,,\n4,p04,,,12\n5,p05\n"


def test_every_bad_row_is_reported_at_once(web, sync, run):
    expected = [(2, "p01"), (2, "p01"), (4, "p03"), (5, "p04"), (6, "p05")]
    assert [(row["line"], row["name"]) for row in sync(BAD, apply=False, confirm="x")["bad_rows"]] == expected
    refused, page = (
        run("roster", "--apply", file=BAD),
        web.signed_in().post("/roster", follow_redirects=True, data=upload(BAD)).text,
    )
    for line, name in expected:
        assert f"line {line} ({name}): " in refused.stderr and f"Line {line}: <bdi>{name}" in page
    assert refused.exit_code == 1 and web.door.people.find().total == 0


def test_answers_are_remembered_once_applied_and_can_be_changed(web, run):
    text = "Nr,Wer,Bis,Geboren\n1,p01,05/01/2040,1980-05-06\n"
    flags = ["--map=Nr=member", "--map=Wer=name", "--map=Bis=ends", "--ignore=Geboren", "--dates=day-first"]
    assert run("roster", *flags, file=text).exit_code == 0 and run("roster", file=text).exit_code == 1
    run("roster", *flags, "--apply", file=text)
    assert "0 changed" in run("roster", "--apply", file=text).stdout
    assert web.door.people.named("p01").ends == "2040-01-05"
    assert "starts 2040-01-05" in run("roster", "--map=Bis=starts", file=text).stdout
    assert "--map 'COLUMN=member'" in str(run("roster", "--forget", file=text).exception)


def test_the_page_asks_for_the_sheet_and_for_unknown_headers(web, sync):
    client = web.signed_in()
    asking = client.post(
        "/roster", follow_redirects=True, data={"file": (WORKBOOKS / "two-lists.xlsx").open("rb")}
    ).text
    assert (
        "Zoë Berg"
        in client.post("/roster", follow_redirects=True, data=hidden_fields(asking) | {"sheet": "Members"}).text
    )
    asking = client.post("/roster", follow_redirects=True, data=upload("Nr,Wer\n1,p01\n")).text
    preview = client.post(
        "/roster", follow_redirects=True, data=hidden_fields(asking) | {"meaning": ["member", "name"]}
    ).text
    assert "1 changed" in client.post("/roster", data=hidden_fields(preview), follow_redirects=True).text
    assert len(sync("Nr,Wer\n1,p01\n2,p02\n")["changes"]) == 1


@pytest.mark.parametrize(
    "words", [["revoke"], ["suspend"], ["code"], ["disclose"], ["enrol"], ["log", "--person"], ["amend", "--ends=none"]]
)
def test_a_shared_name_alone_acts_on_nobody(web, sync, run, words):
    sync(TWO_SAMS)
    mark = web.door.log.before_last(0)
    assert "member number 5 or 7" in str(run(*words, "Sam Lee").exception) and web.door.log.before_last(0) == mark


def test_namesakes_are_told_apart_by_their_numbers(web, sync, run):
    sync(TWO_SAMS)
    assert run("suspend", "7").exit_code == 0 and sync(TWO_SAMS)["changes"] == []
    assert [(one.member, one.suspended) for one in web.door.people.find().people] == [("5", False), ("7", True)]
    for refused in (["add", "Sam Lee"], ["amend", "5", "--member", "none"]):
        assert "need a member number" in str(run(*refused).exception)
    assert run("revoke", "7").exit_code == 0 and web.door.people.named("Sam Lee").member == "5"
    assert "has the member number 5" in str(run("enrol", "Sam Lee", "--member", "9").exception)
    other = web.door.people.add("5")
    with pytest.raises(DoorvaultError, match=other.id):
        web.door.people.named("5")
    assert web.door.people.named(other.id).name == "5"


def test_someone_who_was_erased_is_added_again_only_by_hand(web, sync, run):
    sync(text := "member,name\n8675309,Zoë Berg\n2,p02\n")
    run("revoke", "8675309")
    run("add", "Unnumbered")
    run("revoke", "Unnumbered")
    again = run("roster", "--apply", file=text.replace("8675309,Zoë", "08675309,Zoe") + "3,unnumbered\n")
    assert "line 2 (Zoe Berg): they were erased" in again.stderr and "0 changed" in again.stdout
    assert not any(word in web.folder.database.read_bytes() for word in (b"8675309", b"Berg", b"nnumbered"))
    run("add", "Zoë Berg", "--member", "8675309")
    assert sync(text)["skipped"] == []


def test_a_restore_keeps_the_right_namesake_erased_and_a_lost_fob_withdrawn(web, sync, run, tmp_path):
    sync("member,name,fob\n5,Sam Lee,\n7,Sam Lee,\n")
    (drive := tmp_path / "drive").mkdir()
    first = create.set_up(web.folder, drive, PASSPHRASE, same_disk=True)
    sync("member,name,fob\n5,Sam Lee,9549657\n7,Sam Lee,\n")
    run("withdraw", "5", "fob")
    run("revoke", "7")
    create.back_up(web.folder)
    report = restore.restore(spare := Folder(tmp_path / "spare"), first, PASSPHRASE, "file")
    people = Store(spare, writable=False).people
    assert report.revoked == ["Sam Lee (7)"] and [person.member for person in people.everyone()] == ["5"]
    assert people.removals.was_erased("7", "x") and people.removals.withdrawn(people.named("Sam Lee").id)


def test_one_group_is_added_or_removed_without_naming_the_others(web, sync, run):
    sync(TWO_SAMS)
    assert "in default, staff" in run("amend", "5", "--add-group", "Staff").stdout
    at = f"/api/people/{web.door.people.named('5').id}"
    assert sync.api.patch(at, json={"remove_groups": ["default"]}).json["groups"] == ["staff"]
    assert sync.api.patch(at, json={"add_groups": ["default"], "seen": {"groups": []}}).json["groups"] == [
        "staff",
        "default",
    ]
    assert "no group called staf" in str(run("amend", "5", "--remove-group", "staf").exception)
    assert "in default;" in run("amend", "5", "--add-group", "staff", "--remove-group", "staff").stdout


def test_the_export_is_a_roster_that_changes_nothing(web, sync, run):
    sync('member,name,groups,ends,suspended,fob\n05,"Berg, Zoë","default,staff",2040-01-05,,9549657\n7,p07,,,yes,\n')
    exported = run("people", "--csv").stdout
    assert exported.splitlines()[1] == '05,"Berg, Zoë","default, staff",,2040-01-05,no,fob'
    assert sync.api.get("/api/people.csv", buffered=True).text.splitlines() == exported.splitlines()
    assert sync(exported)["changes"] == []
