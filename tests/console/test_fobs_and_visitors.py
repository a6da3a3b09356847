"""The forms for fobs, visitors and keyholders, and the slips that they refuse."""

import re

import pytest

from device.errors import DoorvaultError
from tests.service.helpers import id_of


def send(client, operation, back, **form):
    return client.post(f"/do/{operation}", data={"back": back, "page": "1", **form}, follow_redirects=True).text


def test_a_visitor_is_added_once_by_a_double_tap_and_can_be_cancelled(web):
    client, form = web.signed_in("enroller"), {"name": "v01", "starts": "", "ends": "2090-01-31T17:00", "uses": ""}
    pages = [send(client, "add_visitor", "/visitors", **form) for _ in range(2)]
    assert len({re.search(r'class="secret">(\d{9})<', page)[1] for page in pages}) == 1
    assert "no keypad to take the code" in pages[0] and "31 Jan 2090, 17:00" in pages[0]
    [visitor] = web.door.visitors.all()
    assert "Fob number" not in client.get(f"/people/{visitor.id}").text
    assert "Cancelled" in send(client, f"withdraw/{visitor.id}", "/visitors", what="code")
    assert "Make a code" not in web.signed_in("viewer").get("/visitors").text


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"name": "P01"}, "already someone called p01"),
        ({"name": "V01"}, "already a visitor"),
        ({"ends": "2020-01-31 17:00"}, "has passed"),
        ({"ends": "2090-01-31"}, "not a date with a time"),
        ({"ends": "01/02/2090 17:00"}, "could be"),
        ({"ends": "9999-12-31 23:59-12:00"}, "too far"),
        ({"starts": "2090-02-01 09:00"}, "not after its start"),
        ({"uses": 0}, "1 to 10000 uses"),
    ],
)
def test_a_slip_makes_no_visitor(web, body, cause):
    web.door.people.add("p01")
    web.door.visitors.add("v01", "2090-01-31 17:00")
    answer = web.with_token().post("/api/visitors", json={"name": "v02", "ends": "2090-01-31 17:00"} | body)
    assert (answer.status_code, web.door.people.find().total) == (400, 2) and cause in answer.json["error"]


def test_a_visitor_cannot_be_given_what_would_be_erased_with_them(web):
    visitor = web.door.visitors.add("v01", "2090-01-31 17:00", uses=3).id
    with pytest.raises(DoorvaultError, match="is a visitor"):
        web.door.people.issue_fob(visitor, "9549657")
    with pytest.raises(DoorvaultError, match="is a visitor"):
        web.door.people.amend(visitor, {"groups": ["default"]})
    assert web.door.people.disclose(visitor).visit["uses"] == 3


def test_fobs_are_added_and_withdrawn_one_by_one_and_the_format_is_asked_for_once(web):
    client, person = web.signed_in(), web.door.people.add("p01").id
    at = f"/people/{person}"
    page = send(client, f"issue_fob/{person}", at, number="03426034", add="true")
    assert "no reader to take the fob" in page and "read as a decimal number" in page
    assert "Saved." in send(client, "set_fob_format", at, written="facility", reader="decimal", card_bits="26")
    page = send(client, f"issue_fob/{person}", at, number="10104711", add="true")
    assert "read as a decimal" not in page and page.count("Fob ending") == 2
    assert web.store.people.holder("101:4711", ["fob"], web.store.rules.fob_format()).name == "p01"
    page = send(client, f"withdraw_fob/{person}/{web.door.people.get(person).fobs[0].id}", at)
    assert re.findall(r"Fob ending (\d+)", page) == ["11"]


def test_an_old_page_cannot_take_the_keyholders_away(web):
    api = web.with_token()
    seen = api.get("/api/door").json
    assert "someone in <bdi>default" in send(web.signed_in(), "set_keyholders", "/schedules", keyholders="default")
    assert api.put("/api/door/keyholders", json={"keyholders": [], "seen": seen}).status_code == 409
    assert api.put("/api/door/keyholders", json={"keyholders": ["defualt"]}).status_code == 400
    assert api.get("/api/door").json["keyholders"] == ["default"]


def test_a_vaults_pin_cannot_be_chosen_for_a_fob(web):
    web.door.people.add("p01", {"member": "17"})
    with web.store.transaction():
        web.store.people.save(web.store.people.named("p01").changed(pin=True))
    with pytest.raises(DoorvaultError, match="random"):
        web.door.fobs.set_pin(id_of(web.door, "p01"), "4711")
    web.door.fobs.set_pin(person := web.door.people.add("p02", {"member": "18"}).id, "4711")
    with pytest.raises(DoorvaultError, match="differs from their fob's"):
        web.door.enrolment.begin({"person_id": person, "new_pin": "4711"}, ["finger"])
