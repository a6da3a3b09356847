"""The API's description agrees with what the API answers on the real daemon."""

import io
import json
import re

from jsonschema import Draft202012Validator

from device.console import site_api
from device.console.accounts import Accounts
from device.console.operation import OPERATIONS
from tests.console.conftest import PASSWORD, Web
from tests.console.test_door import SETTINGS, enter, site, touch  # noqa: F401
from tests.links.receiver import Receiver

ON_A_HUB = {endpoint.act.__name__ for endpoint in OPERATIONS if endpoint.act.__module__ == site_api.__name__}
"""tests/site/test_console.py checks these."""


class CheckedApi:
    """An owner's session, which checks each answer against its schema and notes the operations that succeeded."""

    def __init__(self, client):
        self.client, self.succeeded = client, set()
        self.description = client.get("/api/openapi.json").json

    def __call__(self, route, *, status=None, form=None, **body):
        method, path = route.split()
        answer = self.client.open(f"/api{path}", method=method, data=form, buffered=True, **body and {"json": body})
        assert answer.status_code in ([status] if status else [200, 204]), (route, answer.text)
        endpoint, _ = self.client.application.url_map.bind("localhost").match(f"/api{path.split('?')[0]}", method)
        name = endpoint.removeprefix("do.api_")
        described = self.operations()[name]["responses"]["default" if status else str(answer.status_code)]
        self.succeeded |= set() if status else {name}
        if answer.status_code == 204:
            return None
        schema = described["content"][answer.mimetype if answer.is_json else "application/octet-stream"]["schema"]
        if not answer.is_json:
            return answer.data
        Draft202012Validator(schema | {"components": self.description["components"]}).validate(answer.json)
        return answer.json

    def operations(self):
        return {one["operationId"]: one for methods in self.description["paths"].values() for one in methods.values()}


def test_every_reference_resolves(web):
    description = web.with_token("viewer").get("/api/openapi.json").json
    schemas = description["components"]["schemas"]
    references = set(re.findall(r'"\$ref": "(.*?)"', json.dumps(description)))
    assert references and references <= {f"#/components/schemas/{name}" for name in schemas}
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)


def test_every_answer_fits_its_schema(site, tmp_path):  # noqa: F811
    site.environment["NOTIFY_SOCKET"] = str(tmp_path / "no-manager")
    site.configure(**SETTINGS, keypad={"fobs": site.rig.keypad_path})
    site.start()
    with site.service(write=True) as door:
        Accounts(site.folder).add(door, "owner", "owner", PASSWORD)
    api = CheckedApi(Web(site.folder, None, None).signed_in())

    at = f"/people/{api('POST /people', name='p01', member='1')['id']}"
    state = api(f"POST {at}/enrolment", consent=True, traits=["finger"])
    assert api("POST /enrolment/skip", stage="face")["stage"] == "finger"
    while state["stage"] != "done" and not state["trial"]:
        if state["stage"] != "save":
            site.rig.touch(touch(1))
        state = api("POST /enrolment/step")
        site.rig.lift()
        site.rig.wait_until(lambda: not site.rig.sensor.module.lift_unseen)
        assert state["stage"] != "failed" and (state["trial"] or not state["paused"]), state["advice"]
    assert isinstance(api("GET /enrolment")["taken"]["finger"][-1]["coverage"]["joined"], int)
    assert api("DELETE /enrolment")["member"] == "1"
    enter(site, 1)
    assert site.visit([touch(2), touch(2)])["kind"] == "refused"

    api(f"PATCH {at}", ends="2090-01-31")
    api(f"PUT {at}/name", name="p02")
    api(f"POST {at}/code")
    api(f"POST {at}/fob", number="12345678")
    site.type("0009549657", fob=True)
    fobs = api(f"POST {at}/presented-fob", fob_id=api("GET /fobs/presented")[0]["id"], add=True)["fobs"]
    assert [fob["ending"] for fob in api(f"DELETE {at}/fobs/{fobs[0]['id']}")["fobs"]] == ["57"]
    api(f"POST {at}/fob-pin")
    assert api("PATCH /fobs/format", card_bits=37) == api("GET /fobs/format")
    api(f"POST {at}/withdraw", what="fob")
    assert api("POST /visitors", name="v01", ends="2090-01-31 17:00", uses=2)["id"] == api("GET /visitors")[0]["id"]
    api("PUT /door/keyholders", keyholders=["default"])
    api("POST /door/lock-now")
    roster = "member,name\n1,p02\n2,p03\n"
    api("POST /roster", csv=roster, confirm=api("POST /roster", csv=roster)["confirm"])
    api("POST /roster/file", form={"file": (io.BytesIO(roster.encode()), "r.csv")})
    api("POST /groups", name="gym", hours="always")
    api("PATCH /groups", name="gym", hours="never")
    api("DELETE /groups", name="gym")
    api("POST /holidays", dates=["2040-12-25"], label="closed")
    api("PUT /door/open-hours", hours="never")
    api("POST /door/hold", minutes=1)
    api("PATCH /settings", failures=9)
    api("POST /accounts", name="desk", role="viewer", password=PASSWORD)
    api("PATCH /accounts", name="desk", role="enroller")
    api("PUT /accounts/password", name="desk", new_password="a password of their own", password=PASSWORD)
    assert api(f"GET {at}/data")["events"]
    token = api("POST /tokens", name="script", role="viewer")
    with Receiver() as receiver:
        api("POST /alerts", url=receiver.url("json"))
        api("PUT /alerts/heartbeat", url=receiver.url("http"))
        for route in ("POST /alerts/test", "GET /alerts", "DELETE /alerts/1", "DELETE /alerts/heartbeat"):
            api(route)
    api("GET /attendance.csv")
    api("GET /people.csv")
    for path in ("door", "people", "groups", "holidays", "security", "settings", "backup", "accounts", "tokens"):
        api(f"GET /{path}")
    for route in (f"GET {at}", "GET /openapi.json", "GET /events?limit=1000", "GET /events/1", "POST /events/verify"):
        api(route)
    for route in ("DELETE /door/hold", "POST /door/unlock", "POST /door/lockdown", "DELETE /door/lockdown"):
        api(route)
    for route in ("POST /door/acknowledge", "DELETE /holidays/2040-12-25", f"DELETE /tokens/{token['id']}"):
        api(route)
    api("DELETE /accounts", name="desk")
    api(f"DELETE {at}")
    api(f"GET {at}", status=404)
    api("POST /groups", status=400, name="gym", hours="sometimes")

    secrets = {"password": PASSWORD, "passphrase": "five words that nobody guesses"}
    file = api("POST /backup/download", **secrets, passphrase_again=secrets["passphrase"])
    report = api("POST /backup/check", form=secrets | {"file": (io.BytesIO(file), "a.backup")})
    api("POST /backup/restore", **secrets, confirm=report["confirm"], replace=True)
    api("PUT /password", password=PASSWORD, new_password="another long password")
    api("POST /door/restart")
    assert api.succeeded == api.operations().keys() - ON_A_HUB
