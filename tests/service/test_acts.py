"""The operations on people and on the door's rules, without a daemon."""

from operator import attrgetter

import pytest

from device.errors import DoorvaultError
from device.service.connect import connect
from device.service.setup import initialise
from device.store.folder import Folder
from tests.service.helpers import everyone, id_of


@pytest.fixture
def folder(tmp_path):
    initialise(Folder(tmp_path / "state"))
    return Folder(tmp_path / "state")


@pytest.fixture
def door(folder):
    with connect(folder, write=True, account="owner-1") as door:
        door.rules.add_group("office", "mon-fri 08:00-18:00")
        person = door.people.add(
            "p01", {"groups": ["office"], "member": "M-4711", "ends": "2031-05-17", "consent": True}
        )
        door.people.issue_fob(person.id, "0012345678")
        door.people.add("p02")
        yield door


@pytest.mark.parametrize(
    ("act", "arguments", "cause"),
    [
        ("people.add", ["p03", {"groups": ["ofice"]}], "no group called ofice; the groups are default, office"),
        ("people.add", ["p03", {"group": ["office"]}], "group: Extra inputs are not permitted"),
        ("people.add", ["p03", {"groups": "office"}], "groups: Input should be a valid list"),
        ("people.add", ["p03", {"member": "m-4711"}], "p01 already has"),
        ("people.amend", ["p01", {"ends": ""}], "not a date"),
        ("people.amend", ["p01", {"starts": "2032-01-01"}], "before the start"),
        ("rules.add_group", ["OFFICE", "always"], "already a group"),
        ("rules.change_group", ["ofice", "always"], "no group called"),
        ("rules.change_group", ["office", ""], "no times"),
        ("rules.delete_group", ["default"], "cannot be deleted"),
        ("rules.add_holidays", [["2027-01-01", "02/03/2027"]], "could be"),
        ("people.issue_fob", ["p02", "0012345678"], "already issued, to p01"),
        ("people.issue_fob", ["p02", "1234"], "8 to 64"),
        ("people.withdraw", ["p01", "face"], "has no face"),
        ("lock.hold_open", [float("nan")], "up to 1440"),
    ],
)
def test_a_slip_is_named_and_changes_nothing(folder, door, act, arguments, cause):
    if act in ("people.amend", "people.issue_fob", "people.withdraw"):
        arguments = [id_of(door, arguments[0]), *arguments[1:]]
    before = folder.database.read_bytes(), everyone(door)
    with pytest.raises(DoorvaultError, match=cause):
        attrgetter(act)(door)(*arguments)
    assert (folder.database.read_bytes(), everyone(door)) == before


def test_each_act_says_who_and_the_log_keeps_no_personal_detail(folder, door):
    door.people.issue_code(id_of(door, "p01"))
    door.people.withdraw(id_of(door, "p01"), "fob")
    held = door.people.disclose(id_of(door, "p01")).as_json()
    assert (held["member"], held["fob"], held["code"], held["consent"]["account"]) == ("M-4711", False, True, "owner-1")
    assert door.rules.delete_group("office").as_json() == {"name": "office", "stranded": 1}
    assert [person.groups for person in everyone(door)] == [[], []]
    assert all(event.by and event.account == "owner-1" for event in door.log.read({"after": 1}))
    assert not any(text in folder.database.read_bytes() for text in (b"M-4711", b"2031-05-17", b"0012345678"))
    assert not hasattr(door, "for_user")
