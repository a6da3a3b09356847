"""A change that was prepared from old values does not undo someone else's, and a repeated form acts once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from device.console import tuning
from tests.console.lookups import id_of, logged, named


def test_only_what_changed_is_written(web):
    api = web.with_token()
    for name in ("gym", "pool", "sauna"):
        web.door.rules.add_group(name, "always")
    at = f"/api/people/{web.door.people.add('p01', {'groups': ['gym', 'pool']}).id}"
    seen = api.get(at).json
    web.door.people.amend(id_of(web.door, "p01"), {"groups": ["pool"], "ends": "2030-01-01", "suspended": True})
    sent = {"groups": ["gym", "sauna"], "ends": None, "suspended": False, "member": "7", "seen": seen}
    answer = api.patch(at, json=sent)
    assert [answer.json[key] for key in ("groups", "ends", "suspended", "member")] == [
        ["sauna"],
        "2030-01-01",
        True,
        "7",
    ]
    assert set(answer.headers["X-Changed-Meanwhile"].split(", ")) == {"groups", "last day", "suspension"}


def test_the_date_that_gives_less_access_wins(web):
    api, at = web.with_token(), f"/api/people/{web.door.people.add('p01').id}"
    seen = api.get(at).json
    web.door.people.amend(id_of(web.door, "p01"), {"ends": "2030-01-01"})
    refused = api.patch(at, json={"ends": "2031-01-01", "member": "7", "seen": seen})
    assert refused.status_code == 409 and "last day, now 2030-01-01" in refused.json["error"]
    assert named(web.door, "p01")["member"] is None
    assert api.patch(at, json={"ends": "1 Feb 2029", "seen": seen}).json["ends"] == "2029-02-01"
    assert api.patch(at, json={"ends": "2035-01-01"}).json["ends"] == "2035-01-01"


def test_of_many_changes_from_one_reading_one_is_taken(web):
    at, clients = f"/api/people/{web.door.people.add('p01').id}", [web.with_token() for _ in range(6)]

    def change(number):
        return clients[number].patch(at, json={"member": str(number), "seen": {"member": None}}).status_code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(change, range(6))) == [200] + [409] * 5


def test_unticking_a_group_that_was_renamed_is_not_lost(web):
    web.door.rules.add_group("gym", "always")
    api, at = web.with_token(), f"/api/people/{web.door.people.add('p01', {'groups': ['gym']}).id}"
    web.door.rules.change_group("gym", new_name="fitness")
    assert api.patch(at, json={"groups": [], "seen": {"groups": ["gym"]}}).status_code == 409


def test_a_later_suspension_name_fob_code_or_enrolment_is_not_replaced(web):
    person = web.door.people.add("p01", {"suspended": True})
    api, at = web.with_token(), f"/api/people/{person.id}"
    seen = api.get(at).json
    for suspended in (False, True):
        web.door.people.amend(id_of(web.door, "p01"), {"suspended": suspended})
    web.door.people.issue_code(id_of(web.door, "p01"))
    web.door.people.issue_fob(id_of(web.door, "p01"), "11112222")
    with web.store.transaction():
        web.store.people.save(web.store.people.get(person.id).changed(traits=["finger"], vault="00"))
    web.door.people.rename(id_of(web.door, "p01"), "p02")
    before = api.get(at).json
    for method, path, body in [
        ("PATCH", "", {"suspended": False}),
        ("PUT", "/name", {"name": "p03"}),
        ("POST", "/code", {}),
        ("POST", "/fob", {"number": "33334444"}),
        ("POST", "/enrolment", {"consent": True, "traits": ["finger"]}),
    ]:
        assert api.open(at + path, method=method, json=body | {"seen": seen}).status_code == 409, path
    assert api.get(at).json == before
    assert not api.patch(at, json={"suspended": False, "seen": before}).json["suspended"]


def test_hours_holidays_and_settings_are_not_undone(web):
    api = web.with_token()
    web.door.rules.add_group("gym", "always")
    group, settings = api.get("/api/groups").json[1], api.get("/api/settings").json
    shorter = web.door.rules.change_group("gym", "mon 08:00-12:00").hours
    web.door.rules.set_open_hours("mon 09:00-10:00")
    web.door.rules.add_holidays(["2040-12-25"], "closed")
    tuning.change(web.folder, web.door, {"unlock_seconds": 3})
    for method, path, body in [
        ("PATCH", "groups", {"name": "gym", "hours": "mon 08:00-13:00", "seen": group}),
        ("PUT", "door/open-hours", {"hours": "tue 09:00-10:00", "seen": {"open_hours": "never"}}),
        ("POST", "holidays", {"dates": ["2040-12-25"], "label": "other", "seen": {}}),
        ("DELETE", "holidays/2040-12-25", {"seen": {"2040-12-25": "perhaps"}}),
        ("PATCH", "settings", {"unlock_seconds": 9, "seen": settings}),
    ]:
        assert api.open(f"/api/{path}", method=method, json=body).status_code == 409, path
    assert api.patch("/api/settings", json=settings | {"failures": 9, "seen": settings}).json["unlock_seconds"] == 3
    assert api.patch("/api/settings", json={"unlock_seconds": 2, "seen": settings}).json["unlock_seconds"] == 2
    renamed = api.patch("/api/groups", json={"name": "gym", "new_name": "fit", "hours": "always", "seen": group})
    assert renamed.json == {"name": "fit", "hours": shorter}
    assert api.patch("/api/groups", json={"name": "fit", "hours": "never", "seen": group}).json["hours"] == "never"


def test_a_lockdown_that_was_not_seen_is_not_ended(web):
    api = web.with_token()
    web.door.lock.lock_down()
    seen = api.get("/api/door").json
    web.door.lock.end_lockdown()
    web.door.lock.lock_down()
    for method, path, body in [("DELETE", "lockdown", {}), ("POST", "unlock", {}), ("POST", "hold", {"minutes": 5})]:
        answer = api.open(f"/api/door/{path}", method=method, json=body | {"seen": seen})
        assert answer.status_code == 409 and "locked down" in answer.json["error"]
    assert web.door.lock.mode().lockdown
    assert api.delete("/api/door/lockdown", json={"seen": api.get("/api/door").json}).status_code == 204


@pytest.mark.parametrize("seen", [{"groups": 1}, {"revisions": []}, []])
def test_a_malformed_seen_is_named(web, seen):
    at = f"/api/people/{web.door.people.add('p01', {'suspended': True}).id}"
    answer = web.with_token().patch(at, json={"groups": [], "suspended": False, "seen": seen})
    assert answer.status_code == 400 and answer.json["error"].startswith("seen")


def test_a_repeated_form_acts_once_and_says_the_same(web):
    client, person = web.signed_in(), web.door.people.add("p01").id
    for path, fields, kind in [
        (f"issue_code/{person}", {}, "code-issued"),
        ("add_person", {"name": "Other"}, "added"),
        ("add_group", {"name": "gym", "hours": "always"}, "group-added"),
        ("issue_token", {"name": "script", "role": "viewer"}, "token-issued"),
        ("remove_account", {"name": "viewer"}, "account-removed"),
        (f"revoke/{person}", {}, "revoked"),
        ("change_password", {"password": web.password, "new_password": "twelve or more"}, "password-changed"),
    ]:
        mark, form = web.door.log.before_last(0), fields | {"page": "1", "back": "/people"}
        pages = [client.post(f"/do/{path}", data=form, follow_redirects=True).text for _ in range(2)]
        first, second = (page.split('class="notice good"')[1].split("</p>")[0] for page in pages)
        assert first == second and [event["kind"] for event in logged(web.door, mark)].count(kind) == 1, path


def test_a_repeated_set_up_signs_in(bare):
    form = {"code": bare.accounts.new_code(bare.door, None), "name": "p01", "password": bare.password, "page": "1"}

    def send(_):
        client = bare.app.test_client()
        return client.post("/set-up", data=form).status_code, client.get("/api/accounts").status_code

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(send, range(2))) == [(303, 200)] * 2
    assert bare.app.test_client().post("/set-up", data=form | {"password": "another password"}).status_code == 403
