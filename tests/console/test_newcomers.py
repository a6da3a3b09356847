"""A mistyped name gives no access, by any route that creates a person or an account."""

import json
import re

import pytest
from PIL import Image

from device.errors import DoorvaultError
from device.service.newcomers import ROSTER_USED
from sim.synthetic.prints import Finger
from tests.cli.test_commands import doorvault, refusal
from tests.console.lookups import named

TYPO, MEMBER = "Greta Smtih", "Greta Smith"
DOORS = {"plain": ["default"], "with a group": [], "with a roster": []}


@pytest.fixture(params=DOORS)
def expected(request, web):
    """Sets the door up, and gives the groups that a new person is to get there."""
    web.door.people.add(MEMBER)
    if request.param == "with a group":
        web.door.rules.add_group("gym", "always")
    elif request.param == "with a roster":
        with web.store.transaction():
            web.store.database.set_fact(ROSTER_USED, 1)
    return DOORS[request.param]


@pytest.mark.parametrize("command", ["add", "enrol", "import"])
def test_by_command(web, expected, tmp_path, command):
    files = [tmp_path / f"{take}.png" for take in range(4)]
    for take, file in enumerate(files if command != "add" else ()):
        Image.fromarray(Finger(1).impression(take)).save(file)
    (table := tmp_path / "people.csv").write_text("name,trait,file\n" + "".join(f"{TYPO},finger,{f}\n" for f in files))
    arguments = {"add": [TYPO], "enrol": [TYPO, "--finger", *files], "import": [table]}[command]
    said = doorvault(web.folder.root, command, *arguments).stderr
    assert named(web.door, TYPO)["groups"] == expected
    assert "Created a new person" in said and f"Did you mean {MEMBER}" in said
    assert ("in no group" in said) == (not expected)


def test_by_the_api(web, expected):
    api = web.with_token("enroller")
    person = api.post("/api/people", json={"name": TYPO}).json
    assert (person["groups"], person["created"], person["similar"]) == (expected, True, [MEMBER])
    assert api.post("/api/people", json={"name": "p01", "groups": ["default"]}).json["groups"] == ["default"]


def test_by_the_console(web, expected):
    client = web.signed_in("enroller")
    assert re.findall(r'name="groups" value="(\w+)" checked', client.get("/people/new").text) == expected
    as_first_shown = {"name": TYPO, "groups": ["", "default"], "seen": json.dumps({"groups": ["default"]})}
    page = client.post("/do/add_person", data=as_first_shown, follow_redirects=True).text
    assert named(web.door, TYPO)["groups"] == expected
    assert "Did you mean" in page and MEMBER in page and ("is in no group" in page) == (not expected)


@pytest.mark.parametrize(
    ("traits", "pin", "needed"),
    [(["palm"], False, True), (["palm"], True, False), (["finger", "palm"], False, False), ([], False, False)],
)
def test_a_palm_without_a_pin_is_marked(web, traits, pin, needed):
    person, client = web.door.people.add("p01").id, web.signed_in()
    with web.store.transaction():
        web.store.people.save(web.store.people.get(person).changed(traits=traits, pin=pin))
    assert client.get(f"/api/people/{person}").json["needs_pin"] is needed
    assert [">needs a PIN<" in client.get(path).text for path in ("/people", f"/people/{person}")] == [needed] * 2


def test_a_reset_without_a_name_promotes_nobody(web):
    assert "ask an owner to set a new one" in web.app.test_client().get("/set-up").text
    assert "admin reset NAME" in refusal(web.folder.root, "admin", "reset")
    code, before = doorvault(web.folder.root, "admin", "reset", "--new-owner").stdout, web.accounts.account("viewer")
    for name in ("Viewer", "owner"):
        with pytest.raises(DoorvaultError, match="already an account"):
            web.accounts.redeem(web.door, code, name, "another long password")
    assert web.accounts.account("viewer") == before and web.accounts.by_password("owner", web.password)
    assert web.accounts.redeem(web.door, code, "successor", "another long password").role == "owner"
