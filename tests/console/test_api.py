import csv
import io
import time

import pytest

from device.errors import DoorvaultError
from device.schema.decisions import TreeNode, TreeStep
from device.schema.events import EventDetail
from device.settings import read_settings
from device.store import log_reader as history
from sim.demo.virtual_door.pages import branches_taken
from tests.console.lookups import everyone, logged

MARKUP = '=<b onx="1">李/عربي</b>'


def test_a_person_from_added_to_revoked_is_all_in_the_log(web):
    api, mark = web.with_token(), web.door.log.before_last(0)
    api.post("/api/groups", json={"name": "a/b", "hours": "mon 08:00-09:00"})
    person = api.post("/api/people", json={"name": "Zoë", "groups": ["a/b"], "ends": "2040-01-31"}).json
    at = f"/api/people/{person['id']}"
    assert (person.pop("created"), person.pop("similar")) == (True, [])
    assert api.patch(at, json={"suspended": True}).json == person | {"suspended": True}
    assert api.patch(at, json={"ends": None}).json["ends"] is None
    assert web.store.people.holder(api.post(f"{at}/code").json["new_code"]).id == person["id"]
    assert api.post(f"{at}/fob", json={"number": "0012345678"}).json["fob"]
    assert not api.post(f"{at}/withdraw", json={"what": "fob"}).json["fob"]
    assert [api.get(f"/api/people?text={text}").json["total"] for text in ("ZOE", "zoë", "x")] == [1, 1, 0]
    assert api.delete(at).status_code == 204 and api.get(at).status_code == 404
    events = logged(web.door, mark)
    assert {event["account"] for event in events} == {"token script-0"}
    kinds = {"group-added", "added", "amended", "suspended", "code-issued", "fob-issued", "fob-withdrawn", "revoked"}
    assert {event["kind"] for event in events} == kinds


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "the body"),
        (b"[" * 50_000, "the body"),
        (b'{"name": 1}', "name"),
        (b'{"name": "\\ud800"}', "the body"),
        (b'{"name": "a\\u001b"}', "control character"),
        (b'{"name": "a", "colour": 1}', "colour"),
        (b'{"name": "a", "suspended": "no"}', "suspended"),
        (b'{"name": "a", "ends": "01/02/2040"}', "could be"),
    ],
    ids=range(8),
)
def test_bad_input_is_named_and_changes_nothing(web, body, cause):
    answer = web.with_token().post("/api/people", data=body)
    assert answer.status_code == 400 and cause in answer.json["error"] and everyone(web.door) == []


def test_odd_addresses_are_no_internal_error(web):
    client, huge = web.signed_in(), "9" * 30
    paths = [f"/log?before={huge}", f"/log/{huge}", f"/people?offset={huge}", f"/api/events?before={huge}"]
    for path in [*paths, "/log?start=x", "/log?end=9999-12-31", "/log?person=x", "/people?group=%00", "/log?show=x"]:
        answer = client.get(path)
        assert answer.status_code in (200, 400, 404) and " failed: " not in answer.text, path


def test_names_stay_text_in_pages_and_in_the_export(web):
    client = web.signed_in()
    web.door.rules.add_group(MARKUP, "always")
    web.accounts.add(web.door, MARKUP, "viewer", web.password)
    person = web.door.people.add(MARKUP, {"groups": [MARKUP], "member": MARKUP}).as_json()
    event = logged(web.door, kind="added")[0]["seq"]
    for path in (
        "/people",
        f"/people/{person['id']}",
        "/people/new",
        "/schedules",
        "/log",
        f"/log/{event}",
        "/settings",
    ):
        text = client.get(path).text
        assert "李/عربي&lt;/b&gt;" in text and "<b onx" not in text, path
    rows = list(csv.DictReader(io.StringIO(client.get(f"/log.csv?person={person['id']}").data.decode("utf-8-sig"))))
    assert {row["person"] for row in rows} == {"'" + MARKUP}


def test_a_refused_form_keeps_what_was_typed(web):
    web.door.people.add("p01")
    form = {"name": "P01", "member": "m-77", "groups": "", "back": "/people/new"}
    page = web.signed_in().post("/do/add_person", data=form, follow_redirects=True).text
    assert "already someone called p01" in page and 'value="m-77"' in page and "checked" not in page


def test_the_log_is_paged_and_filtered_across_windows(web, monkeypatch):
    monkeypatch.setattr(history, "WINDOW", 7)
    api, person = web.with_token(), web.door.people.add("p01").id
    with web.store.transaction():
        for day in range(1, 29):
            noon = time.mktime((2030, 2, day, 12, 0, 0, 0, 0, -1))
            web.store.audit.append("granted" if day % 2 else "refused", None if day % 3 else person, at=noon)

    def days(**query):
        found = []
        while page := api.get("/api/events", query_string=query | {"limit": 3}).json:
            found += [int(event["time"][8:10]) for event in page]
            query["before"] = page[-1]["seq"]
        return found

    assert days(kinds=["granted", "refused"]) == list(range(28, 0, -1))
    assert days(kinds="granted", person_id=person) == [27, 21, 15, 9, 3]
    assert days(start="2030-02-05", end="7 Feb 2030") == [7, 6, 5]


def test_those_who_often_try_twice_are_found(web):
    people = {name: web.store.people.new(name) for name in ("p01", "p02")}
    visit = EventDetail(
        steps=[{"step": "finger", "result": "accept", "at_ms": 0, "ms": 100}], ms=100, traits=["finger"]
    )
    with_face = visit.changed(traits=("finger", "face"))
    with web.store.transaction():
        for person in people.values():
            person.traits.append("finger")
            web.store.people.save(person)
        for hour in range(1, 5):
            web.store.audit.append("refused", None, visit, at=hour * 3600)
            web.store.audit.append("granted", people["p01"].id, with_face, hour * 3600 + 5)
            web.store.audit.append("refused", None, visit, at=hour * 3600 + 100)
            web.store.audit.append("granted", people["p02"].id, visit, at=hour * 3600 + 900)
    figures = web.with_token().get("/api/security").json
    assert [(one["name"], one["retried"]) for one in figures["struggling"]] == [("p01", 4)]
    assert [figures[key] for key in ("granted", "early", "with_face", "unrecognised")] == [8, 4, 4, 8]


def test_a_walk_is_drawn_only_as_far_as_it_fits_the_tree():
    face = {"ask": "face", "cuts": [9.0], "branches": ["reject", "accept"], "unopened": "reject"}
    tree = TreeNode(ask="finger", cuts=[5.0, 20.0], branches=["reject", face, "accept"], unopened="reject")

    def taken(*steps):
        walk = [TreeStep(kind=kind, trait=trait, branch=branch) for kind, trait, branch in steps]
        return branches_taken(tree, [*walk, TreeStep(kind="reject")])

    assert taken(("scored", "finger", 1), ("unavailable", "face", 0)) == [1, 0]
    assert taken(("unopened", "finger", 0)) == ["unopened"]
    assert taken(("scored", "finger", 1), ("scored", "iris", 1)) == [1]
    assert taken(("scored", "palm", 2)) == []


def test_settings_keep_their_comments_and_stay_valid(web):
    api, before = web.with_token(), web.folder.settings.read_text()
    assert "false_accept_rate" in api.patch("/api/settings", json={"false_accept_rate": 0.5}).json["error"]
    assert api.patch("/api/settings", json={"pins": 1}).status_code == 400
    assert api.patch("/api/settings", json={"failures": 3, "unlock_seconds": 5}).json["failures"] == 3
    assert web.folder.settings.read_text() == before.replace("failures = 5", "failures = 3")
    assert read_settings(web.folder.settings).lockout.failures == 3
    assert [event["reason"] for event in logged(web.door, kind="settings-changed")] == ["lockout.failures = 3"]


@pytest.mark.parametrize("desk", ["[desk.reader]", '[desk.reader]\nport = "b"\n[desk.camera]'])
def test_a_desk_cannot_have_the_doors_own_sensors(web, desk):
    web.folder.settings.write_text(f"{web.folder.settings.read_text()}\n{desk}")
    with pytest.raises(DoorvaultError, match="the door's own"):
        read_settings(web.folder.settings)


def test_the_description_names_every_route_of_the_api(web):
    paths = web.with_token("viewer").get("/api/openapi.json").json["paths"]
    described = {entry["operationId"] for methods in paths.values() for entry in methods.values() if entry["summary"]}
    rules = [rule for rule in web.app.url_map.iter_rules() if rule.rule.startswith("/api/")]
    assert described == {rule.endpoint.removeprefix("do.api_") for rule in rules}
    body = paths["/api/people"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    assert body["required"] == ["name"] and "groups" in body["properties"]
