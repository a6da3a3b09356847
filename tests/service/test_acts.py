"""The acts on people's terms and the door's rules, without a daemon."""

import pytest

from device.errors import DoorvaultError
from device.service.connect import connect
from device.service.service import ACTS
from device.service.setup import initialise
from device.store.folder import Folder


@pytest.fixture
def folder(tmp_path):
    initialise(Folder(tmp_path / "state"))
    return Folder(tmp_path / "state")


@pytest.fixture
def door(folder):
    with connect(folder, write=True, account="owner-1") as door:
        door.add_group("office", "mon-fri 08:00-18:00")
        door.add("p01", {"groups": ["office"], "member": "M-4711", "ends": "2031-05-17", "consent": True})
        door.issue_fob("p01", "0012345678")
        door.add("p02")
        yield door


@pytest.mark.parametrize(
    ("act", "arguments", "cause"),
    [
        ("add", ["p03", {"groups": ["ofice"]}], "no group called ofice; the groups are default, office"),
        ("add", ["p03", {"group": ["office"]}], "group is not one of"),
        ("add", ["p03", {"groups": "office"}], "cannot have that value"),
        ("add", ["p03", {"member": "m-4711"}], "p01 already has"),
        ("amend", ["p01", {"ends": ""}], "not a date"),
        ("amend", ["p01", {"starts": "2032-01-01"}], "before the start"),
        ("add_group", ["OFFICE", "always"], "already a group"),
        ("change_group", ["ofice", "always"], "no group called"),
        ("change_group", ["office", ""], "no times"),
        ("delete_group", ["default"], "cannot be deleted"),
        ("add_holidays", [["2027-01-01", "02/03/2027"]], "could be"),
        ("issue_fob", ["p02", "0012345678"], "already issued, to p01"),
        ("issue_fob", ["p02", "1234"], "8 to 64"),
        ("withdraw", ["p01", "face"], "has no face"),
        ("hold_open", [float("nan")], "up to 1440"),
    ],
)
def test_a_slip_is_named_and_changes_nothing(folder, door, act, arguments, cause):
    before = folder.database.read_bytes(), door.people()
    with pytest.raises(DoorvaultError, match=cause):
        getattr(door, act)(*arguments)
    assert (folder.database.read_bytes(), door.people()) == before


def test_each_act_says_who_and_the_log_keeps_no_personal_detail(folder, door):
    door.issue_code("p01")
    door.withdraw("p01", "fob")
    held = door.disclose("p01")
    assert (held["member"], held["fob"], held["code"], held["consent"]["account"]) == ("M-4711", False, True, "owner-1")
    assert door.delete_group("office") == {"name": "office", "stranded": 1}
    assert [person["groups"] for person in door.people()] == [[], []]
    assert all(event["by"] and event["account"] == "owner-1" for event in door.events(1))
    assert not any(text in folder.database.read_bytes() for text in (b"M-4711", b"2031-05-17", b"0012345678"))
    assert "for_user" not in ACTS
