"""Searching, filtering and sorting people, and what a change to one of them logs."""

from datetime import date, timedelta

import pytest

from device.schema.events import LogQuery
from device.service.connect import connect
from device.service.setup import initialise
from device.store.folder import Folder


@pytest.fixture
def door(tmp_path):
    initialise(folder := Folder(tmp_path / "state"))
    with connect(folder, write=True) as service:
        yield service


def found(door, **query):
    return [person.name for person in door.people.find(**query).people]


def test_a_search_needs_no_special_letters(door):
    typed = {"soren": "Søren", "lukasz": "Łukasz", "O'Brien": "O’Brien", "oneil": "O'Neil", "aesa": "Æsa"}  # noqa: RUF001
    for name in typed.values():
        door.people.add(name)
    assert {text: found(door, text=text) for text in typed} == {text: [name] for text, name in typed.items()}


def test_people_are_filtered_and_sorted_by_state(door):
    today = date.fromisoformat(door.people.today())
    for name, days in {"a later": 31, "b soon": 30, "c today": 0, "d ended": -1}.items():
        door.people.add(name, {"ends": (today + timedelta(days)).isoformat()})
    door.people.issue_code(door.people.add("e suspended", {"suspended": True}).id)
    assert found(door, state="ending-soon") == ["b soon", "c today"] and found(door, state="ended") == ["d ended"]
    assert len(found(door, state="no-way-in")) == 4 and door.people.find(state="not-enrolled", limit=1).total == 5
    assert [name[0] for name in found(door, order="state")] == list("edbca")
    assert [name[0] for name in found(door, order="ends")] == list("dcbae")


def test_only_the_fields_that_changed_are_logged(door):
    person = door.people.add("p01").id
    for _ in range(2):
        door.people.amend(person, {"groups": [], "member": None, "starts": None, "ends": None})
    assert [event.reason for event in door.log.read(LogQuery(kinds=["amended"]))] == ["groups"]
